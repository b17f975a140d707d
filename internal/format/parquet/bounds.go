package parquet

import (
	"math"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// Bounds is what a file's statistics prove about a column in one row group.
type Bounds struct {
	// Min and Max enclose every value but NaN, which a float column may always hold. They need not
	// occur themselves. Both are NULL where they are unknown.
	Min, Max types.Value
	// Nulls and Values are false if there is certainly no NULL, or nothing but NULLs.
	Nulls, Values bool
}

// Bounds returns the bounds of a column in a row group.
func (f *File) Bounds(group, column int) Bounds { return f.chunkBounds(group, f.wanted[column]) }

func (f *footer) chunkBounds(group, column int) Bounds {
	c, k := &f.columns[column], f.chunk(group, column)
	b := Bounds{Min: types.Null, Max: types.Null, Nulls: c.optional && k.nulls != 0, Values: !c.optional || k.nulls != f.rows[group]}
	if c.conversion == allNull {
		b.Nulls, b.Values = true, false
	}
	if !k.bounded || c.unordered || !b.Values {
		return b
	}
	both := f.bounds[k.boundsAt:]
	low, high := c.decodeBound(both[:k.minLen]), c.decodeBound(both[k.minLen:][:k.maxLen])
	if !low.Null && !high.Null && types.Compare(c.typ, low, high) <= 0 {
		b.Min, b.Max = low, high
	}
	return b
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
