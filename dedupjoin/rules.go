package dedupjoin

import (
	"bytes"
	"cmp"
	"strings"
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxShownBytes bounds a key's value in an error.
const maxShownBytes = 200

// rules say which incoming rows share a key, and which of those stays. They do not change.
type rules struct {
	op          *protocol.DedupJoin
	layout      *row.Layout
	keys, order []term
}

type term struct {
	protocol.SortKey
	field    row.Field
	physical types.Physical
}

func newRules(op *protocol.DedupJoin, layout *row.Layout) *rules {
	r := &rules{op: op, layout: layout}
	termOf := func(key protocol.SortKey) term {
		return term{SortKey: key, field: layout.Field(key.Column), physical: layout.Types[key.Column].Physical()}
	}
	for _, column := range op.BuildKeys {
		r.keys = append(r.keys, termOf(protocol.SortKey{Column: column}))
	}
	for _, key := range op.Order {
		r.order = append(r.order, termOf(key))
	}
	return r
}

// compare orders two encoded rows as ORDER BY would.
func compare(terms []term, a, b row.Ref) int {
	for i := range terms {
		t := &terms[i]
		aNull, bNull := t.field.IsNull(a), t.field.IsNull(b)
		switch {
		case aNull && bNull:
		case aNull || bNull:
			return 1 - 2*kernel.Bit(aNull == t.NullsFirst)
		default:
			if order := t.compareValues(a, b); order != 0 {
				return order * (1 - 2*kernel.Bit(t.Descending))
			}
		}
	}
	return 0
}

func (t *term) compareValues(a, b row.Ref) int {
	x, y := t.field.Fixed(a), t.field.Fixed(b)
	switch t.physical {
	case types.PhysUint8:
		return compareAt[uint8](x, y)
	case types.PhysInt16:
		return compareAt[int16](x, y)
	case types.PhysInt32:
		return compareAt[int32](x, y)
	case types.PhysInt64:
		return compareAt[int64](x, y)
	case types.PhysFloat32:
		return types.CompareFloats(float64(*(*float32)(x)), float64(*(*float32)(y)))
	case types.PhysFloat64:
		return types.CompareFloats(*(*float64)(x), *(*float64)(y))
	case types.PhysInt128:
		return (*types.Int128)(x).Cmp(*(*types.Int128)(y))
	case types.PhysSpan:
		return (*types.Span)(x).Length().Cmp((*types.Span)(y).Length())
	default:
		return bytes.Compare(t.field.Bytes(a), t.field.Bytes(b))
	}
}

func compareAt[T cmp.Ordered](x, y unsafe.Pointer) int { return cmp.Compare(*(*T)(x), *(*T)(y)) }

// repeated is the error for a key that comes twice, where that is refused.
func (r *rules) repeated(incoming row.Ref) error {
	for i, name := range r.op.KeyNames {
		if r.keys[i].field.IsNull(incoming) {
			return sqlerr.NullValue(r.op.Table, name)
		}
	}
	if named := len(r.op.KeyNames); r.op.Repeats == protocol.RefuseDuplicate || named < len(r.keys) && r.keys[named].field.IsNull(incoming) {
		return sqlerr.New(sqlerr.DuplicateKey, "duplicate key %s in table %q: the statement gives it to more than one row", r.describe(incoming), r.op.Table)
	}
	which := "a row"
	if len(r.op.KeyNames) > 0 {
		which = "the row with the key " + r.describe(incoming)
	}
	return sqlerr.New(sqlerr.Cardinality, "the statement would change %s of table %q a second time", which, r.op.Table).
		WithHint("leave one source row for each row of the table, or use REPLACE INTO, where the last wins")
}

// conflict is the error for an incoming key that is stored already.
func (r *rules) conflict(incoming row.Ref) error {
	return sqlerr.New(sqlerr.DuplicateKey, "duplicate key %s in table %q: it already exists", r.describe(incoming), r.op.Table).
		WithHint("REPLACE INTO and INSERT ... ON CONFLICT take keys that are stored")
}

// describe writes a row's key as PostgreSQL does: (a, b)=(1, x).
func (r *rules) describe(incoming row.Ref) string {
	var values []string
	for _, key := range r.op.BuildKeys[:len(r.op.KeyNames)] {
		v := frame.NewVector(frame.NewBundle(nil, 1), r.layout.Types[key])
		r.layout.Decode(v, key, []row.Ref{incoming}, 0)
		text := nested.Text(v.Type, v.Value(0))
		if len(text) > maxShownBytes {
			text = strings.ToValidUTF8(text[:maxShownBytes], "") + "..."
		}
		values = append(values, text)
	}
	return "(" + strings.Join(r.op.KeyNames, ", ") + ")=(" + strings.Join(values, ", ") + ")"
}
