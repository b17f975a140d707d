# Makes what the examples of tables.md read.
printf 'id,status,total\n1,new,10.50\n2,new,7.00\n' > orders.csv
mkdir feed
weir sql -c "COPY (SELECT 2 AS id, 'paid' AS status, 7.00 AS total, now() AS changed_at) TO 'feed/1.parquet'"
cat > changes.jsonl <<'END'
{"op": "delete", "id": 1}
{"op": "upsert", "id": 2, "status": "sent"}
{"op": "upsert", "id": 3, "status": "new", "total": 4.25}
END
