package coordinator_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
)

var (
	keyedSeeds      = flag.Int("keyed-seeds", 3, "how many random keyed tables to try")
	keyedStatements = flag.Int("keyed-statements", 45, "how many random statements each of them gets")
)

// A keyShape is a way to store a number as a primary key.
type keyShape struct {
	columns, types []string
	// literal gives the key's values for a number, and computed for a numeric expression, which is %[1]s.
	literal  func(id int) string
	computed string
	// id gives the number back, from the columns of the table %[1]s.
	id string
}

var keyShapes = []keyShape{
	{[]string{"k"}, []string{"bigint"}, func(id int) string { return fmt.Sprint(id) }, "%[1]s", "%[1]s.k"},
	{
		[]string{"k"}, []string{"text"}, func(id int) string { return fmt.Sprintf("'key number %d'", id) },
		"'key number ' || (%[1]s)::text", "substr(%[1]s.k, 12)::int",
	},
	{
		[]string{"a", "b"}, []string{"int", "text"}, func(id int) string { return fmt.Sprintf("%d, 'p%d'", id/4, id%4) },
		"(%[1]s) / 4, 'p' || ((%[1]s) %% 4)::text", "(%[1]s.a * 4 + substr(%[1]s.b, 2)::int)",
	},
}

// each joins a format's results for the key's columns.
func (s keyShape) each(format, separator string) string {
	var parts []string
	for i, name := range s.columns {
		parts = append(parts, fmt.Sprintf(format, name, s.types[i]))
	}
	return strings.Join(parts, separator)
}

func (s keyShape) names() string { return strings.Join(s.columns, ", ") }

func (s keyShape) shown(table string) string { return fmt.Sprintf(s.id+", %[1]s.n, %[1]s.s", table) }

// nullID stands for a key with a NULL in it.
const nullID = -1

type keyedRow struct {
	id, n int
	s     string
}

func (r *keyedRow) String() string {
	if r == nil {
		return "||"
	}
	return fmt.Sprintf("%d|%d|%s", r.id, r.n, r.s)
}

// An edit removes a row, adds one, or both.
type edit struct{ old, new *keyedRow }

// An effect is what a statement should do: fail with one of the codes if there are any, else make the edits.
type effect struct {
	edits []edit
	codes []sqlerr.Code
}

func (e *effect) edit(from, to *keyedRow) { e.edits = append(e.edits, edit{from, to}) }

// on returns the rows after the edits, and notes the rules that they break.
func (e *effect) on(before map[int]*keyedRow) map[int]*keyedRow {
	after, inserted := maps.Clone(before), map[int]bool{}
	for _, edit := range e.edits {
		if edit.old == nil {
			continue
		} else if after[edit.old.id] == nil {
			e.codes = append(e.codes, sqlerr.Cardinality)
		}
		delete(after, edit.old.id)
	}
	for _, edit := range e.edits {
		switch {
		case edit.new == nil:
			continue
		case edit.new.id == nullID:
			e.codes = append(e.codes, sqlerr.NotNull)
		case edit.old == nil && inserted[edit.new.id]:
			e.codes = append(e.codes, sqlerr.DuplicateKey, sqlerr.Cardinality)
		case after[edit.new.id] != nil:
			e.codes = append(e.codes, sqlerr.DuplicateKey)
		}
		after[edit.new.id], inserted[edit.new.id] = edit.new, edit.old == nil
	}
	if e.codes != nil {
		return before
	}
	return after
}

// A keyedModel is a table t and the map that it must equal.
type keyedModel struct {
	client
	*rand.Rand
	shape  keyShape
	rows   map[int]*keyedRow
	serial int
}

func sortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

func (m *keyedModel) step() {
	var e effect
	statement := pick(m.Rand, m.insert, m.insertOrSkip, m.upsert, m.replace, m.replace, m.update, m.updateKeys, m.delete, m.mergeOnKey, m.mergeOnValue)(&e)
	m.rows = e.on(m.rows)
	var want, table string
	if m.IntN(2) == 0 {
		statement += " RETURNING " + m.shape.shown("old") + ", " + m.shape.shown("new")
		for _, edit := range e.edits {
			want += fmt.Sprintf("%v|%v\n", edit.old, edit.new)
		}
	}
	got, err := m.try(m.t.Context(), statement)
	if e.codes != nil {
		if err == nil || !slices.Contains(e.codes, sqlerr.From(err, sqlerr.Internal).Code) {
			m.t.Fatalf("%s\ngave %v, want one of %v", statement, err, e.codes)
		}
	} else if err != nil || !slices.Equal(sortedLines(got), sortedLines(want)) {
		m.t.Fatalf("%s\ngave %v\n%swant\n%s", statement, err, got, want)
	}
	for _, row := range m.rows {
		table += row.String() + "\n"
	}
	if got := m.answer("SELECT " + m.shape.shown("t") + " FROM t"); !slices.Equal(sortedLines(got), sortedLines(table)) {
		m.t.Fatalf("%s\nleft %q\nwant %q", statement, sortedLines(got), sortedLines(table))
	}
}

func TestRandomKeyedStatementsMatchAMap(t *testing.T) {
	for seed := range *keyedSeeds {
		if testing.Short() && seed == 1 {
			break
		}
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(uint64(seed), 0))
			workers, pool, threads := []int{0, 2, 1, 3}[seed%4], pick[int64](r, 32<<20, 64<<20, 512<<20), 1+r.IntN(3)
			t.Logf("%d workers, a pool of %d, %d threads", workers, pool, threads)
			m := &keyedModel{client: newClient(t, workers, pool, threads), Rand: r, shape: keyShapes[seed%len(keyShapes)], rows: map[int]*keyedRow{}}
			m.answer(fmt.Sprintf("CREATE TABLE t (%s, n bigint NOT NULL, s text DEFAULT 'none', PRIMARY KEY (%s))", m.shape.each("%s %s", ", "), m.shape.names()))
			for i := range *keyedStatements {
				if i == *keyedStatements*2/3 && m.answer("SELECT count(*) > 0 FROM snapshots('t') WHERE operation = 'replace'") != "true\n" {
					t.Error("no compaction ran by itself")
				} else if i > *keyedStatements*2/3 && r.IntN(8) == 0 {
					m.answer(pick(r, "VACUUM t", "VACUUM FULL t"))
				}
				m.step()
			}
		})
	}
}
