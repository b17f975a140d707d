package text

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// hexPrefix starts the text form of a bytea.
const hexPrefix = `\x`

// isString reports whether values of t are views, and so of any length.
func isString(t types.Type) bool { return t.Physical() == types.PhysView }

func stringAt(v *frame.Vector, row int) []byte { return frame.Values[frame.View](v)[row].Bytes() }

// appendScalar appends the text form of a fixed-width value that is not NULL: short, printable ASCII without quotes.
// For such types Value allocates nothing.
func appendScalar(dst []byte, v *frame.Vector, row int) []byte {
	return types.AppendValue(dst, v.Type, v.Value(row))
}
