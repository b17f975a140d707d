package copyto

import (
	"bytes"
	"fmt"
	"net/url"
	"sort"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	// maxNameBytes is the longest name that common file systems allow.
	maxNameBytes = 255
	nullValue    = "__HIVE_DEFAULT_PARTITION__"
)

// partitionOf returns the subfolder for a row of a loaded frame, with its final slash.
func partitionOf(op *protocol.Copy, f *frame.Frame, row int) (string, error) {
	path := ""
	for _, column := range op.PartitionBy {
		v, value := f.Columns[column], nullValue
		if v.Valid.Has(row) {
			value = escapeValue(valueText(v, row))
		}
		name := escape(op.Columns[column]) + "=" + value
		if name[0] == '.' { // globs pass over hidden folders
			name = escapeFirst(name)
		}
		if len(name) > maxNameBytes {
			return "", sqlerr.New(sqlerr.LimitExceeded, "column %q: the folder name %.40s... is longer than %d bytes", op.Columns[column], name, maxNameBytes).
				WithHint("partition by something shorter, such as a prefix of the value; a byte other than a letter or a digit takes up to three")
		}
		path += name + "/"
	}
	return path, nil
}

// valueText cuts a string that is too long for a name anyway, which saves a copy of it.
func valueText(v *frame.Vector, row int) string {
	if v.Type.Physical() != types.PhysView {
		return string(types.AppendValue(nil, v.Type, v.Value(row)))
	}
	value := frame.Values[frame.View](v)[row].Bytes()
	return string(types.AppendValue(nil, v.Type, types.TextValue(string(value[:min(len(value), maxNameBytes)]))))
}

// escape leaves only letters, digits and -_.~ as they are.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// escapeValue also sets text apart from the two spellings that readers take for NULL.
func escapeValue(text string) string {
	if text == nullValue || strings.EqualFold(text, "null") {
		return escapeFirst(text)
	}
	return escape(text)
}

func escapeFirst(text string) string { return fmt.Sprintf("%%%02X%s", text[0], text[1:]) }

// partitionRows returns how many rows from start on share its partition. Since they lie together, bisection finds them.
func partitionRows(op *protocol.Copy, f *frame.Frame, start int) int {
	rows := f.Len - start
	for _, column := range op.PartitionBy {
		rows = sort.Search(rows, func(i int) bool { return !same(f.Columns[column], start, start+i) })
	}
	return rows
}

func same(v *frame.Vector, a, b int) bool {
	switch width := v.Type.Width(); {
	case !v.Valid.Has(a) || !v.Valid.Has(b):
		return v.Valid.Has(a) == v.Valid.Has(b)
	case v.Type.Physical() == types.PhysView:
		views := frame.Values[frame.View](v)
		return views[a].Equal(&views[b])
	default:
		return bytes.Equal(v.Data()[a*width:][:width], v.Data()[b*width:][:width])
	}
}
