-- Queries over the TPC-H tables that need more than 256 MiB of state at scale 1.

-- case: sort_wide_rows
COPY (SELECT * FROM lineitem ORDER BY l_comment, l_orderkey, l_linenumber) TO '{out}/sorted.parquet';
-- inspect:
SELECT count(*), bit_xor(hash(file_row_number, l_orderkey::bigint, l_linenumber::bigint, l_comment, l_shipdate))
FROM read_parquet('{out}/sorted.parquet', file_row_number = true);

-- case: sort_long_strings
COPY (SELECT c_custkey, repeat(c_comment, 20) AS body FROM customer ORDER BY body, c_custkey) TO '{out}/long.parquet';
-- inspect:
SELECT count(*), bit_xor(hash(file_row_number, c_custkey::bigint, body))
FROM read_parquet('{out}/long.parquet', file_row_number = true);

-- case: deep_offset
SELECT l_orderkey, l_linenumber, l_comment FROM lineitem
ORDER BY l_extendedprice, l_orderkey, l_linenumber LIMIT 5 OFFSET 5000000;

-- case: group_every_row
SELECT count(*), sum(n), max(price), sum(length(note))
FROM (SELECT count(*) AS n, sum(l_extendedprice) AS price, min(l_comment) AS note
      FROM lineitem GROUP BY l_partkey, l_orderkey) g;

-- case: distinct_in_one_group
SELECT count(DISTINCT l_comment) FROM lineitem;

-- case: several_distincts
SELECT l_returnflag, count(DISTINCT l_orderkey), count(DISTINCT l_partkey), count(DISTINCT l_comment), sum(l_quantity)
FROM lineitem GROUP BY 1 ORDER BY 1;

-- case: ordered_string_agg
SELECT count(*), sum(length(notes)), max(md5(notes))
FROM (SELECT string_agg(l_comment, ',' ORDER BY l_linenumber) AS notes FROM lineitem GROUP BY l_orderkey) g;

-- case: exact_percentiles
SELECT l_linestatus,
       percentile_disc(0.5) WITHIN GROUP (ORDER BY l_extendedprice),
       percentile_disc(0.99) WITHIN GROUP (ORDER BY l_partkey)
FROM lineitem GROUP BY 1 ORDER BY 1;

-- case: rollup_many_groups
SELECT count(*), sum(n), count(l_partkey), count(l_shipdate)
FROM (SELECT l_partkey, l_shipdate, count(*) AS n FROM lineitem GROUP BY ROLLUP (l_partkey, l_shipdate)) g;

-- case: window_one_partition
SELECT sum(position % 1000 * l_linenumber), max(running), max(total), sum(length(previous))
FROM (SELECT l_linenumber,
             row_number() OVER w AS position,
             sum(l_quantity) OVER w AS running,
             lag(l_comment) OVER w AS previous,
             sum(l_quantity) OVER () AS total
      FROM lineitem WINDOW w AS (ORDER BY l_partkey, l_orderkey, l_linenumber)) x;

-- case: window_wide_frame
SELECT sum(nearby), sum(highest)
FROM (SELECT sum(l_linenumber) OVER w AS nearby, max(l_suppkey) OVER w AS highest
      FROM lineitem
      WINDOW w AS (PARTITION BY l_linestatus ORDER BY l_orderkey, l_linenumber
                   ROWS BETWEEN 1000000 PRECEDING AND 1000000 FOLLOWING)) x;

-- case: latest_row_per_key
COPY (SELECT DISTINCT ON (l_orderkey) * FROM lineitem ORDER BY l_orderkey, l_shipdate DESC, l_linenumber)
TO '{out}/latest.parquet';
-- inspect:
SELECT count(*), bit_xor(hash(l_orderkey::bigint, l_linenumber::bigint, l_comment)) FROM '{out}/latest.parquet';

-- case: join_big_with_big
SELECT count(*), sum(CASE WHEN a.l_comment < b.l_comment THEN 1 ELSE 0 END)
FROM lineitem a JOIN lineitem b ON a.l_partkey = b.l_partkey AND a.l_shipdate = b.l_commitdate;

-- case: join_one_hot_key
-- Nine in ten rows of either side share one key, and a few rows of the other side carry it too.
SELECT count(*), sum(CASE WHEN a.note < b.note THEN 1 ELSE 0 END)
FROM (SELECT CASE WHEN o_orderkey = 1 THEN -2 WHEN o_orderkey % 10 <> 0 THEN -1 ELSE o_orderkey END AS k,
             o_comment AS note FROM orders) a
JOIN (SELECT CASE WHEN l_orderkey = 2 THEN -1 WHEN l_orderkey % 10 <> 0 THEN -2 ELSE l_orderkey END AS k,
             l_comment AS note FROM lineitem) b ON a.k = b.k;

-- case: full_outer_join
SELECT count(*), count(o_comment), count(l_comment), max(o_comment || l_comment)
FROM orders FULL JOIN lineitem ON o_orderkey = l_orderkey + 4;

-- case: five_joins_at_once
SELECT count(*), max(o_comment || ps_comment || c_comment || p_name || s_comment)
FROM lineitem
JOIN orders ON o_orderkey = l_orderkey
JOIN partsupp ON ps_partkey = l_partkey AND ps_suppkey = l_suppkey
JOIN customer ON c_custkey = o_custkey
JOIN part ON p_partkey = l_partkey
JOIN supplier ON s_suppkey = l_suppkey;

-- case: not_in_large_set
SELECT count(*) FROM orders
WHERE substr(o_comment, 1, 30) NOT IN (SELECT substr(l_comment, 1, 30) FROM lineitem);

-- case: except_all
SELECT count(*), sum(length(note))
FROM (SELECT l_comment AS note FROM lineitem WHERE l_linenumber <= 3
      EXCEPT ALL
      SELECT l_comment FROM lineitem WHERE l_linenumber > 3) x;

-- case: split_and_rejoin
-- One stream feeds both sides of a join: with bounded buffers and no spill this waits for ever.
WITH shared AS MATERIALIZED (SELECT l_orderkey, l_extendedprice, l_comment FROM lineitem)
SELECT count(*), sum(length(l_comment))
FROM shared JOIN (SELECT l_orderkey, max(l_extendedprice) AS top FROM shared GROUP BY 1) m USING (l_orderkey)
WHERE l_extendedprice = top;

-- case: write_2400_partitions
COPY (SELECT * FROM orders) TO '{out}/by_day' (FORMAT parquet, PARTITION_BY (o_orderdate));
-- inspect:
SELECT count(*), count(DISTINCT o_orderdate), bit_xor(hash(o_orderkey::bigint, o_orderdate::date, o_comment))
FROM read_parquet('{out}/by_day/*/*.parquet', hive_partitioning = true);

-- case: group_from_csv
-- setup:
COPY (SELECT * FROM orders) TO '{out}/input.csv' (FORMAT csv, HEADER);
-- run:
SELECT count(*), sum(n), max(note)
FROM (SELECT count(*) AS n, max(o_comment) AS note FROM read_csv('{out}/input.csv') GROUP BY o_custkey, o_orderdate) g;
