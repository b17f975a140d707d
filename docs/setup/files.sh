# Makes what the examples of files.md read.
mkdir sales a b exports
printf 'id;day;amount\n1;2024-03-01;10.50\n2;2024-03-02;NA\nx;y;z\n' > exports/1.csv
echo '{"level": "info"}' | gzip > log.gz
weir sql <<'END'
CREATE TABLE orders (id bigint PRIMARY KEY, day date, amount numeric(12,2));
COPY (SELECT 1 AS id, 10.50 AS amount) TO 'sales/2024.csv.gz';
COPY (SELECT 1 AS id) TO 'a/1.parquet';
COPY (SELECT 2 AS id, 'two' AS name) TO 'b/2.parquet';
END
