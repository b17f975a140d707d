-- What a release stores in its test data. When weir learns to store something new, add it here and to check.sql.

CREATE TABLE orders (
  region varchar(5), id bigint, status text NOT NULL DEFAULT 'new', total numeric(12,2) DEFAULT 1 + 0.5, obsolete int,
  CONSTRAINT order_key PRIMARY KEY (id, region));
INSERT INTO orders SELECT CASE n % 2 WHEN 0 THEN 'north' ELSE 'south' END, n, 'open', n * 1.25, n FROM generate_series(1, 8) t(n);
DELETE FROM orders WHERE id = 3;
UPDATE orders SET status = 'paid' WHERE id = 4;
REPLACE INTO orders (region, id) VALUES ('south', 5), ('west', 9);
ALTER TABLE orders DROP COLUMN obsolete;
ALTER TABLE orders RENAME COLUMN total TO amount;
ALTER TABLE orders ADD COLUMN note text;
INSERT INTO orders (region, id, note) VALUES ('east', 10, 'after the changes');

CREATE TABLE "Every type" (
  k int, flag boolean, small smallint, big bigint, single real, wide double precision, exact numeric(38,10), word text, raw bytea,
  day date, clock time, moment timestamp, instant timestamptz, list int[], pair struct(a int, b text[]), lookup map(text, int));
INSERT INTO "Every type" VALUES
  (1, true, -32768, 9223372036854775807, 1.5, -2.5e300, 1234567890123456789012345678.0123456789, 'naïve, and longer than a view', '\x00ff',
   '2024-02-29', '23:59:59.999999', '1969-12-31 23:59:59.000001', '2024-03-01 12:00:00+02', ARRAY[1, NULL, 3],
   struct_pack(a => 7, b => ARRAY['x', NULL]), map(ARRAY['k', 'l'], ARRAY[1, NULL])),
  (2, false, 0, 0, 'NaN', '-Infinity', -0.0000000001, '', '', '0001-01-01', '00:00', '9999-12-31', '1970-01-01 00:00:00+00', '{}', NULL, NULL);
INSERT INTO "Every type" (k) VALUES (3);

CREATE TABLE empty (a int);
CREATE VIEW revenue AS SELECT region, sum(amount) AS amount FROM orders GROUP BY region;

-- The streams write these. With no key, a batch that was taken twice would show.
CREATE TABLE events (n bigint, word text);
CREATE TABLE served (n bigint, word text);
