-- A tour of weir. Run it with: weir sql --memory 128MiB -f examples/tour.sql
-- It reads no other file, and writes one, tour.parquet, in the current folder.

-- Make three million orders from half a million customers, and keep them as Parquet.
COPY (
  SELECT n AS "OrderID",
         n * 7919 % 500000 AS customer,
         DATE '2024-01-01' + (n % 366)::int AS day,
         CASE n % 4 WHEN 0 THEN 'north' WHEN 1 THEN 'east' WHEN 2 THEN 'south' ELSE 'west' END AS region,
         (n * 104729 % 100000 * 0.01)::numeric(12,2) AS amount,
         'order ' || n * 2654435761 % 4294967296 || ' of the tour' AS note
  FROM generate_series(1::bigint, 3000000) AS t(n)
) TO 'tour.parquet';

CREATE TEMP VIEW orders AS SELECT * FROM read_parquet('tour.parquet');

-- Decimal sums are exact. An unquoted name finds "OrderID" whatever its case.
SELECT region, count(*) AS orders, sum(amount) AS revenue, max(orderid) AS last_order
FROM orders
GROUP BY region
ORDER BY revenue DESC;

-- A CTE, a join and a subquery: the best customers of March, and their orders in the whole year.
WITH march AS (
  SELECT customer, sum(amount) AS spent
  FROM orders
  WHERE day BETWEEN '2024-03-01' AND '2024-03-31'
  GROUP BY customer
)
SELECT customer, spent, count(*) AS orders_in_the_year
FROM march JOIN orders USING (customer)
WHERE spent > (SELECT avg(spent) FROM march)
GROUP BY customer, spent
ORDER BY spent DESC, customer
LIMIT 5;

-- Three million groups need more memory than the limit allows, so the aggregate spills to disk.
-- Its line shows its peak memory and the bytes that it spilled.
EXPLAIN ANALYZE
SELECT count(*), max(total)
FROM (SELECT note, sum(amount) AS total FROM orders GROUP BY note) AS by_note;
