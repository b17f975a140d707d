package row

import (
	"math"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// MarkDistinct sets distinct[i] to 1 where a's row rows[i] IS DISTINCT FROM b's row i, and leaves the others.
// Both vectors are loaded and have the same type.
func MarkDistinct(a *frame.Vector, rows []int32, b *frame.Vector, distinct []uint8) {
	distinct = distinct[:len(rows)]
	if a.Valid == nil && b.Valid == nil {
		markValues(a, rows, b, 0, distinct)
		return
	}
	var before [64]uint8
	for start := 0; start < len(rows); start += len(before) {
		end := min(len(rows), start+len(before))
		copy(before[:], distinct[start:end])
		markValues(a, rows[start:end], b, start, distinct[start:end])
		for i := start; i < end; i++ {
			if hasA, hasB := a.Valid.Has(int(rows[i])), b.Valid.Has(i); !hasA || !hasB {
				distinct[i] = before[i-start] | uint8(kernel.Bit(hasA != hasB))
			}
		}
	}
}

func markValues(a *frame.Vector, rows []int32, b *frame.Vector, start int, distinct []uint8) {
	switch a.Type.Physical() {
	case types.PhysUint8:
		markUnequal(frame.Values[uint8](a), rows, frame.Values[uint8](b)[start:], distinct)
	case types.PhysInt16:
		markUnequal(frame.Values[int16](a), rows, frame.Values[int16](b)[start:], distinct)
	case types.PhysInt32:
		markUnequal(frame.Values[int32](a), rows, frame.Values[int32](b)[start:], distinct)
	case types.PhysInt64:
		markUnequal(frame.Values[int64](a), rows, frame.Values[int64](b)[start:], distinct)
	case types.PhysInt128:
		markUnequal(frame.Values[types.Int128](a), rows, frame.Values[types.Int128](b)[start:], distinct)
	case types.PhysFloat32:
		markFloats(frame.Values[float32](a), rows, frame.Values[float32](b)[start:], distinct)
	case types.PhysFloat64:
		markFloats(frame.Values[float64](a), rows, frame.Values[float64](b)[start:], distinct)
	case types.PhysView:
		left, right := frame.Values[frame.View](a), frame.Values[frame.View](b)[start:]
		for i, r := range rows {
			if !left[r].Equal(&right[i]) {
				distinct[i] = 1
			}
		}
	case types.PhysSpan:
		left, right := frame.Values[types.Span](a), frame.Values[types.Span](b)[start:]
		for i, r := range rows {
			distinct[i] |= uint8(kernel.Bit(left[r].Length() != right[i].Length()))
		}
	}
}

func markUnequal[T uint8 | int16 | int32 | int64 | types.Int128](a []T, rows []int32, b []T, distinct []uint8) {
	b, distinct = b[:len(rows)], distinct[:len(rows)]
	for i, r := range rows {
		distinct[i] |= uint8(kernel.Bit(*kernel.At(a, r) != b[i]))
	}
}

func markFloats[T float32 | float64](a []T, rows []int32, b []T, distinct []uint8) {
	for i, r := range rows {
		if x, y := float64(a[r]), float64(b[i]); x != y && (!math.IsNaN(x) || !math.IsNaN(y)) {
			distinct[i] = 1
		}
	}
}
