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
	imposed := format.Option{Name: "columns", Type: types.Text, Position: -1}
	for _, c := range columns {
		if r.Format == "csv" && c.Type.IsNested() {
			c.Type = types.Text // the caller casts it
		}
		imposed.Values = append(imposed.Values, types.TextValue(`"`+strings.ReplaceAll(c.Name, `"`, `""`)+`" `+c.Type.String()))
	}
	r.Options = append(slices.Clip(r.Options), imposed)
	keepKeys := format.Option{Name: "ignore_unknown_keys", Values: []types.Value{types.BoolValue(false)}, Type: types.Bool, Position: -1}
	if r.Format == "json" && !slices.ContainsFunc(r.Options, func(o format.Option) bool { return o.Name == keepKeys.Name }) {
		r.Options = append(r.Options, keepKeys) // a key that the table lacks would be lost
	}
	return r
}
