package row_test

import (
	"math"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
)

func TestKeysHashAlikeExactlyWhenTheyAreNotDistinct(t *testing.T) {
	month, days := types.SpanValue(types.Span{Months: 1}), types.SpanValue(types.Span{Days: 30})
	long := "a string too long to be held in its view"
	// Each list is pairs of values that are the same key. Values of different pairs are not.
	for typ, values := range map[types.Type][]types.Value{
		types.Float64: {
			types.FloatValue(0), types.FloatValue(math.Copysign(0, -1)), types.FloatValue(math.NaN()), types.FloatValue(-math.NaN()),
			types.FloatValue(1), types.FloatValue(1),
		},
		types.Interval:       {month, days, types.SpanValue(types.Span{Days: 1}), types.SpanValue(types.Span{Micros: types.MicrosPerDay})},
		types.Text:           {{}, {}, types.TextValue(long), types.TextValue(string([]byte(long))), types.TextValue(long + "!"), types.TextValue(long + "!")},
		types.Decimal(38, 0): {types.IntValue(1), types.IntValue(1), types.WideValue(types.Int128{Lo: 1, Hi: 1}), types.WideValue(types.Int128{Lo: 1, Hi: 1})},
	} {
		values = append(values, types.Null, types.Value{Null: true, Bits: types.Int128From(7)})
		v, hashes := frame.NewVector(frame.NewBundle(nil, 64), typ), make([]uint64, len(values))
		frame.Write[byte](v, len(values))
		for i, value := range values {
			v.SetValue(i, value)
		}
		row.Hash([]*frame.Vector{v}, hashes)
		for i := range values {
			rows, distinct := make([]int32, len(values)), make([]uint8, len(values))
			for j := range rows {
				rows[j] = int32(i)
			}
			row.MarkDistinct(v, rows, v, distinct)
			for j := range values {
				if same := i/2 == j/2; same != (distinct[j] == 0) || same && hashes[i] != hashes[j] {
					t.Errorf("%s: values %d and %d: distinct %d, hashes %x and %x", typ, i, j, distinct[j], hashes[i], hashes[j])
				}
			}
		}
	}
}

func TestConsecutiveKeysSpreadEvenlyAtEveryLevel(t *testing.T) {
	v, hashes := frame.NewVector(frame.NewBundle(nil, frame.MaxRows), types.Int64), make([]uint64, frame.MaxRows)
	for _, stride := range []int64{1, 1000, 1 << 32} {
		for i := range frame.Write[int64](v, frame.MaxRows) {
			frame.Values[int64](v)[i] = int64(i) * stride
		}
		row.Hash([]*frame.Vector{v}, hashes)
		for p, ok := (row.Partitioning{Bits: 2}), true; ok; p, ok = p.Split(2) {
			var counts [4]int
			for _, h := range hashes {
				counts[p.Of(h)]++
			}
			for _, count := range counts {
				if count < frame.MaxRows/8 {
					t.Errorf("stride %d, %+v: %v", stride, p, counts)
				}
			}
		}
	}
}
