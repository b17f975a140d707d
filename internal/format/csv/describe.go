package csv

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"unsafe"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A description is the work of one Describe.
type description struct {
	sampler
	groups []*group
	// byLayout finds a group by a hash of its layout. spelled has the first spelling of each name, by its lower case.
	byLayout map[xxh3.Uint128]int32
	spelled  map[string]string
}

// Describe implements format.Format.
func (f *files) Describe(ctx context.Context, source protocol.Source, options []format.Option) (*catalog.Table, error) {
	given, err := parseSettings(options)
	if err != nil {
		return nil, err
	}
	s, closeScanner := f.newScanner("CSV sample", &given.CSV)
	defer closeScanner()
	d := &description{byLayout: map[xxh3.Uint128]int32{}, spelled: map[string]string{}}
	d.scanner, d.settings, d.inference.settings, d.files = s, given, given, len(source.Files)
	found := given.CSV
	found.Files, source.CSV = make([]protocol.CSVFile, len(source.Files)), &found
	table := &catalog.Table{Source: source}
	for i, file := range format.Ahead(ctx, f.fs, source.Files, format.AtStart) {
		rows, err := d.add(ctx, file, &found.Files[i])
		if err != nil {
			return nil, err
		}
		table.Rows += rows
	}
	if table.Columns, err = d.merge(&source, table.Rows); err != nil {
		return nil, err
	}
	for _, g := range d.groups {
		found.Layouts = append(found.Layouts, g.layout)
	}
	return table, nil
}

// add sniffs and samples a file, and returns an estimate of its rows.
func (d *description) add(ctx context.Context, file protocol.File, found *protocol.CSVFile) (int64, error) {
	layout, err := d.findLayout(ctx, file, found)
	if err != nil || layout.Columns == nil {
		return 0, err
	}
	d.spellAlike(layout.Columns)
	hash := xxh3.New()
	_, _ = fmt.Fprint(hash, layout.CSVDialect, layout.Width) // a hash takes anything
	cost := int64(unsafe.Sizeof(group{}))
	for _, c := range layout.Columns {
		_, _ = hash.WriteString(c.Name + "\x00")
		cost += int64(unsafe.Sizeof(c)+unsafe.Sizeof(evidence{})) + 2*int64(len(c.Name))
	}
	var known bool
	if found.Layout, known = d.byLayout[hash.Sum128()]; !known {
		if err := d.memory.Grow(cost); err != nil {
			return 0, err
		}
		g := &group{path: file.Path, layout: layout}
		for _, c := range layout.Columns {
			g.evidence = append(g.evidence, d.inference.newEvidence(c.Type))
		}
		found.Layout = int32(len(d.groups))
		d.groups, d.byLayout[hash.Sum128()] = append(d.groups, g), found.Layout
	}
	return d.sample(ctx, d.groups[found.Layout], file.Size)
}

// spellAlike gives names the case that they have in earlier files.
func (d *description) spellAlike(columns []protocol.CSVColumn) {
	uses := make(map[string]int, len(columns))
	for _, c := range columns {
		uses[strings.ToLower(c.Name)]++
	}
	for i, c := range columns {
		if lower := strings.ToLower(c.Name); uses[lower] == 1 {
			if d.spelled[lower] == "" {
				d.spelled[lower] = c.Name
			}
			columns[i].Name = d.spelled[lower]
		}
	}
}

// meet is the type that holds the values of two inferred ones. Any value can be text.
func meet(a, b types.Type) (types.Type, bool) {
	if common, ok := types.Common(a, b); ok && (a.IsNumeric() && b.IsNumeric() || a.IsMoment() && b.IsMoment() && (a == types.Date || b == types.Date)) {
		return common, true
	}
	return types.Text, true
}

// merge decides each group's types, and then gives all groups those of the table.
func (d *description) merge(source *protocol.Source, rows int64) ([]catalog.Column, error) {
	if len(d.groups) == 0 {
		return d.withoutRows(source)
	}
	merger := format.Merger{ByName: source.UnionByName, Meet: meet}
	places := make([][]int, len(d.groups))
	for i, g := range d.groups {
		columns, err := d.decide(g)
		if err == nil {
			places[i], err = merger.Add(g.path, columns)
		}
		if err != nil {
			return nil, err
		}
	}
	table, names := make([]catalog.Column, len(merger.Columns())), make([]string, len(merger.Columns()))
	for i, c := range merger.Columns() {
		if table[i], names[i] = (catalog.Column{Name: c.Name, Type: c.Type, Min: types.Null, Max: types.Null}), c.Name; c.Type == types.Unknown {
			table[i].Type, table[i].Untyped = types.Text, true
		}
	}
	for i, g := range d.groups {
		for field, place := range places[i] {
			e, c := &g.evidence[field], &table[place]
			g.layout.Columns[field].Type = c.Type
			c.Width = max(c.Width, int(e.bytes/max(1, e.values)))
			c.Nulls = max(c.Nulls, int64(float64(rows)*float64(e.nulls)/float64(1+e.nulls+e.values)))
		}
	}
	if d.complete {
		given := placesOf(d.names)
		slices.SortFunc(table, func(a, b catalog.Column) int { return given.find(a.Name) - given.find(b.Name) })
	}
	return table, d.checkTyped(source.Files[0].Path, names)
}

func (d *description) decide(g *group) ([]types.Column, error) {
	for i := range g.evidence {
		g.evidence[i].settle(g.layout.Columns[i].Type != types.Unknown)
	}
	v := verdict{settings: d.settings, delimiter: g.layout.Delimiter, custom: custom(g.evidence)}
	columns := make([]types.Column, len(g.evidence))
	for i := range columns {
		v.evidence, v.column = &g.evidence[i], &g.layout.Columns[i]
		if err := v.decide(); err != nil {
			return nil, err
		}
		columns[i] = v.column.Column
	}
	return columns, nil
}

// checkTyped refuses a type that was given for a column that no file has.
func (d *description) checkTyped(path string, names []string) error {
	present := placesOf(names)
	for _, given := range d.typed {
		if given.Name == "" || d.complete || present.find(given.Name) >= 0 {
			continue
		}
		err := sqlerr.New(sqlerr.UndefinedColumn, "option types names a column %q, which is not there", given.Name)
		if near, ok := sqlerr.Nearest(given.Name, names); ok {
			return place(path, 0, err.WithHint("did you mean %q?", near))
		}
		return place(path, 0, err.WithHint("the columns are %s", excerpt([]byte(strings.Join(names, ", ")))))
	}
	return nil
}

// withoutRows returns the columns that were given for files that are all empty.
func (d *description) withoutRows(source *protocol.Source) (table []catalog.Column, err error) {
	if !d.complete {
		return nil, place(source.Files[0].Path, 0, sqlerr.New(sqlerr.BadData, "the file is empty, so its columns are unknown").
			WithHint("check the export that made it, or pass columns => 'name type, ...'"))
	}
	for _, c := range d.typed {
		table = append(table, catalog.Column{Name: c.Name, Type: c.Type, Min: types.Null, Max: types.Null})
	}
	return table, nil
}
