package frame

import (
	"math"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal"
	"github.com/apache/arrow-go/v18/arrow/float16"

	"github.com/weirdb/weir/internal/types"
)

// uint64Digits is the precision of the decimal that holds any uint64.
const uint64Digits = 20

// importerOf returns the SQL type for a plain Arrow type and the importer of its values, which is nil if there is none.
func importerOf(t arrow.DataType) (types.Type, importer) {
	switch t := t.(type) {
	case arrow.DecimalType:
		return decimalImporter(t)
	case *arrow.TimestampType:
		convert := fixedWidth(func(n int64) (int64, bool) {
			micros, fits := toMicros(n, t.Unit)
			return micros, fits && micros >= types.MinTimestamp && micros <= types.MaxTimestamp
		})
		if t.TimeZone == "" {
			return types.Timestamp, convert
		}
		return types.TimestampTZ, convert
	case *arrow.Time32Type:
		return types.Time, fixedWidth(func(n int32) (int64, bool) { return toTime(int64(n), t.Unit) })
	case *arrow.Time64Type:
		return types.Time, fixedWidth(func(n int64) (int64, bool) { return toTime(n, t.Unit) })
	case *arrow.DurationType:
		return types.Interval, fixedWidth(func(n int64) (types.Span, bool) {
			micros, fits := toMicros(n, t.Unit)
			return types.Span{Micros: micros}, fits
		})
	default:
		return plainImporter(t.ID())
	}
}

// plainImporter is importerOf for the types whose parameters do not matter.
func plainImporter(id arrow.Type) (types.Type, importer) {
	switch id {
	case arrow.NULL:
		return types.Text, importNulls
	case arrow.BOOL:
		return types.Bool, importBooleans
	case arrow.INT8:
		return types.Int16, fixedWidth(widen[int8, int16])
	case arrow.UINT8:
		return types.Int16, fixedWidth(widen[uint8, int16])
	case arrow.INT16:
		return types.Int16, fixedWidth(widen[int16, int16])
	case arrow.UINT16:
		return types.Int32, fixedWidth(widen[uint16, int32])
	case arrow.INT32:
		return types.Int32, fixedWidth(widen[int32, int32])
	case arrow.UINT32:
		return types.Int64, fixedWidth(widen[uint32, int64])
	case arrow.INT64:
		return types.Int64, fixedWidth(widen[int64, int64])
	case arrow.UINT64:
		return types.Decimal(uint64Digits, 0), fixedWidth(func(n uint64) (types.Int128, bool) { return types.Int128{Lo: n}, true })
	case arrow.FLOAT16:
		return types.Float32, fixedWidth(func(n float16.Num) (float32, bool) { return n.Float32(), true })
	case arrow.FLOAT32:
		return types.Float32, fixedWidth(widen[float32, float32])
	case arrow.FLOAT64:
		return types.Float64, fixedWidth(widen[float64, float64])
	case arrow.STRING:
		return types.Text, variableWidth(func(a *array.String, i int) []byte { return bytesOf(a.Value(i)) })
	case arrow.LARGE_STRING:
		return types.Text, variableWidth(func(a *array.LargeString, i int) []byte { return bytesOf(a.Value(i)) })
	case arrow.STRING_VIEW:
		return types.Text, variableWidth(func(a *array.StringView, i int) []byte { return bytesOf(a.Value(i)) })
	case arrow.BINARY:
		return types.Bytes, variableWidth((*array.Binary).Value)
	case arrow.LARGE_BINARY:
		return types.Bytes, variableWidth((*array.LargeBinary).Value)
	case arrow.BINARY_VIEW:
		return types.Bytes, variableWidth((*array.BinaryView).Value)
	case arrow.FIXED_SIZE_BINARY:
		return types.Bytes, variableWidth((*array.FixedSizeBinary).Value)
	case arrow.DATE32:
		return types.Date, fixedWidth(func(days int32) (int32, bool) { return toDate(int64(days)) })
	case arrow.DATE64:
		return types.Date, fixedWidth(func(millis int64) (int32, bool) { return toDate(floorDiv(millis, types.MicrosPerDay/1000)) })
	case arrow.INTERVAL_MONTHS:
		return types.Interval, fixedWidth(func(months int32) (types.Span, bool) { return types.Span{Months: months}, true })
	case arrow.INTERVAL_DAY_TIME:
		return types.Interval, fixedWidth(func(n arrow.DayTimeInterval) (types.Span, bool) {
			return types.Span{Days: n.Days, Micros: int64(n.Milliseconds) * 1000}, true
		})
	case arrow.INTERVAL_MONTH_DAY_NANO:
		return types.Interval, fixedWidth(func(n arrow.MonthDayNanoInterval) (types.Span, bool) {
			return types.Span{Months: n.Months, Days: n.Days, Micros: floorDiv(n.Nanoseconds, 1000)}, true
		})
	default:
		return types.Unknown, nil
	}
}

