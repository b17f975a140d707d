package source

import (
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// Remember returns a table's columns as the Like of a request for the files that follow its own.
// A column whose type the files leave open has the type unknown.
func Remember(table *catalog.Table) []types.Column {
	columns := make([]types.Column, len(table.Columns))
	for i, c := range table.Columns {
		if columns[i] = (types.Column{Name: c.Name, Type: c.Type}); c.Untyped || c.Unreadable != "" {
			columns[i].Type = types.Unknown
		}
	}
	return columns
}

// placeOf finds a column by its name, or else by one that differs in case. It returns -1 if there is none.
func placeOf[C any](columns []C, nameOf func(C) string, name string) int {
	if place := slices.IndexFunc(columns, func(c C) bool { return nameOf(c) == name }); place >= 0 {
		return place
	}
	return slices.IndexFunc(columns, func(c C) bool { return strings.EqualFold(nameOf(c), name) })
}

func earlierType(like []types.Column, name string) types.Type {
	if place := placeOf(like, func(c types.Column) string { return c.Name }, name); place >= 0 {
		return like[place].Type
	}
	return types.Unknown
}

// keepPartitionTypes stops month=10 from being a number where month=09 was text.
func keepPartitionTypes(keys []partitionKey, like []types.Column) {
	for i, key := range keys {
		if t := earlierType(like, key.name); key.declared == nil && t != types.Unknown && !t.IsNested() && key.parse(t, nil) != nil {
			keys[i].declared = &t
		}
	}
}

// keepTypes describes text files again, with the types of earlier ones, if theirs were inferred to be others.
func (f *Formats) keepTypes(ctx context.Context, table *catalog.Table, source protocol.Source, options []format.Option,
	like []types.Column, partitions []partitionKey,
) (*catalog.Table, error) {
	option := map[string]string{"csv": "types", "json": "columns"}[source.Format]
	if option == "" || like == nil || slices.ContainsFunc(options, named("columns")) || source.Format == "json" && !table.JSON.Records {
		return table, nil
	}
	inferred := Remember(table)
	kept, differs := slices.Clone(inferred), false
	for i, c := range inferred {
		kept[i].Type = keptType(earlierType(like, c.Name), c.Type)
		differs = differs || kept[i].Type != c.Type
		kept[i].Type = kept[i].Type.Settled()
	}
	if !differs {
		return table, nil
	}
	options = slices.DeleteFunc(slices.Clone(options), named(option)) // what it says is in kept
	table, err := f.describe(ctx, source, impose(source.Format, options, option, kept), len(partitions) > 0)
	if err != nil {
		return nil, err
	}
	for i, c := range table.Columns {
		table.Columns[i].Untyped = earlierType(inferred, c.Name) == types.Unknown && earlierType(like, c.Name) == types.Unknown
	}
	return table, nil
}

// keptType is the earlier type, widened as far as the inferred one asks. A value that does not fit it is then the reader's error.
func keptType(earlier, inferred types.Type) types.Type {
	switch {
	case earlier == types.Text && inferred.IsNested(): // a field that had only been null
		return inferred
	case earlier.IsNested() && earlier.Kind == inferred.Kind:
		children, others := earlier.Children(), inferred.Children()
		for i, place := range types.MatchChildren(others, children) {
			if place < 0 {
				children = append(children, others[i])
			} else {
				children[place].Type = keptType(children[place].Type, others[i].Type)
			}
		}
		return earlier.WithChildren(children)
	}
	if common, ok := types.Common(earlier, inferred); ok {
		return common
	}
	return earlier
}

// keepOrder puts the earlier columns first, in their order, so that none is taken for another by its position.
func keepOrder(table *catalog.Table, like []types.Column) error {
	if like == nil {
		return nil
	}
	rest := table.Columns
	var ordered []catalog.Column
	var absent []string
	for _, earlier := range like {
		place := placeOf(rest, func(c catalog.Column) string { return c.Name }, earlier.Name)
		if place >= 0 {
			ordered, rest = append(ordered, rest[place]), slices.Delete(rest, place, place+1)
			continue
		}
		nulls := perFile(table, earlier.Name, earlier.Type.Settled(), slices.Repeat([]types.Value{types.Null}, len(table.Files)))
		nulls.Untyped = earlier.Type == types.Unknown
		ordered, absent = append(ordered, nulls), append(absent, earlier.Name)
	}
	if mayLack := table.UnionByName || table.Format == "json" && len(absent) < len(like); len(absent) > 0 && !mayLack {
		return sqlerr.New(sqlerr.UndefinedColumn, "%s lacks the column %q, which earlier files had", table.Files[0].Path, absent[0]).
			WithHint("pass the option union_by_name=true to read it as NULL")
	}
	table.Columns = slices.Concat(ordered, rest)
	return nil
}
