//go:build cluster

package clustertest

import (
	"fmt"
	"strings"
)

// The table has a row for each id below rows. Its next is a permutation of the ids, and its two wide columns
// spell id and next, so each of them is larger than the three workers' pools together.
const (
	rows   = 2_000_000
	stride = 7919
	groups = 7
	table  = "read_parquet('/data/links.parquet')"
)

var makeTable = fmt.Sprintf(`COPY (
	SELECT id, id %% 1000 AS amount, repeat(lpad(id::text, 8, '0'), 25) AS name, repeat(lpad(next::text, 8, '0'), 25) AS next_name
	FROM (SELECT id, id * %[2]d %% %[1]d AS next FROM generate_series(0::bigint, %[1]d - 1) t(id)) t
) TO '/data/links.parquet'`, rows, stride)

func next(id int) int   { return id * stride % rows }
func amount(id int) int { return id % 1000 }

// A query comes with its answer, which is worked out here without the engine.
type query struct{ sql, want string }

func join() query {
	var counts, sums [groups]int
	for id := range rows {
		counts[id%groups]++
		sums[id%groups] += amount(id) * next(id)
	}
	var want strings.Builder
	for group := range groups {
		fmt.Fprintf(&want, "%d,%d,%d\n", group, counts[group], sums[group])
	}
	return query{fmt.Sprintf(`SELECT a.id %% %d, count(*), sum(a.amount * b.id)
		FROM %[2]s a JOIN %[2]s b ON a.next_name = b.name GROUP BY 1 ORDER BY 1`, groups, table), want.String()}
}

func aggregate() query {
	var total int
	for id := range rows {
		total += amount(id)
	}
	return query{
		`SELECT count(*), max(n), sum(total) FROM (SELECT count(*) n, sum(amount) total FROM ` + table + ` GROUP BY next_name) g`,
		fmt.Sprintf("%d,1,%d\n", rows, total),
	}
}

// upsert replaces the even ids of a keyed copy of the table, and adds as many new ones.
func upsert() query {
	var total int
	for id := range rows {
		total += amount(id)*(id%2) - 1
	}
	return query{fmt.Sprintf(`CREATE TABLE links (id bigint PRIMARY KEY, amount bigint, name text);
		INSERT INTO links SELECT id, amount, '' FROM %[1]s;
		REPLACE INTO links SELECT 2 * id, -1, name FROM %[1]s;
		SELECT count(*), sum(amount) FROM links`, table), fmt.Sprintf("%d,%d\n", rows+rows/2, total)}
}

// sorted gives every row, so its result passes through the coordinator's limit too.
func sorted() query {
	ids := make([]int, rows)
	for id := range rows {
		ids[next(id)] = id
	}
	var want strings.Builder
	for _, id := range ids {
		fmt.Fprintln(&want, id)
	}
	return query{`SELECT id FROM ` + table + ` ORDER BY next_name`, want.String()}
}