func toTime(n int64, unit arrow.TimeUnit) (int64, bool) {
	micros, fits := toMicros(n, unit)
	return micros, fits && micros >= 0 && micros <= types.MicrosPerDay
}

func toDate(days int64) (int32, bool) {
	return int32(days), days >= types.MinDate && days <= types.MaxDate
}

// decimalImporter takes a type of too many digits as one of 38, whose values must then fit.
func decimalImporter(from arrow.DecimalType) (types.Type, importer) {
	precision, scale := int(from.GetPrecision()), int(from.GetScale())
	if precision < 1 || scale < -types.MaxPrecision || scale > types.MaxPrecision {
		return types.Unknown, nil
	}
	zeros := max(-scale, 0)
	t := types.CappedDecimal(max(precision-scale, 0), scale+zeros)
	switch from.ID() {
	case arrow.DECIMAL32:
		return t, decimals(t, zeros, func(n int32) (types.Int128, bool) { return types.Int128From(int64(n)), true })
	case arrow.DECIMAL64:
		return t, decimals(t, zeros, func(n int64) (types.Int128, bool) { return types.Int128From(n), true })
	case arrow.DECIMAL128:
		return t, decimals(t, zeros, func(n decimal.Decimal128) (types.Int128, bool) {
			return types.Int128{Lo: n.LowBits(), Hi: n.HighBits()}, true
		})
	default:
		return t, decimals(t, zeros, func(n decimal.Decimal256) (types.Int128, bool) {
			words := n.Array()
			sign := uint64(int64(words[1]) >> 63)
			return types.Int128{Lo: words[0], Hi: int64(words[1])}, words[2] == sign && words[3] == sign
		})
	}
}

// decimals checks each value against the precision, because arithmetic relies on it. It appends zeros for a negative scale.
func decimals[From arrow.FixedWidthType](t types.Type, zeros int, unscaled func(From) (types.Int128, bool)) importer {
	checked := func(n From) (types.Int128, bool) {
		value, fits := unscaled(n)
		if fits && zeros > 0 {
			value, fits = value.Rescale(zeros)
		}
		return value, fits && value.FitsDigits(int(t.Precision))
	}
	if t.Physical() == types.PhysInt128 {
		return fixedWidth(checked)
	}
	return fixedWidth(func(n From) (int64, bool) {
		value, fits := checked(n)
		return int64(value.Lo), fits
	})
}

func widen[From, To arrow.NumericType](n From) (To, bool) { return To(n), true }

func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// toMicros rounds nanoseconds down.
func toMicros(n int64, unit arrow.TimeUnit) (micros int64, fits bool) {
	if unit == arrow.Nanosecond {
		return floorDiv(n, 1000), true
	}
	factor := unit.Multiplier().Microseconds()
	return n * factor, n <= math.MaxInt64/factor && n >= math.MinInt64/factor
}

func floorDiv(n, d int64) int64 { return n/d + n%d>>63 }
