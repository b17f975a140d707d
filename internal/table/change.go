package table

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Change is any number of statements on one table that commit once. One goroutine uses it.
// A method that fails leaves what was staged before.
type Change struct {
	catalog *Catalog
	// ctx is that of Begin, and ends the waits for memory of methods that have none.
	ctx   context.Context
	id    string
	began time.Time
	lock  lock
	// base is what the change builds on, and found its manifests. next is the draft of what it commits.
	base, next *metadata
	found      *contents
	// snapshot is the id of the snapshot that the change may add.
	snapshot int64

	state
	table *Table
	// tableAccount pays for table, and account for the files that are added.
	account, tableAccount *account
	added                 []*file
	// rewritten are the added files that come from a compaction.
	rewritten      map[*file]bool
	targets, steps int
	changesRows    bool
	// written are the metadata files of a commit. They and the added files stay if they are or may be registered.
	written          []string
	ended, keepFiles bool
}

// Begin starts a change on a table's latest state. In a local warehouse it first waits for the table's other writers,
// in any process, and keeps them waiting until Close.
func (c *Catalog) Begin(ctx context.Context, name string) (*Change, error) {
	base, held, err := c.acquire(ctx, name, c.checkWritable)
	if err != nil {
		return nil, err
	}
	change := c.newChange(ctx, base, held)
	found, err := c.contents(ctx, base, base.current())
	if err == nil {
		change.found = found
		err = change.stage(stateOf(found, base.current()), change.next)
	}
	if err != nil {
		change.Close()
		return nil, err
	}
	return change, nil
}

func (c *Catalog) checkWritable(m *metadata) error {
	switch {
	case m.Format != 2:
		return errReadOnly(m, fmt.Sprintf("it is in Iceberg format version %d, and weir writes version 2", m.Format))
	case c.identity == "" && !within(c.warehouse, m.folder()):
		return errReadOnly(m, fmt.Sprintf("its folder %s is outside the warehouse", m.folder()))
	default:
		return nil
	}
}

func errReadOnly(m *metadata, reason string) error {
	return sqlerr.New(sqlerr.Unsupported, "weir can read table %q but not change it: %s", m.name, reason).
		WithHint("copy it with CREATE TABLE ... AS SELECT")
}

func (c *Catalog) newChange(ctx context.Context, base *metadata, held lock) *Change {
	change := &Change{
		catalog: c, ctx: ctx, id: randomHex(), began: time.Now(), lock: held, base: base, next: base.draft(), found: &contents{},
		account: c.account(base.name), tableAccount: c.account(base.name), rewritten: map[*file]bool{},
	}
	// Ids stay within the integers that a JSON client's floats hold.
	random, _ := strconv.ParseUint(change.id, 16, 64)
	change.snapshot = int64(random>>12) + 1
	return change
}

// stage makes st and next the change's state, or leaves it as it was.
func (c *Change) stage(st state, next *metadata) error {
	account := c.catalog.account(c.base.name)
	var described *catalog.Table
	err := st.match(c.ctx, account)
	if err == nil {
		described, err = st.table(c.ctx, next, next.schema, account)
	}
	if err != nil {
		account.Close()
		return err
	}
	c.tableAccount.Close()
	c.state, c.next, c.tableAccount = st, next, account
	c.table = &Table{Table: described, Version: fmt.Sprint(c.base.file, " ", c.id, " ", c.steps)}
	if c.steps == 0 && c.base.file != "" {
		c.table.Version = c.base.version(c.base.current(), c.base.schema)
	}
	c.steps++
	return nil
}

// Table returns the table with all that is staged. It is valid until Close, and is not to be released.
func (c *Change) Table() *Table { return c.table }

// Target returns where one statement on the current Table writes. It refuses a table whose files weir cannot write.
func (c *Change) Target(context.Context) (protocol.Target, error) {
	if err := c.checkFilesWritable(); err != nil {
		return protocol.Target{}, err
	}
	c.targets++
	target := protocol.Target{
		Table: c.base.name, Paths: c.paths(),
		Prefix: fmt.Sprintf("%s/data/%s%06d-%s-", c.base.folder(), c.base.stem(), c.targets, c.id),
	}
	for _, column := range c.next.schema.columns {
		target.Columns = append(target.Columns, types.Column{Name: column.Name, Type: column.sqlType})
		target.Fields = append(target.Fields, column.field)
	}
	return target, nil
}

