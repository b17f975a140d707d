-- Keyed writes into a stored copy of TPC-H's orders. DuckDB gets the equivalent MERGE, on a table without an index.

-- setup:
CREATE TABLE target (o_orderkey bigint PRIMARY KEY, o_custkey bigint, o_totalprice decimal(15,2), o_orderdate date, o_comment text);
INSERT INTO target SELECT o_orderkey, o_custkey, o_totalprice, o_orderdate, o_comment FROM orders;
-- duckdb setup:
CREATE TABLE target AS SELECT o_orderkey, o_custkey, o_totalprice, o_orderdate, o_comment FROM orders;
-- verify:
SELECT count(*), count(DISTINCT o_orderkey), sum(o_orderkey % 1000 * (o_custkey % 1000)),
       sum((o_totalprice * 100)::bigint), sum(length(o_comment)) FROM target;

-- case: replace_one_row
REPLACE INTO target VALUES (7, 1, 9.99, '2001-01-01', 'one');
-- duckdb run:
MERGE INTO target t USING (SELECT 7::bigint AS o_orderkey, 1::bigint AS o_custkey, 9.99 AS o_totalprice, date '2001-01-01' AS o_orderdate, 'one' AS o_comment) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED THEN UPDATE SET o_custkey = s.o_custkey, o_totalprice = s.o_totalprice, o_orderdate = s.o_orderdate, o_comment = s.o_comment
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: replace_one_percent
-- About half of the incoming keys are stored, scattered over the whole table.
REPLACE INTO target SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 100 = 1;
-- duckdb run:
MERGE INTO target t USING (SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 100 = 1) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED THEN UPDATE SET o_custkey = s.o_custkey, o_totalprice = s.o_totalprice, o_orderdate = s.o_orderdate, o_comment = s.o_comment
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: replace_source_over_limit
REPLACE INTO target SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders;
-- duckdb run:
MERGE INTO target t USING (SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED THEN UPDATE SET o_custkey = s.o_custkey, o_totalprice = s.o_totalprice, o_orderdate = s.o_orderdate, o_comment = s.o_comment
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: replace_hot_keys_last_wins
-- A few keys repeat millions of times; the last row of each, in the source's order, stays.
REPLACE INTO target SELECT (1000000 / (1 + l_partkey % 100000))::bigint AS o_orderkey, l_suppkey AS o_custkey, l_extendedprice AS o_totalprice,
  l_shipdate AS o_orderdate, l_comment AS o_comment FROM lineitem WHERE l_linenumber = 1 ORDER BY l_orderkey;
-- duckdb run:
MERGE INTO target t USING (SELECT DISTINCT ON (1) (1000000 / (1 + l_partkey % 100000))::bigint AS o_orderkey, l_suppkey AS o_custkey, l_extendedprice AS o_totalprice,
  l_shipdate AS o_orderdate, l_comment AS o_comment FROM lineitem WHERE l_linenumber = 1 ORDER BY 1, l_orderkey DESC) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED THEN UPDATE SET o_custkey = s.o_custkey, o_totalprice = s.o_totalprice, o_orderdate = s.o_orderdate, o_comment = s.o_comment
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: conflict_do_nothing
INSERT INTO target SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 10 = 1 ON CONFLICT (o_orderkey) DO NOTHING;
-- duckdb run:
MERGE INTO target t USING (SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 10 = 1) s ON t.o_orderkey = s.o_orderkey
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: conflict_do_update
INSERT INTO target SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 10 = 1
ON CONFLICT (o_orderkey) DO UPDATE SET o_totalprice = target.o_totalprice + excluded.o_totalprice
WHERE excluded.o_orderdate > target.o_orderdate;
-- duckdb run:
MERGE INTO target t USING (SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 10 = 1) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED AND s.o_orderdate > t.o_orderdate THEN UPDATE SET o_totalprice = t.o_totalprice + s.o_totalprice
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);

-- case: merge_change_feed
MERGE INTO target t USING (SELECT o_orderkey + 4 AS o_orderkey, o_custkey + 1 AS o_custkey, o_totalprice + 1 AS o_totalprice, o_orderdate, 'new ' || o_comment AS o_comment
  FROM orders WHERE o_custkey % 10 = 1) s ON t.o_orderkey = s.o_orderkey
WHEN MATCHED AND s.o_custkey % 3 = 0 THEN DELETE
WHEN MATCHED THEN UPDATE SET o_totalprice = s.o_totalprice, o_comment = s.o_comment
WHEN NOT MATCHED THEN INSERT VALUES (s.o_orderkey, s.o_custkey, s.o_totalprice, s.o_orderdate, s.o_comment);
