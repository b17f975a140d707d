package source

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Request is what a statement says about files that it reads.
type Request struct {
	// Format is empty if the files are to tell.
	Format string
	// Patterns are paths of files or folders, or globs. There is at least one.
	Patterns []string
	// Files, if set, take the place of Patterns.
	Files   []protocol.File
	Options []format.Option
	// Like, if set, has the columns of files that came before these. The table begins with them. See Remember.
	Like []types.Column
	// Into has the columns of a table that the files are to load. Text formats then read those types, other
	// partition folders are ignored, and files that tell no format are CSV.
	Into []types.Column
	// Reserve, if set, is asked for the bytes that the list of files takes, in the table and in a plan that scans it.
	Reserve func(bytes int64) error
}

// What a list of files takes: for each file beside its path, and for each of its constants.
const bytesPerFile, bytesPerConstant = 320, 112

func (r Request) reserve(bytes int) error {
	if r.Reserve == nil {
		return nil
	}
	return r.Reserve(int64(bytes))
}

// Describe returns the table that the requested files make. ctx must last for as long as the table is being planned.
func (f *Formats) Describe(ctx context.Context, request Request) (*catalog.Table, error) {
	o, err := parseOptions(request)
	if err != nil {
		return nil, err
	}
	source := protocol.Source{Format: request.Format}
	if source.Files, err = f.find(ctx, request); err != nil {
		return nil, err
	}
	if source.Format == "" {
		if source.Format, err = f.detect(ctx, source.Files, request.Into != nil); err != nil {
			return nil, err
		}
	}
	partitions, err := findPartitions(source.Files, o, request)
	if err != nil {
		return nil, err
	}
	if request.Into != nil {
		var typed []types.Column
		partitions, typed = loadedPartitions(partitions, request.Into)
		o.hiveTypes = append(typed, o.hiveTypes...)
		o.forFormat = f.loadOptions(ctx, source, o.forFormat, request.Into, partitions)
	}
	if err := declareTypes(partitions, o.hiveTypes, source.Files); err != nil {
		return nil, err
	}
	keepPartitionTypes(partitions, request.Like)
	// Which files arrive together is chance, and JSON may gain or lack keys from one batch to the next.
	source.UnionByName = o.unionByName || request.Files != nil && source.Format == "json"
	table, err := f.describe(ctx, source, o.forFormat, len(partitions) > 0)
	if err == nil {
		table, err = f.keepTypes(ctx, table, source, o.forFormat, request.Like, partitions)
	}
	if err != nil {
		return nil, err
	}
	table.UnionByName = o.unionByName
	if err := addColumns(table, o, request); err != nil {
		return nil, err
	}
	for _, p := range partitions {
		p.addTo(table, o.hiveTypesAutocast)
	}
	return table, keepOrder(table, request.Like)
}

// describe asks the format, and returns a table that the caller may change. Of Parquet files in partition folders
// it opens only the first, if that can speak for the rest. They are checked once it is known which of them are read.
func (f *Formats) describe(ctx context.Context, source protocol.Source, options []format.Option, partitioned bool) (*catalog.Table, error) {
	files, err := f.Named(source.Format)
	if err != nil {
		return nil, err
	}
	describe := func(some []protocol.File) (*catalog.Table, error) {
		source := source
		source.Files = some
		shared, err := files.Describe(ctx, source, options)
		if err != nil {
			return nil, err
		}
		table := *shared
		table.Columns = slices.Clone(table.Columns)
		return &table, nil
	}
	all := source.Files
	if !partitioned || source.Format != "parquet" || source.UnionByName {
		return describe(all)
	}
	table, err := describe(all[:1])
	if err != nil {
		return nil, err
	}
	// A column of only NULLs may lack the type that the other files give it.
	if slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.Nulls >= table.Rows || c.Type.IsNested() }) {
		return describe(all)
	}
	extrapolate(table, all)
	table.Check = func(kept []int) error {
		some := all[:1:1]
		for _, file := range kept {
			some = append(some, all[file])
		}
		_, err := describe(some)
		return err
	}
	return table, nil
}

// extrapolate makes the table of one file that of all.
func extrapolate(table *catalog.Table, all []protocol.File) {
	var bytes float64
	for _, file := range all {
		bytes += float64(file.Size)
	}
	factor := bytes / float64(max(1, all[0].Size))
	scaled := func(n int64) int64 { return int64(min(float64(n)*factor, 1<<62)) }
	for i := range table.Columns {
		c := &table.Columns[i]
		if c.Min, c.Max, c.Nulls = types.Null, types.Null, scaled(c.Nulls); c.Distinct > table.Rows/2 {
			c.Distinct = scaled(c.Distinct)
		}
	}
	table.Files, table.Rows, table.FileBounds = all, scaled(table.Rows), nil
}

// addColumns adds the columns that options ask for.
func addColumns(table *catalog.Table, o options, request Request) error {
	taken := func(name string) bool {
		return slices.ContainsFunc(table.Columns, func(c catalog.Column) bool { return c.Name == name })
	}
	if o.fileRowNumber {
		if taken(rowNumberColumn) {
			return sqlerr.New(sqlerr.DuplicateColumn, "%s has a column %q already", table.Files[0].Path, rowNumberColumn).
				WithHint("leave out the option %s", rowNumberColumn)
		}
		table.Columns = append(table.Columns, catalog.Column{
			Name: rowNumberColumn, Type: types.Int64, Origin: protocol.Origin{Kind: protocol.Position},
			Min: types.Null, Max: types.Null, Width: types.Int64.Width(),
		})
	}
	if o.filename == "" {
		return nil
	}
	if taken(o.filename) {
		return sqlerr.New(sqlerr.DuplicateColumn, "%s has a column %q already", table.Files[0].Path, o.filename).
			WithHint("give the added column another name, as in filename => 'source_file'")
	}
	if err := request.reserve(len(table.Files) * bytesPerConstant); err != nil {
		return err
	}
	paths := make([]types.Value, len(table.Files))
	for i, file := range table.Files {
		paths[i] = types.TextValue(file.Path)
	}
	table.Columns = append(table.Columns, perFile(table, o.filename, types.Text, paths))
	return nil
}

// perFile adds a value to the constants of each of the table's files, and returns the column that they make.
func perFile(table *catalog.Table, name string, t types.Type, values []types.Value) catalog.Column {
	if table.Constants == nil {
		table.Constants = make([][]types.Value, len(values))
	}
	c := catalog.Column{
		Name: name, Type: t, Origin: protocol.Origin{Kind: protocol.PerFile, Index: len(table.Constants[0])},
		Min: types.Null, Max: types.Null, Width: max(t.Width(), len(values[0].Text)),
	}
	distinct := map[types.Value]bool{}
	for i, value := range values {
		table.Constants[i] = append(table.Constants[i], value)
		if value.Null {
			c.Nulls += table.Rows / int64(len(values))
			continue
		}
		distinct[value] = true
		if c.Min.Null || types.Compare(t, value, c.Min) < 0 {
			c.Min = value
		}
		if c.Max.Null || types.Compare(t, value, c.Max) > 0 {
			c.Max = value
		}
	}
	c.Distinct = int64(len(distinct))
	return c
}