func (c *Change) checkFilesWritable() error {
	m := c.next
	spec, known := m.specs[m.SpecID]
	otherSpec := func(f *file) bool { return int(f.spec) != m.SpecID }
	if !known || spec.NumFields() > 0 || slices.ContainsFunc(c.data, otherSpec) || slices.ContainsFunc(c.deletes, otherSpec) {
		return errReadOnly(m, "it is partitioned")
	}
	for _, column := range m.schema.columns {
		if column.unwritable != "" {
			return errReadOnly(m, fmt.Sprintf("it cannot write column %q (%s)", column.Name, column.unwritable))
		}
	}
	if slices.Contains(m.key(m.schema), -1) {
		return errReadOnly(m, "its key has a field that lies inside a struct")
	}
	return nil
}

// Add stages the files that a statement wrote. Any others under the target's Prefix are from failed attempts.
func (c *Change) Add(target protocol.Target, files []protocol.WrittenFile) error {
	if len(files) == 0 {
		return nil
	}
	st := c.state
	for _, written := range files {
		if written.Deletes {
			st.rows -= written.Rows
		} else {
			st.rows += written.Rows
		}
	}
	st.rows = max(st.rows, 0)
	if err := c.add(st, target, files); err != nil {
		return err
	}
	c.changesRows = true
	return nil
}

// add stages st with the files added to it.
func (c *Change) add(st state, target protocol.Target, files []protocol.WrittenFile) error {
	st.data, st.deletes = slices.Clone(st.data), slices.Clone(st.deletes)
	added, sequence := c.added, c.base.LastSequence+1
	for _, written := range files {
		relative, inside := strings.CutPrefix(written.Path, c.base.folder()+"/")
		if !inside || !strings.HasPrefix(written.Path, target.Prefix) || !strings.Contains(target.Prefix, c.id) {
			return sqlerr.New(sqlerr.Internal, "%s was not written for this change of table %q", written.Path, c.base.name)
		}
		f := &file{
			path: c.base.locate(relative), size: written.Size, rows: written.Rows, deletes: written.Deletes, stats: writtenStats(target, written),
			snapshot: c.snapshot, sequence: sequence, fileSequence: sequence, spec: int32(c.base.SpecID),
		}
		if err := c.account.charge(c.ctx, f.heapBytes()); err != nil {
			return err
		}
		switch added = append(added, f); {
		case f.rows == 0:
		case f.deletes:
			st.deletes = append(st.deletes, f)
		default:
			st.data = append(st.data, f)
		}
	}
	slices.SortFunc(st.data, compareFiles)
	slices.SortFunc(st.deletes, compareFiles)
	err := c.stage(st, c.next)
	if err == nil {
		c.added = added
	}
	return err
}

// Discard removes the files of a statement that failed, and so added none.
func (c *Change) Discard(ctx context.Context, target protocol.Target) {
	c.removeData(ctx, func(path string) bool { return target.Prefix != "" && strings.HasPrefix(path, target.Prefix) })
}

func (c *Change) removeData(ctx context.Context, match func(path string) bool) {
	ctx, cancel := outlast(ctx)
	defer cancel()
	for entry, err := range c.catalog.fs.List(ctx, c.base.folder()+"/data") {
		if err == nil && match(entry.Path) {
			_ = c.catalog.fs.Remove(ctx, entry.Path) // a sweep takes what is left
		}
	}
}

// Truncate stages the removal of every row.
func (c *Change) Truncate() error {
	if err := c.stage(state{}, c.next); err != nil {
		return err
	}
	c.changesRows = true
	return nil
}

// Property returns a table property, or "".
func (c *Change) Property(key string) string { return c.next.Properties[key] }

// SetProperty stages a table property. An empty value removes it.
func (c *Change) SetProperty(key, value string) {
	if value == "" {
		delete(c.next.Properties, key)
	} else {
		c.next.Properties[key] = value
	}
}

// Close ends the change, and removes its files unless they are or may be committed. It may be called again.
func (c *Change) Close() {
	if c.catalog == nil {
		return
	}
	switch {
	case c.keepFiles:
		c.catalog.remove(c.ctx, c.unusedFiles()...)
	case c.base.file == "" && c.base.ownsFolder():
		ctx, cancel := outlast(c.ctx)
		_ = c.catalog.purge(ctx, c.base.folder()) // its note stays for a vacuum
		cancel()
	default:
		if c.catalog.remove(c.ctx, c.written...); c.targets > 0 {
			c.removeData(c.ctx, func(path string) bool { return strings.Contains(path, c.id) })
		}
	}
	c.found.release()
	c.account.Close()
	c.tableAccount.Close()
	c.lock.release()
	c.catalog = nil
}

// unusedFiles returns those that were added and then removed again.
func (c *Change) unusedFiles() (paths []string) {
	for _, f := range c.added {
		_, isData := slices.BinarySearchFunc(c.data, f, compareFiles)
		if _, isDelete := slices.BinarySearchFunc(c.deletes, f, compareFiles); !isData && !isDelete {
			paths = append(paths, c.base.actual(f.path))
		}
	}
	return paths
}
