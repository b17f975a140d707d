# Makes the table that the examples of windows.md read.
weir sql <<'END'
CREATE TABLE orders AS
SELECT n % 3 AS customer, DATE '2024-03-01' + n AS day, n * 2.50 AS amount, nullif(n % 4, 0) AS price
FROM generate_series(1, 12) t(n);
END
