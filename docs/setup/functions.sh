# Makes what the examples of functions.md read.
weir sql <<'END'
CREATE TABLE posts (id, title, body) AS VALUES (1, 'Crème brûlée: a history', 'The cream and the sugar');
COPY posts TO 'posts.parquet';
END
