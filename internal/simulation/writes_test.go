package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

// A source is the rows that come into a write, in order, and a query that gives them.
type source struct {
	keys  []int
	rows  []row
	query string
}

// source returns rows for a writer's region. Unless fresh they are likely to meet stored keys. If repeated, keys come twice.
func (a *author) source(writer int, fresh, repeated bool) (s source) {
	const spacing = 20
	base, salt, rest := writer*regionKeys, a.next(), 0
	if fresh {
		rest = 1 + salt%(spacing-1)
	}
	step, each := spacing*pick(a, 1, 2, 3, 5), map[bool]int{false: 1, true: 2}[repeated]
	add := func(id int) {
		s.keys, s.rows = append(s.keys, base+id-id%(step*each)+rest), append(s.rows, row{id%97 + salt, noteOf(id)})
	}
	if a.IntN(3) > 0 {
		for id := 0; id < factRows; id += step {
			add(id)
		}
		s.query = fmt.Sprintf("SELECT %d + id - id %% %d AS k, id %% 97 + %d AS v, note AS s FROM %s WHERE id %% %d = 0", base+rest, step*each, salt, facts, step)
		return s
	}
	var tuples []string
	for i, first := 0, a.IntN(8); i < 4; i++ {
		add((first + i) * step)
		tuples = append(tuples, fmt.Sprintf("(%d, %d, '%s')", s.keys[i], s.rows[i].v, s.rows[i].s))
	}
	s.query = "VALUES " + strings.Join(tuples, ", ")
	return s
}

// An effect changes a region's rows as a statement should, and returns how many it wrote, or refused for a key that is taken.
type effect func(rows) (written int)

const refused = -1

// eachIncoming is the effect of a statement that decides on each incoming row by the stored one, which may be absent.
func (s source) eachIncoming(decide func(t rows, key int, stored, incoming row, found bool) (writes bool)) effect {
	return func(t rows) int {
		written := map[int]bool{}
		for i, key := range s.keys {
			if stored, found := t[key]; decide(t, key, stored, s.rows[i], found) {
				written[key] = true
			}
		}
		return len(written)
	}
}

func (s source) insert(t rows) int {
	for i, key := range s.keys {
		if _, found := t[key]; found {
			return refused
		}
		t[key] = s.rows[i]
	}
	return len(s.keys)
}

type writeKind struct {
	name string
	make func(a *author, writer int) (text string, e effect)
}

var writeKinds = []writeKind{
	{"INSERT", func(a *author, writer int) (string, effect) {
		s := a.source(writer, a.IntN(4) > 0, false)
		return "INSERT INTO t " + s.query, s.insert
	}},
	{"COPY FROM", func(_ *author, writer int) (string, effect) {
		var s source
		for id := range loadRows {
			s.keys, s.rows = append(s.keys, writer*regionKeys+loadOffset+id*50), append(s.rows, row{id, "loaded"})
		}
		return fmt.Sprintf("COPY t FROM '$DATA/load%d-*.parquet'", writer), s.insert
	}},
	{"ON CONFLICT DO NOTHING", func(a *author, writer int) (string, effect) {
		s := a.source(writer, false, a.IntN(2) == 0)
		return "INSERT INTO t " + s.query + " ON CONFLICT DO NOTHING", s.eachIncoming(func(t rows, key int, _, incoming row, found bool) bool {
			if !found {
				t[key] = incoming
			}
			return !found
		})
	}},
	{"ON CONFLICT DO UPDATE", func(a *author, writer int) (string, effect) {
		s := a.source(writer, false, false)
		return "INSERT INTO t " + s.query + addOnConflict, s.eachIncoming(add)
	}},
	{"REPLACE", func(a *author, writer int) (string, effect) {
		s := a.source(writer, false, a.IntN(2) == 0)
		return "REPLACE INTO t " + s.query, s.eachIncoming(func(t rows, key int, _, incoming row, _ bool) bool {
			t[key] = incoming
			return true
		})
	}},
	{"MERGE", func(a *author, writer int) (string, effect) {
		s := a.source(writer, false, false)
		return "MERGE INTO t USING (" + s.query + ") n(k, v, s) ON t.k = n.k WHEN MATCHED AND n.v % 3 = 0 THEN DELETE " +
				"WHEN MATCHED THEN UPDATE SET v = t.v + n.v WHEN NOT MATCHED THEN INSERT VALUES (n.k, n.v, n.s)",
			s.eachIncoming(func(t rows, key int, stored, incoming row, found bool) bool {
				if add(t, key, stored, incoming, found); found && incoming.v%3 == 0 {
					delete(t, key)
				}
				return true
			})
	}},
	{"UPDATE", func(a *author, writer int) (string, effect) {
		amount := a.next()
		return fmt.Sprintf("UPDATE t SET v = v + %d WHERE %s AND v %% 2 = 0", amount, inRegion(writer)), func(t rows) (written int) {
			for key, r := range t {
				if r.v%2 == 0 {
					t[key], written = row{r.v + amount, r.s}, written+1
				}
			}
			return written
		}
	}},
	{"UPDATE of keys", func(_ *author, writer int) (string, effect) {
		return "UPDATE t SET k = k + 20 WHERE " + inRegion(writer), func(t rows) int {
			before := maps.Clone(t)
			clear(t)
			for key, r := range before {
				t[key+20] = r
			}
			return len(t)
		}
	}},
	{"DELETE", func(a *author, writer int) (string, effect) {
		rest := a.IntN(3)
		return fmt.Sprintf("DELETE FROM t WHERE %s AND v %% 3 = %d", inRegion(writer), rest), func(t rows) int {
			before := len(t)
			maps.DeleteFunc(t, func(_ int, r row) bool { return r.v%3 == rest })
			return before - len(t)
		}
	}},
}

