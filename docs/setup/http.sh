# Starts the server that the examples of http.md call, and makes the script that they send.
echo 'SELECT count(*) FROM generate_series(1, 10);' > report.sql
weir serve &
