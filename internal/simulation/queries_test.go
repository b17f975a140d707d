package simulation

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/worker"
)

// The data that every seed reads: facts(id, ref, note) and things(id, grade), each in several files,
// and rows for each writer to load.
const (
	factFiles, factRows   = 6, 6000
	thingFiles, thingRows = 3, 3000
	loadRows, loadOffset  = 100, 7
	facts                 = "read_parquet('$DATA/facts*.parquet')"
	things                = "read_parquet('$DATA/things*.parquet')"
)

var dataDir string

func refOf(id int) int     { return id * 7919 % 4001 }
func noteOf(id int) string { return fmt.Sprint("a-note-too-long-to-be-inline-", id*31%1009) }
func gradeOf(id int) int   { return id * id % 23 }

func writeData(t *testing.T) {
	dataDir = t.TempDir()
	engine, err := embedded.Open(worker.Config{MemoryLimit: 256 << 20, Threads: 1, SpillDir: t.TempDir()}, embedded.Warehouse{Folder: t.TempDir()})
	must(t, err)
	write := func(name, columns string, files, rows int) {
		for file := range files {
			_, err := engine.Session.Run(t.Context(), fmt.Sprintf("COPY (SELECT %s FROM generate_series(%d::bigint, %d) t(id)) TO '%s/%s%d.parquet'",
				columns, file*rows/files, (file+1)*rows/files-1, dataDir, name, file), nil)
			must(t, err)
		}
	}
	write("facts", "id, id * 7919 % 4001 AS ref, 'a-note-too-long-to-be-inline-' || (id * 31 % 1009)::text AS note", factFiles, factRows)
	write("things", "id, id * id % 23 AS grade", thingFiles, thingRows)
	for writer := range writers {
		write(fmt.Sprint("load", writer, "-"), fmt.Sprintf("%d + id * 50 AS k, id AS v, 'loaded' AS s", writer*regionKeys+loadOffset), 2, loadRows)
	}
	must(t, engine.Close())
}

// A query reads the facts that a filter keeps, and its model gets their ids.
type query struct {
	kind, text string
	model      func(ids []int) []string
}

// The repeated notes change no answer. They take megabytes, so that the smaller pools often spill.
var queries = []query{
	{"join", "SELECT f.id, grade FROM %s JOIN " + things + " t ON t.id = f.ref ORDER BY 1", func(ids []int) (rows []string) {
		for _, id := range ids {
			if refOf(id) < thingRows {
				rows = append(rows, fmt.Sprint(id, gradeOf(refOf(id))))
			}
		}
		return rows
	}},
	{"full join", "SELECT count(*), count(f.id), count(t.id), sum(grade) FROM %s FULL JOIN " + things + " t ON t.id = f.ref", func(ids []int) []string {
		matches, unmatched := map[int]int{}, 0
		for _, id := range ids {
			if matches[refOf(id)]++; refOf(id) >= thingRows {
				unmatched++
			}
		}
		var rows, grades int
		for id := range thingRows {
			rows, grades = rows+max(1, matches[id]), grades+max(1, matches[id])*gradeOf(id)
		}
		return []string{fmt.Sprint(rows+unmatched, len(ids), rows, grades)}
	}},
	{"shared join", "WITH w AS MATERIALIZED (SELECT id, ref FROM %s) SELECT count(*), coalesce(sum(a.id + b.ref), 0) FROM w a JOIN w b ON a.ref = b.id", func(ids []int) []string {
		var rows, sum int
		for _, id := range ids {
			if _, found := slices.BinarySearch(ids, refOf(id)); found {
				rows, sum = rows+1, sum+id+refOf(refOf(id))
			}
		}
		return []string{fmt.Sprint(rows, sum)}
	}},
	{"aggregate", "SELECT note, count(*), sum(ref) FROM %s GROUP BY 1, repeat(note, 300) ORDER BY 1", func(ids []int) (rows []string) {
		counts, sums := map[string]int{}, map[string]int{}
		for _, id := range ids {
			counts[noteOf(id)]++
			sums[noteOf(id)] += refOf(id)
		}
		for _, note := range slices.Sorted(maps.Keys(counts)) {
			rows = append(rows, fmt.Sprintf("%s %d %d", note, counts[note], sums[note]))
		}
		return rows
	}},
	{"sort", "SELECT ref, id, note FROM %s ORDER BY ref DESC, id, repeat(note, 300)", func(ids []int) (rows []string) {
		slices.SortFunc(ids, func(a, b int) int { return cmp.Or(refOf(b)-refOf(a), a-b) })
		for _, id := range ids {
			rows = append(rows, fmt.Sprintf("%d %d %s", refOf(id), id, noteOf(id)))
		}
		return rows
	}},
	// The values are 1 to 200,002 in another order, and the sum is at its greatest only if they are sorted.
	{"sort in ranges", "SELECT sum(x * place) FROM (SELECT x, row_number() OVER (ORDER BY x) AS place FROM " +
		"(SELECT n * 7919 %% 200003 AS x FROM generate_series(1::bigint, 200002) t(n)) a) b%.0s", func([]int) []string {
		const n = 200_002
		return []string{fmt.Sprint(n * (n + 1) * (2*n + 1) / 6)}
	}},
	{"window", "SELECT id, sum(id) OVER (PARTITION BY ref %% 50 ORDER BY id), right(nth_value(repeat(note, 100), 1000) " +
		"OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING), 5) FROM %s ORDER BY id", func(ids []int) (rows []string) {
		sums, nth := map[int]int{}, noteOf(ids[999])
		for _, id := range ids {
			sums[refOf(id)%50] += id
			rows = append(rows, fmt.Sprintf("%d %d %s", id, sums[refOf(id)%50], nth[len(nth)-5:]))
		}
		return rows
	}},
}

// someFacts returns a relation f, and the ids in it.
func (a *author) someFacts() (relation string, ids []int) {
	step := 1 + a.IntN(5)
	rest := a.IntN(step)
	for id := rest; id < factRows; id += step {
		ids = append(ids, id)
	}
	return fmt.Sprintf("(SELECT * FROM %s WHERE id %% %d = %d) f", facts, step, rest), ids
}

func (a *author) query() operation {
	q, retain := pick(a, queries...), a.IntN(2) == 0
	relation, ids := a.someFacts()
	setting, text := fmt.Sprint("SET retain_stage_output = ", retain), fmt.Sprintf(q.text, relation)
	return operation{q.kind, setting + "; " + text, func(c *client) {
		if c.run(setting).err != nil {
			return
		}
		got := c.run(text)
		if got.err != nil {
			return
		}
		if wrong := difference(got.rows, q.model(ids)); wrong != "" {
			c.world.fail("%.100q gave a wrong answer: %s", text, wrong)
		}
		if c.done(); got.SpilledBytes > 0 {
			c.world.count(q.kind + spilled)
		}
		if got.Retries > 0 {
			c.world.count(map[bool]string{false: restarted, true: redone}[got.attempts == 1])
		}
	}}
}
