package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/types"
)

// ForTable completes a request to load a table with the given columns. Text formats then read its types
// instead of inferring any, and a file whose name tells no format is CSV.
func (r Request) ForTable(columns []types.Column) Request {
	r.Format = cmp.Or(r.Format, formatByName(r.Patterns[0]), "csv")
	if r.Format != "csv" && r.Format != "json" {
		return r
	}
	if r.Format == "csv" {
		columns = slices.Clone(columns)
		for i := range columns {
			if columns[i].Type.IsNested() {
				columns[i].Type = types.Text // the caller casts it
			}
		}
	}
	r.Options = impose(r.Format, r.Options, "columns", columns)
	return r
}

// impose returns the options with one, of the given name, that sets the types of columns.
func impose(formatName string, options []format.Option, name string, columns []types.Column) []format.Option {
	imposed := format.Option{Name: name, Type: types.Text, Position: -1}
	for _, c := range columns {
		imposed.Values = append(imposed.Values, types.TextValue(`"`+strings.ReplaceAll(c.Name, `"`, `""`)+`" `+c.Type.String()))
	}
	options = append(slices.Clip(options), imposed)
	keepKeys := format.Option{Name: "ignore_unknown_keys", Values: []types.Value{types.BoolValue(false)}, Type: types.Bool, Position: -1}
	if formatName == "json" && !slices.ContainsFunc(options, named(keepKeys.Name)) {
		options = append(options, keepKeys) // a key that the columns lack would be lost
	}
	return options
}

func named(name string) func(format.Option) bool {
	return func(o format.Option) bool { return o.Name == name }
}
