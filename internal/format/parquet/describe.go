package parquet

import (
	"cmp"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A description is what some files have in common, with the statistics of all of them.
type description struct {
	schema     format.Merger
	bareAsText bool
	columns    []summary
	rows       int64
}

func newDescription(unionByName bool) *description {
	d := &description{schema: format.Merger{ByName: unionByName}}
	if !unionByName {
		d.schema.Meet = func(a, b types.Type) (types.Type, bool) {
			common, ok := types.Common(a, b)
			return common, ok && agree(a, b)
		}
	}
	return d
}

// agree reports whether two types differ only where one is Parquet's null type, as a file of empty lists has it.
func agree(a, b types.Type) bool {
	if !a.IsNested() || a.Kind != b.Kind {
		return a == b || a == types.Unknown || b == types.Unknown
	}
	ours, theirs := a.Children(), b.Children()
	if len(ours) != len(theirs) {
		return false
	}
	for i, place := range types.MatchChildren(ours, theirs) {
		if place < 0 || ours[i].Name != theirs[place].Name || !agree(ours[i].Type, theirs[place].Type) {
			return false
		}
	}
	return true
}

func (d *description) add(f *File) error {
	columns, unreadable := make([]types.Column, len(f.fields)), make([]string, len(f.fields))
	for i := range f.fields {
		columns[i].Name = f.fields[i].name
		if columns[i].Type, unreadable[i] = f.typeOf(&f.fields[i], d.bareAsText); unreadable[i] != "" {
			columns[i].Type = types.Unknown
		}
	}
	places, err := d.schema.Add(f.entry.key.Path, columns)
	if err != nil {
		return err
	}
	for len(d.columns) < len(d.schema.Columns()) {
		d.columns = append(d.columns, summary{low: types.Null, high: types.Null})
	}
	for i, place := range places {
		switch s, n := &d.columns[place], &f.fields[i]; {
		case unreadable[i] != "" || s.unreadable != "":
			s.unreadable, s.unbounded = cmp.Or(s.unreadable, unreadable[i]), true
		case n.isLeaf():
			s.add(f, &f.columns[n.leaf])
		default:
			s.addNested(f, f.columns[n.leaf:][:leafCount(columns[i].Type)])
		}
	}
	d.rows += sum(f.rows)
	return nil
}

func (d *description) table(source protocol.Source) *catalog.Table {
	t := &catalog.Table{Source: source, Rows: d.rows, Columns: make([]catalog.Column, len(d.columns))}
	for i, merged := range d.schema.Columns() {
		s := &d.columns[i]
		typ := settled(merged.Type)
		if s.unreadable != "" {
			typ = types.Bytes
		}
		if s.unbounded || s.typ != typ && !typ.IsInteger() && s.conversion != toView {
			s.low, s.high = types.Null, types.Null
		}
		s.typ = typ
		t.Columns[i] = catalog.Column{
			Name: merged.Name, Type: typ, Unreadable: s.unreadable, Min: s.low, Max: s.high,
			Nulls: d.rows - s.values, Distinct: s.distinct(), Width: s.width(),
		}
	}
	return t
}

// settled makes text of whatever no file has given a type.
func settled(t types.Type) types.Type {
	if t == types.Unknown {
		return types.Text
	}
	if !t.IsNested() {
		return t
	}
	children := t.Children()
	for i := range children {
		children[i].Type = settled(children[i].Type)
	}
	return t.WithChildren(children)
}
