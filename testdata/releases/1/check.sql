-- Reads all that write.sql stored, and then writes to it.

SHOW TABLES;
DESCRIBE orders;
DESCRIBE "Every type";
SELECT constraint_name FROM information_schema.table_constraints WHERE constraint_type = 'PRIMARY KEY';
SELECT * FROM orders ORDER BY id;
SELECT * FROM "Every type" ORDER BY k;
SELECT count(*) FROM empty;
SELECT * FROM revenue ORDER BY region;
SELECT * FROM events ORDER BY n;
SELECT * FROM served ORDER BY n;
SELECT operation, row_count FROM snapshots('orders');
SELECT * FROM table_at('orders', :first_snapshot) ORDER BY id;

-- The key, the defaults and the deletes still hold.
INSERT INTO orders (region, id) VALUES ('south', 1), ('south', 3) ON CONFLICT DO NOTHING;
REPLACE INTO orders (region, id, note) VALUES ('north', 4, 'replaced');
DELETE FROM orders WHERE id = 6;
ALTER TABLE orders ADD COLUMN urgent boolean;
INSERT INTO "Every type" SELECT * FROM "Every type" WHERE k = 1;
DROP TABLE empty;
VACUUM FULL;
SELECT * FROM orders ORDER BY id;
SELECT * FROM "Every type" WHERE k = 1;
