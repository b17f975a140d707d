# Makes a small script in place of a benchmark's, for the command in performance.md.
echo 'CREATE TEMP VIEW t AS SELECT 1 AS n; SELECT n FROM t;' > views-and-query.sql
