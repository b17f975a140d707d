package source

import (
	"context"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// loadedPartitions keeps the keys that are columns of the table to be loaded, and returns those columns too.
func loadedPartitions(keys []partitionKey, into []types.Column) (kept []partitionKey, columns []types.Column) {
	for _, key := range keys {
		if i := slices.IndexFunc(into, key.names); i >= 0 {
			kept, columns = append(kept, key), append(columns, into[i])
		}
	}
	return kept, columns
}

func (k partitionKey) names(c types.Column) bool { return strings.EqualFold(c.Name, k.name) }

// loadOptions adds the options that make a text format read a table's types instead of inferring any.
func (f *Formats) loadOptions(ctx context.Context, source protocol.Source, given []format.Option, into []types.Column, keys []partitionKey) []format.Option {
	switch source.Format {
	case "json":
		return impose(source.Format, given, "columns", into)
	case "csv":
		into = slices.Clone(into)
		if len(keys) > 0 && f.countFields(ctx, source, given) != len(into) {
			into = slices.DeleteFunc(into, func(c types.Column) bool {
				return slices.ContainsFunc(keys, func(key partitionKey) bool { return key.names(c) })
			})
		}
		for i, c := range into {
			if c.Type.IsNested() {
				into[i].Type = types.Text // the caller casts it
			}
		}
		return impose(source.Format, given, "columns", into)
	}
	return given
}

// countFields returns the width of the first CSV file, or 0. Whatever is wrong with it is reported when it is described.
func (f *Formats) countFields(ctx context.Context, source protocol.Source, given []format.Option) int {
	source.Files = source.Files[:1]
	table, err := f.describe(ctx, source, withDefault(given, "all_varchar", true), false)
	if err != nil {
		return 0
	}
	return len(table.Columns)
}

// impose returns the options with one, of the given name, that sets the types of columns.
func impose(formatName string, options []format.Option, name string, columns []types.Column) []format.Option {
	imposed := format.Option{Name: name, Type: types.Text, Position: -1}
	for _, c := range columns {
		imposed.Values = append(imposed.Values, types.TextValue(`"`+strings.ReplaceAll(c.Name, `"`, `""`)+`" `+c.Type.String()))
	}
	options = append(slices.Clip(options), imposed)
	if formatName == "json" {
		return withDefault(options, "ignore_unknown_keys", false) // a key that the columns lack would be lost
	}
	return options
}

func withDefault(options []format.Option, name string, value bool) []format.Option {
	if slices.ContainsFunc(options, named(name)) {
		return options
	}
	return append(slices.Clip(options), format.Option{Name: name, Values: []types.Value{types.BoolValue(value)}, Type: types.Bool, Position: -1})
}

func named(name string) func(format.Option) bool {
	return func(o format.Option) bool { return o.Name == name }
}
