# Makes what the examples of streams.md read and write, and starts the server that the last one calls.
mkdir in logs
printf 'id,name\n1,first\n2,second\n' > in/1.csv
echo '{"level": "info"}' > logs/1.jsonl
weir sql -c 'CREATE TABLE users (id bigint PRIMARY KEY, name text)'
weir serve --allow-path . &
