# Makes what the examples of sql.md read.
weir sql <<'END'
CREATE TABLE staff (id, boss) AS VALUES (1, NULL), (2, 1), (3, 2);
CREATE TABLE sales (region, city, customer, paid, amount) AS
VALUES ('north', 'Oslo', 1, true, 10.50), ('north', 'Umeå', 2, false, 7.00), ('west', 'Cork', 1, true, 4.25);
CREATE TABLE events AS
SELECT 1 AS id, '{"kind": "sale", "user": {"name": "a"}, "items": [{"sku": "x1", "price": 9.5}]}'::jsonb AS body;
CREATE TABLE posts AS SELECT 1 AS id, ARRAY['go', 'sql'] AS tags, map(ARRAY['lang'], ARRAY['en']) AS attributes;
COPY (SELECT DATE '2024-03-02' AS shipped) TO 'shipments.parquet';
END
