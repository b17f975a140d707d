package frame

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// importDense makes v n rows of src from start on, with no call for each value, which costs several times what copying it does.
// It takes the commonest arrays without NULLs, and reports false for the others and for any value that is out of range.
func importDense(v *Vector, src arrow.Array, start, n int) bool {
	if src.NullN() != 0 {
		return false
	}
	switch src := src.(type) {
	case *array.Int32:
		copy(Write[int32](v, n), src.Values()[start:])
	case *array.Int64:
		copy(Write[int64](v, n), src.Values()[start:])
	case *array.Float64:
		copy(Write[float64](v, n), src.Values()[start:])
	case *array.Date32:
		return copyWithin(Write[arrow.Date32](v, n), src.Values()[start:], types.MinDate, types.MaxDate)
	case *array.Timestamp:
		return src.DataType().(*arrow.TimestampType).Unit == arrow.Microsecond &&
			copyWithin(Write[arrow.Timestamp](v, n), src.Values()[start:], types.MinTimestamp, types.MaxTimestamp)
	case *array.Decimal128:
		return v.Type.Physical() == types.PhysInt64 && src.DataType().(*arrow.Decimal128Type).Scale >= 0 &&
			narrowDecimals(Write[int64](v, n), kernel.As[types.Int128](kernel.Bytes(src.Values()))[start:], v.Type)
	case *array.String:
		offsets, text := src.ValueOffsets(), src.ValueBytes()
		if len(text) > MaxValueBytes {
			return false
		}
		first, out := offsets[0], Write[View](v, n)
		offsets = offsets[start:][:n+1]
		for i := range out {
			out[i] = MakeView(text[offsets[i]-first : offsets[i+1]-first])
		}
	default:
		return false
	}
	return true
}

func copyWithin[T ~int32 | ~int64](out, in []T, least, most T) bool {
	for i, value := range in[:len(out)] {
		if out[i] = value; value < least || value > most {
			return false
		}
	}
	return true
}

func narrowDecimals(out []int64, in []types.Int128, t types.Type) bool {
	limit := int64(1)
	for range t.Precision {
		limit *= 10
	}
	for i, wide := range in[:len(out)] {
		if out[i] = int64(wide.Lo); wide.Hi != out[i]>>63 || out[i] >= limit || out[i] <= -limit {
			return false
		}
	}
	return true
}
