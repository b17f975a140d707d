package parquet

import (
	"math"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// maxBoundBytes is how much of a minimum or maximum is kept.
const maxBoundBytes = 48

// chunkBounds returns what the footer proves about a column that is not nested.
func (f *footer) chunkBounds(group int, c *column) protocol.Bounds {
	b := protocol.Unbounded
	if c.isAbsent() {
		b.Values = false
		return b
	}
	k := f.chunk(group, c.leaf)
	b.Nulls, b.Values = c.optional() && k.nulls != 0, !c.optional() || k.nulls != f.rows[group]
	if k.bounded && b.Values {
		both := f.bounds[k.boundsAt:]
		b.Min, b.Max = c.decodeBounds(both[:k.minLen], both[k.minLen:][:k.maxLen])
	}
	return b
}

// A bound is the first bytes of a minimum or maximum.
type bound struct {
	bytes   [maxBoundBytes]byte
	kept    int
	cut, ok bool
}

func (b *bound) read(t *thrift, f field) {
	prefix, length := t.binary(f, maxBoundBytes)
	b.kept, b.cut, b.ok = copy(b.bytes[:], prefix), length > maxBoundBytes, true
}

// roundUp turns a cut string into one above the whole string, and reports whether there is one.
func (b *bound) roundUp() bool {
	for b.kept > 0 && b.bytes[b.kept-1] == 0xff {
		b.kept--
	}
	if b.kept > 0 {
		b.bytes[b.kept-1]++
	}
	return b.kept > 0
}

// trim makes bounds that were cut short sound again, and reports whether it could.
func (c *column) trim(low, high *bound) bool {
	return low.ok && high.ok && (c.conversion == toView || !low.cut && !high.cut) && (!high.cut || high.roundUp())
}

// decodeBounds returns both bounds, or NULLs if they cannot be trusted.
func (c *column) decodeBounds(rawLow, rawHigh []byte) (low, high types.Value) {
	if !c.unordered {
		if low, high = c.decodeBound(rawLow), c.decodeBound(rawHigh); !low.Null && !high.Null && types.Compare(c.typ, low, high) <= 0 {
			return low, high
		}
	}
	return types.Null, types.Null
}

// decodeBound converts a bound as the column's values are, or returns NULL.
func (c *column) decodeBound(raw []byte) types.Value {
	switch {
	case c.conversion == toView:
		return types.TextValue(string(raw))
	case c.conversion == toBool && len(raw) == 1:
		return types.BoolValue(raw[0] != 0)
	case len(raw) == 0 || c.stride != 0 && len(raw) != c.stride:
		return types.Null
	case c.conversion == fromUUID:
		return types.TextValue(string(formatUUIDs(make([]byte, uuidTextBytes), raw).data))
	}
	var slot [1]types.Int128
	value := kernel.Bytes(slot[:])
	if c.convert(value, &run{data: raw, stride: len(raw)}, frame.Range(0, 1)) != nil || c.checkRange(value, 1) != nil {
		return types.Null
	}
	switch bits := slot[0].Lo; c.typ.Physical() {
	case types.PhysInt16:
		return types.IntValue(int64(int16(bits)))
	case types.PhysInt32:
		return types.IntValue(int64(int32(bits)))
	case types.PhysInt64:
		return types.IntValue(int64(bits))
	case types.PhysFloat32:
		return floatBound(float64(math.Float32frombits(uint32(bits))))
	case types.PhysFloat64:
		return floatBound(math.Float64frombits(bits))
	default:
		return types.WideValue(slot[0])
	}
}

func floatBound(v float64) types.Value {
	if math.IsNaN(v) {
		return types.Null
	}
	return types.FloatValue(v)
}
