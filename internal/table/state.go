package table

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// sourceBytes is the heap that a catalog.Table takes for a file, besides its path.
const sourceBytes = 128

// state is a table's files, oldest first.
type state struct {
	data, deletes []*file
	// deletesOf has, for each of data, the places of the deletes that may name it.
	deletesOf [][]int32
	// rows are those that are not deleted.
	rows int64
}

func stateOf(found *contents, s *snapshot) state {
	var st state
	st.data, st.deletes = found.files()
	st.rows = max(0, sumRows(st.data)-sumRows(st.deletes))
	if s != nil {
		st.rows = s.countOr(rowsSummary, st.rows)
	}
	return st
}

func sumRows(files []*file) (n int64) {
	for _, f := range files {
		n += f.rows
	}
	return n
}

// match fills in deletesOf, and drops the deletes that name no file.
func (st *state) match(ctx context.Context, account *account) error {
	if err := account.charge(ctx, int64(len(st.data)+len(st.deletes))*sourceBytes); err != nil {
		return err
	}
	st.deletesOf = make([][]int32, len(st.data))
	if len(st.deletes) == 0 {
		st.rows = sumRows(st.data)
		return nil
	}
	compare := func(f, partition *file, path string) int {
		return cmp.Or(cmp.Compare(f.spec, partition.spec), strings.Compare(f.partition, partition.partition), strings.Compare(f.path, path))
	}
	order := make([]int, len(st.data))
	for i := range order {
		order[i] = i
	}
	slices.SortFunc(order, func(a, b int) int { return compare(st.data[a], st.data[b], st.data[b].path) })
	var used []*file
	for _, d := range st.deletes {
		first, last := "", "\xff"
		if paths := d.stat(pathField); paths != nil && paths.bounded {
			first, last = paths.lower, paths.upper
		}
		start := sort.Search(len(order), func(i int) bool { return compare(st.data[order[i]], d, first) >= 0 })
		end := max(start, sort.Search(len(order), func(i int) bool { return compare(st.data[order[i]], d, last) > 0 }))
		if err := account.charge(ctx, int64(end-start)*8); err != nil {
			return err
		}
		applies := false
		for _, place := range order[start:end] {
			if st.data[place].sequence <= d.sequence {
				st.deletesOf[place], applies = append(st.deletesOf[place], int32(len(used))), true
			}
		}
		if applies {
			used = append(used, d)
		}
	}
	if st.deletes = used; len(used) == 0 {
		st.rows = sumRows(st.data)
	}
	return nil
}

// table describes the files to the planner.
func (st *state) table(ctx context.Context, m *metadata, s *schema, account *account) (*catalog.Table, error) {
	data := st.data
	t := &catalog.Table{Rows: st.rows, Definition: m.definition(s), Source: protocol.Source{Format: "parquet"}}
	t.FileBounds = func(file, column int) protocol.Bounds {
		if column >= len(s.columns) { // one that a statement has added, such as the row id
			return protocol.Unbounded
		}
		return s.columns[column].bounds(data[file])
	}
	var err error
	if t.Files, err = m.sourceFiles(ctx, data, account); err != nil {
		return nil, err
	}
	if len(st.deletes) > 0 {
		t.DeletesOf = st.deletesOf
		if t.Deletes, err = m.sourceFiles(ctx, st.deletes, account); err != nil {
			return nil, err
		}
	}
	for i, f := range data {
		if f.path != t.Files[i].Path {
			t.RecordedPaths = st.paths()
			break
		}
	}
	for i := range s.columns {
		c := &s.columns[i]
		described := c.describe(data, st.rows)
		if slices.Equal(t.Definition.Key, []int{i}) {
			described.Distinct = st.rows
		}
		if described.Origin, err = c.origin(ctx, data, &t.Source, account); err != nil {
			return nil, err
		}
		t.Columns = append(t.Columns, described)
	}
	return t, nil
}

func (st *state) paths() []string {
	paths := make([]string, len(st.data))
	for i, f := range st.data {
		paths[i] = f.path
	}
	return paths
}

func (m *metadata) sourceFiles(ctx context.Context, files []*file, account *account) ([]protocol.File, error) {
	source := make([]protocol.File, len(files))
	for i, f := range files {
		if source[i] = (protocol.File{Path: m.actual(f.path), Size: f.size}); m.from != m.to {
			if err := account.charge(ctx, int64(len(source[i].Path))); err != nil {
				return nil, err
			}
		}
	}
	return source, nil
}

// origin is the field, except for a partition column that files may lack, as those of a Hive table do.
// That comes from the partitions if they all give it; otherwise a file that lacks it is an error.
func (c *column) origin(ctx context.Context, data []*file, source *protocol.Source, account *account) (protocol.Origin, error) {
	origin := protocol.Origin{Kind: protocol.ByField, Field: c.field}
	allGive := true
	doubtful := false
	for _, f := range data {
		v, found := c.identity(f)
		allGive, doubtful = allGive && found, doubtful || found && !v.Null && f.stat(c.field.ID) == nil
	}
	if !doubtful || !allGive {
		origin.Field.Stored = origin.Field.Stored || doubtful
		return origin, nil
	}
	if err := account.charge(ctx, int64(len(data))*sourceBytes); err != nil {
		return origin, err
	}
	if source.Constants == nil {
		source.Constants = make([][]types.Value, len(data))
	}
	origin.Kind, origin.Index = protocol.PerFile, len(source.Constants[0])
	for i, f := range data {
		v, _ := c.identity(f)
		source.Constants[i] = append(source.Constants[i], v)
	}
	return origin, nil
}

// describe sums up a column's statistics.
func (c *column) describe(data []*file, rows int64) catalog.Column {
	t := c.sqlType
	d := catalog.Column{Name: c.Name, Type: t, Unreadable: c.unreadable, Min: types.Null, Max: types.Null, Width: t.Width()}
	var bytes, sized int64
	bounded := true
	for _, f := range data {
		if s := f.stat(c.field.ID); s != nil {
			if d.Nulls += max(s.nulls, 0); s.bytes > 0 {
				bytes, sized = bytes+s.bytes, sized+f.rows
			}
		}
		b := c.bounds(f)
		if bounded = bounded && (!b.Values || !b.Min.Null); !bounded || !b.Values {
			continue
		}
		if d.Min.Null || types.Compare(t, b.Min, d.Min) < 0 {
			d.Min = b.Min
		}
		if d.Max.Null || types.Compare(t, b.Max, d.Max) > 0 {
			d.Max = b.Max
		}
	}
	if d.Nulls = min(d.Nulls, rows); !bounded {
		d.Min, d.Max = types.Null, types.Null
	}
	if t.Physical() == types.PhysView && sized > 0 {
		const compression = 3
		d.Width = max(d.Width, int(bytes*compression/sized))
	}
	if span := d.Max.Int() - d.Min.Int() + 1; !d.Min.Null && span > 0 && (t.IsInteger() || t.Kind == types.KindDate || t.Kind == types.KindBool) {
		d.Distinct = min(span, rows)
	}
	return d
}
