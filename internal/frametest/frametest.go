// Package frametest makes frames from values and back, and draws values for property tests.
package frametest

import (
	"math"
	"slices"
	"strings"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// Types has a type of every kind, and decimals of every size.
var Types = []types.Type{
	types.Bool, types.Int16, types.Int32, types.Int64, types.Float32, types.Float64,
	types.Decimal(9, 2), types.Decimal(18, 0), types.Decimal(38, 10),
	types.Text, types.Bytes, types.Date, types.Timestamp, types.TimestampTZ, types.Interval,
}

// Frame returns at most frame.MaxRows rows as a frame on the Go heap. The caller keeps the rows alive.
func Frame(columns []types.Type, rows [][]types.Value) *frame.Frame {
	f := frame.New(frame.NewBundle(nil, max(len(rows), 1)), columns)
	f.Len = len(rows)
	for c, v := range f.Columns {
		frame.Write[byte](v, len(rows))
		for i, row := range rows {
			v.SetValue(i, row[c])
		}
	}
	return f
}

// Stream returns rows as frames of at most size rows.
func Stream(columns []types.Type, rows [][]types.Value, size int) work.Processor[*frame.Frame] {
	next := 0
	return work.Func[*frame.Frame]{OnNext: func(*work.Turn) (work.Step[*frame.Frame], error) {
		start := next
		if next = min(start+size, len(rows)); next == start {
			return work.Done[*frame.Frame](), nil
		}
		return work.Emit(Frame(columns, rows[start:next])), nil
	}}
}

// Rows loads a frame and returns a copy of its rows.
func Rows(f *frame.Frame) ([][]types.Value, error) {
	if err := f.Load(); err != nil {
		return nil, err
	}
	rows := make([][]types.Value, f.Len)
	for i := range rows {
		rows[i] = make([]types.Value, len(f.Columns))
		for c, v := range f.Columns {
			rows[i][c] = v.Value(i)
		}
	}
	return rows, nil
}

// Value draws values of a type, with many NULLs, extremes and near misses among them.
func Value(t types.Type) *rapid.Generator[types.Value] {
	present := notNull(t)
	return rapid.OneOf(present, present, present, present, rapid.Just(types.Null))
}

func notNull(t types.Type) *rapid.Generator[types.Value] {
	switch {
	case t == types.Bool:
		return rapid.Map(rapid.Bool(), types.BoolValue)
	case t.IsFloat():
		return rapid.Map(float(t), types.FloatValue)
	case t.Kind == types.KindDecimal:
		return rapid.Map(digits(int(t.Precision)), types.WideValue)
	case t.Physical() == types.PhysView:
		return rapid.Map(text(t), types.TextValue)
	case t == types.Interval:
		return rapid.Map(span(), types.SpanValue)
	default:
		highest := int64(math.MaxInt64) >> (64 - 8*t.Width())
		return rapid.Map(rapid.Int64Range(-highest-1, highest), types.IntValue)
	}
}

func float(t types.Type) *rapid.Generator[float64] {
	ordinary := rapid.Float64()
	if t == types.Float32 {
		ordinary = rapid.Map(rapid.Float32(), func(v float32) float64 { return float64(v) })
	}
	nan := float64(float32(math.NaN()))
	return rapid.OneOf(ordinary, rapid.SampledFrom([]float64{0, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), nan, -nan}))
}

func digits(precision int) *rapid.Generator[types.Int128] {
	highest := types.Pow10(precision).Add(types.Int128From(-1))
	product := rapid.Custom(func(t *rapid.T) types.Int128 {
		return types.Mul64(rapid.Int64().Draw(t, "a"), rapid.Int64().Draw(t, "b"))
	})
	return rapid.Map(product, func(v types.Int128) types.Int128 {
		switch {
		case v.FitsDigits(precision):
			return v
		case v.Hi < 0:
			return highest.Neg()
		default:
			return highest
		}
	})
}

func text(t types.Type) *rapid.Generator[string] {
	pieces := []string{"a", "b", "\x00", "\x01", "é", "\U0010FFFF", "\"", ",", "\n", "1234567", strings.Repeat("x", 70)}
	if t == types.Bytes {
		pieces = slices.Concat(pieces, []string{"\xff", "\xfe", strings.Repeat("\xff", 70), strings.Repeat("\x00", 9)})
	}
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, 6), func(parts []string) string { return strings.Join(parts, "") })
}

func span() *rapid.Generator[types.Span] {
	near := func(unit int64) *rapid.Generator[int64] {
		return rapid.OneOf(rapid.Map(rapid.Int64Range(-2, 2), func(n int64) int64 { return n * unit }), rapid.Int64())
	}
	return rapid.Custom(func(t *rapid.T) types.Span {
		return types.Span{
			Months: int32(near(1).Draw(t, "months")),
			Days:   int32(near(30).Draw(t, "days")),
			Micros: near(30*types.MicrosPerDay).Draw(t, "micros"),
		}
	})
}
