package keyset

import (
	"math"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// IsIntegral reports whether a type's values are held as integers of at most 64 bits.
func IsIntegral(t types.Type) bool {
	p := t.Physical()
	return p == types.PhysInt16 || p == types.PhysInt32 || p == types.PhysInt64
}

// Integers returns the values of a loaded integral vector, widened into scratch if need be.
func Integers(v *frame.Vector, scratch []int64) []int64 {
	switch v.Type.Width() {
	case 2:
		return widen(frame.Values[int16](v), scratch)
	case 4:
		return widen(frame.Values[int32](v), scratch)
	default:
		return frame.Values[int64](v)
	}
}

func widen[T int16 | int32](values []T, wide []int64) []int64 {
	wide = wide[:len(values)]
	for i, value := range values {
		wide[i] = int64(value)
	}
	return wide
}

// Range is the least and greatest of some integers.
type Range struct{ Min, Max int64 }

// NoRange is the range of no values.
var NoRange = Range{Min: math.MaxInt64, Max: math.MinInt64}

// RangeOf returns the range of the values that are not NULL.
func RangeOf(values []int64, valid frame.Bitmap) Range {
	low, high := NoRange.Min, NoRange.Max
	for i, value := range values {
		if valid.Has(i) {
			low, high = min(low, value), max(high, value)
		}
	}
	return Range{Min: low, Max: high}
}

// Union returns the range of the values of both.
func (r Range) Union(other Range) Range {
	return Range{Min: min(r.Min, other.Min), Max: max(r.Max, other.Max)}
}

// Width returns how many integers lie in the range, or math.MaxInt64 if there are more.
func (r Range) Width() int64 {
	if r.Min > r.Max {
		return 0
	}
	return int64(min(uint64(r.Max-r.Min), math.MaxInt64-1)) + 1
}
