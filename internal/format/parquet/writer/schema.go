package writer

import (
	"encoding/binary"
	"math"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxInt32Precision is the most digits of a decimal that is stored as an INT32.
const maxInt32Precision = 9

// A storedType is how one of weir's types lies in a file.
type storedType struct {
	element format.SchemaElement
	// width is the bytes of a gathered value, or 0 for a string. A boolean takes one until its page is packed.
	width int
	// convert turns a vector's fixed-width values into gathered ones.
	convert func(dst, src []byte) error
	// bounds takes a chunk's gathered values, of which there is at least one.
	bounds func(values [][]byte) bounds
}

func storedAs(t types.Type) storedType {
	int32s, int64s := physical(format.Int32, 4, integerBounds[int32]), physical(format.Int64, 8, integerBounds[int64])
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch t.Kind {
	case types.KindBool:
		return physical(format.Boolean, 1, integerBounds[int8])
	case types.KindInt16:
		int32s.convert = toInt32[int16]
		return int32s.annotated(&format.IntType{BitWidth: 16, IsSigned: true}, deprecated.Int16)
	case types.KindInt32:
		return int32s
	case types.KindInt64:
		return int64s
	case types.KindFloat32:
		return physical(format.Float, 4, floatBounds[float32])
	case types.KindFloat64:
		return physical(format.Double, 8, floatBounds[float64])
	case types.KindDecimal:
		s := int64s
		if t.Precision <= maxInt32Precision {
			s = int32s
			s.convert = toInt32[int64]
		} else if t.Physical() == types.PhysInt128 {
			s = wideDecimal(int(t.Precision))
		}
		s.element.Precision, s.element.Scale = thrift.New(int32(t.Precision)), thrift.New(int32(t.Scale))
		return s.annotated(&format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
	case types.KindDate:
		return int32s.annotated(&format.DateType{}, deprecated.Date)
	case types.KindTimestamp, types.KindTimestampTZ:
		return int64s.annotated(&format.TimestampType{IsAdjustedToUTC: t == types.TimestampTZ, Unit: micros}, deprecated.TimestampMicros)
	case types.KindTime:
		return int64s.annotated(&format.TimeType{Unit: micros}, deprecated.TimeMicros)
	case types.KindInterval:
		s := physical(format.FixedLenByteArray, 12, noBounds)
		s.convert = toInterval
		return s.annotated(nil, deprecated.Interval)
	case types.KindBytes:
		return physical(format.ByteArray, 0, bytesBounds)
	default:
		return physical(format.ByteArray, 0, textBounds).annotated(&format.StringType{}, deprecated.UTF8)
	}
}

func physical(t format.Type, width int, bounds func([][]byte) bounds) storedType {
	s := storedType{width: width, bounds: bounds, convert: func(dst, src []byte) error { copy(dst, src); return nil }}
	s.element = format.SchemaElement{Type: thrift.New(t)}
	if t == format.FixedLenByteArray {
		s.element.TypeLength = thrift.New(int32(width))
	}
	return s
}

func (s storedType) annotated(logical format.LogicalTypeValue, converted deprecated.ConvertedType) storedType {
	s.element.LogicalType.Value, s.element.ConvertedType = logical, thrift.New(converted)
	return s
}

func toInt32[T int16 | int64](dst, src []byte) error {
	stored := kernel.As[int32](dst)
	for i, value := range kernel.As[T](src) {
		stored[i] = int32(value)
	}
	return nil
}

// wideDecimal is big-endian in the fewest bytes that hold the digits and a sign, as Iceberg demands.
func wideDecimal(precision int) storedType {
	width := int(math.Ceil((float64(precision)*math.Log2(10) + 1) / 8))
	s := physical(format.FixedLenByteArray, width, func(values [][]byte) bounds { return wideDecimalBounds(values, width) })
	s.convert = func(dst, src []byte) error {
		for i, value := range kernel.As[types.Int128](src) {
			binary.BigEndian.PutUint64(dst[i*width:], uint64(value.Hi)<<(8*(16-width)))
			binary.BigEndian.PutUint64(dst[(i+1)*width-8:], value.Lo)
		}
		return nil
	}
	return s
}

// toInterval writes months, days and milliseconds, which Parquet defines as unsigned.
func toInterval(dst, src []byte) error {
	dst = dst[:0]
	for _, span := range kernel.As[types.Span](src) {
		millis := span.Micros / 1000
		if span.Months < 0 || span.Days < 0 || span.Micros < 0 || span.Micros%1000 != 0 || millis > math.MaxUint32 {
			return sqlerr.New(sqlerr.OutOfRange, "Parquet cannot hold the interval '%s': its parts must not be negative, "+
				"and its time must be whole milliseconds up to 1193 hours", types.AppendSpan(nil, span)).WithHint("cast it to text")
		}
		for _, part := range [...]uint32{uint32(span.Months), uint32(span.Days), uint32(millis)} {
			dst = binary.LittleEndian.AppendUint32(dst, part)
		}
	}
	return nil
}
