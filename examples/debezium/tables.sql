-- A deleted customer stays as a tombstone, with the position of its delete in the source's log.
-- Without that, an update that arrives after the delete would bring the row back.
CREATE TABLE IF NOT EXISTS customer_states (
    id      bigint PRIMARY KEY,
    name    text,
    email   text,
    lsn     bigint NOT NULL,
    deleted boolean NOT NULL
);

CREATE OR REPLACE VIEW customers AS
SELECT id, name, email FROM customer_states WHERE NOT deleted;
