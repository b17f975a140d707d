# Makes what the examples of cli.md read.
echo 'CREATE TEMP VIEW numbers AS SELECT n FROM generate_series(1, 10) t(n);' > views.sql
echo 'SELECT sum(n) FROM numbers;' > report.sql
