package simulation

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

const keyedTable, streamTable = "t", "arrived"

// The stream's table has no key, so that a row that lands twice shows.
var definitions = map[string]string{
	keyedTable:  "CREATE TABLE t (k bigint PRIMARY KEY, v bigint NOT NULL, s text)",
	streamTable: "CREATE TABLE arrived (file bigint, line bigint)",
}

func createTable(name string) operation {
	return operation{createKind, definitions[name], func(c *client) {
		got, m := c.run(definitions[name]), c.world.model
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.tables[name] = presenceAfter(got.outcome); got.outcome == succeeded {
			c.done()
		}
	}}
}

func (a *author) vacuum() operation {
	kind := pick(a, vacuumKind, compactKind)
	return operation{kind, kind, func(c *client) {
		if c.run(kind).err == nil {
			c.done()
		}
	}}
}

// checkStored compares all that is stored with the model. It runs when nothing else does.
func (w *world) checkStored(c *client) {
	listed := c.run("SHOW TABLES")
	for _, name := range []string{keyedTable, streamTable} {
		found := slices.Contains(listed.rows, name)
		if !w.model.tables[name].allows(found) {
			w.fail("table %s exists: %t, against what its CREATE said", name, found)
		} else if !found {
			c.run(definitions[name])
		}
		w.model.tables[name] = present
	}
	w.checkKeyed(c)
	w.checkArrived(c)
	for _, e := range w.model.exports {
		e.check(c)
	}
}

// dropEverything shows that no fault has left a file in the warehouse for good.
func (w *world) dropEverything(c *client) {
	c.run("DROP TABLE " + strings.Join(c.run("SHOW TABLES").rows, ", "))
	c.run("VACUUM")
	err := filepath.WalkDir(w.warehouse, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && !strings.HasPrefix(entry.Name(), "catalog.db") {
			return fmt.Errorf("%s is left", path)
		}
		return err
	})
	if err != nil {
		w.fail("after every table is dropped: %v", err)
	}
}

// An export is a query's rows in a new file, folder or table, which must be there wholly or not at all.
type export struct {
	from, want string
	// missing is the error of a query while it is not there.
	missing sqlerr.Code
	presence
	// checked is the last life of the coordinator in which it was found as it should be.
	checked *process
}

var exportKinds = []struct {
	name, statement, from string
	missing               sqlerr.Code
	dropped               bool
}{
	{"COPY to a file", "COPY (%s) TO '$EXPORTS/e%d.parquet'", "'$EXPORTS/e%d.parquet'", sqlerr.UndefinedFile, false},
	{"COPY to a folder", "COPY (%s) TO '$EXPORTS/e%d' (FORMAT parquet, PARTITION_BY (part))", "read_parquet('$EXPORTS/e%d/*/*.parquet')", sqlerr.UndefinedFile, false},
	{"CREATE TABLE AS", "CREATE TABLE e%[2]d AS %[1]s", "e%d", sqlerr.UndefinedTable, false},
	{"CREATE TABLE AS, then DROP", "CREATE TABLE e%[2]d AS %[1]s", "e%d", sqlerr.UndefinedTable, true},
}

func (a *author) export() operation {
	kind, number, sum := pick(a, exportKinds...), a.next(), 0
	relation, ids := a.someFacts()
	for _, id := range ids {
		sum += id
	}
	text := fmt.Sprintf(kind.statement, "SELECT id, id % 2 AS part FROM "+relation, number)
	return operation{kind.name, kind.name + ": " + text, func(c *client) {
		var expected []sqlerr.Code
		if kind.missing == sqlerr.UndefinedFile && (slices.Contains(c.excuses, sqlerr.IO) || slices.Contains(c.excuses, sqlerr.DiskFull)) {
			expected = append(expected, sqlerr.OutcomeUnknown) // the file is in place, and its folder cannot be synced
		}
		got := c.run(text, expected...)
		e := &export{from: fmt.Sprintf(kind.from, number), want: fmt.Sprint(len(ids), sum), missing: kind.missing, presence: presenceAfter(got.outcome)}
		if kind.dropped && got.outcome == succeeded {
			got = c.run("DROP TABLE " + e.from)
			e.presence = map[outcome]presence{succeeded: absent, failed: present, unknown: perhaps}[got.outcome]
		}
		if got.outcome == succeeded {
			c.done()
		}
		m := c.world.model
		m.mu.Lock()
		defer m.mu.Unlock()
		m.exports = append(m.exports, e)
	}}
}

func (e *export) check(c *client) {
	if e.checked == c.home {
		return
	}
	got := c.run("SELECT count(*), sum(id) FROM "+e.from, e.missing)
	if !e.allows(got.err == nil) {
		c.world.fail("%s gives %q, %v, against what its statement said", e.from, got.rows, got.err)
	} else if got.err == nil && got.rows[0] != e.want {
		c.world.fail("%s has the count and sum %s, want %s", e.from, got.rows[0], e.want)
	}
	e.checked = c.home
}