const addOnConflict = " ON CONFLICT (k) DO UPDATE SET v = t.v + excluded.v"

func add(t rows, key int, stored, incoming row, found bool) bool {
	if t[key] = incoming; found {
		t[key] = row{stored.v + incoming.v, stored.s}
	}
	return true
}

func (a *author) write(writer int) operation {
	kind := pick(a, writeKinds...)
	if a.IntN(3) == 0 { // those that capture stored rows
		kind = pick(a, writeKinds[3:6]...)
	}
	text, e := kind.make(a, writer)
	returning := a.IntN(4) == 0 && !strings.HasPrefix(text, "COPY")
	if returning {
		text += " RETURNING old.k, new.k, new.v, new.s"
	}
	return operation{kind.name, text, func(c *client) { c.write(writer, text, e, returning) }}
}

// fillTable gives every writer's region rows, in several files, for later writes to meet.
func fillTable() operation {
	text := fmt.Sprintf("INSERT INTO t SELECT region * %d + id, id, note FROM %s, generate_series(0, %d) r(region) WHERE id %% 40 = 0", regionKeys, facts, writers-1)
	return operation{"INSERT", text, func(c *client) {
		got := c.run(text)
		for region := range writers {
			var s source
			for id := 0; id < factRows; id += 40 {
				s.keys, s.rows = append(s.keys, region*regionKeys+id), append(s.rows, row{id, noteOf(id)})
			}
			c.world.model.apply(region, s.insert, got.outcome)
		}
	}}
}

// increment adds to a row that all clients share. Such writes commute, so their order need not be known.
func (a *author) increment() operation {
	s := source{keys: []int{writers * regionKeys}, rows: []row{{a.next(), "shared"}}}
	text := fmt.Sprintf("INSERT INTO t VALUES (%d, %d, 'shared')%s", s.keys[0], s.rows[0].v, addOnConflict)
	return operation{incrementKind, text, func(c *client) { c.write(writers, text, s.eachIncoming(add), false) }}
}

func (c *client) write(region int, text string, e effect, returning bool) {
	got := c.run(text, sqlerr.DuplicateKey)
	w := c.world
	written, after := w.model.apply(region, e, got.outcome)
	switch {
	case got.outcome == unknown:
	case code(got.err) == sqlerr.DuplicateKey && written == refused:
		w.count(refusedKey)
	case code(got.err) == sqlerr.DuplicateKey:
		w.fail("%.100q was refused, though its keys are free: %v", text, got.err)
	case got.outcome == failed:
	case got.written != int64(written):
		w.fail("%.100q wrote %d rows, want %d", text, got.written, written)
	case returning && got.err == nil:
		c.checkReturned(text, got.rows, written, after)
		fallthrough
	case written > 0:
		if c.done(); got.SpilledBytes > 0 {
			w.count("write" + spilled)
		}
	}
}

func (c *client) checkReturned(text string, returned []string, written int, after rows) {
	stored := after.lines()
	slices.Sort(stored)
	for _, line := range returned {
		_, kept, _ := strings.Cut(line, " ")
		if _, found := slices.BinarySearch(stored, kept); !found && strings.TrimSpace(kept) != "" {
			c.world.fail("%.100q returned %q, which it should not have written", text, line)
			return
		}
	}
	if len(returned) != written {
		c.world.fail("%.100q returned %d rows, want %d", text, len(returned), written)
	}
	c.world.count(returningKind)
}
