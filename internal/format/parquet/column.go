package parquet

import (
	"fmt"

	"github.com/weirdb/weir/internal/types"
)

// maxLongPrecision is the most digits of a decimal that is read as a double because no numeric holds it.
const maxLongPrecision = 300

// A column is a leaf of the schema: what has a chunk in each row group.
type column struct {
	// name is the path from the top-level field, for errors.
	name string
	// The conversion gives values of the stored type. They are widened if a scan asks for another typ.
	typ, stored types.Type
	unreadable  string
	// leaf is the position of its chunk in a row group.
	leaf     int
	physical physical
	// stride is the bytes of a decoded physical value, or 0 for byte arrays. Booleans decode as int32.
	stride int
	// level has the definition level of a value that is not NULL, and the largest repetition level.
	level
	scale      int16
	conversion conversion
	// unordered says that the file's minimums and maximums cannot be trusted.
	unordered bool
	unsigned  bool
	// bare is set for bytes without an annotation, which a scan may take for text.
	bare bool

	// The rest is set in a scan's copy. Of a column that is levelsOnly no value is decoded.
	nested, levelsOnly bool
	// staging holds values before they are widened.
	staging *staging
}

func newColumn(e *element, name string, leaf int, at level) column {
	c := column{name: name, leaf: leaf, physical: e.physical, level: at, scale: int16(e.scale), unsigned: e.unsigned}
	if e.physical > physFixed || e.physical == physFixed && (e.length <= 0 || e.length > maxFixedBytes) {
		c.unreadable = fmt.Sprintf("physical type %d of length %d", e.physical, e.length)
	} else {
		c.stride = [...]int{4, 4, 8, 12, 4, 8, 0, int(e.length)}[e.physical]
		c.typ, c.conversion, c.unreadable = e.sqlType()
	}
	c.stored, c.bare = c.typ, c.conversion == toView && e.kind == logicalNone
	// The first three have no known order, and arrow-go writes bounds of half floats that leave values out.
	c.unordered = c.conversion == fromInt96 || c.conversion == fromInterval || e.kind > logicalFloat16 || c.conversion == fromFloat16
	return c
}

func (c *column) optional() bool { return c.defined > 0 }

// isAsIs reports whether plain values have the layout of the column's type already.
func (c *column) isAsIs() bool { return c.conversion == asIs && c.staging == nil }

// isAbsent reports whether there is nothing to read, because every row is NULL.
func (c *column) isAbsent() bool { return c.conversion == allNull && !c.levelsOnly }

// sqlType maps a leaf to its type. Under an annotation that is unknown, the physical type is read.
func (e *element) sqlType() (_ types.Type, _ conversion, unreadable string) {
	isFixed := func(length int64) bool { return e.physical == physFixed && e.length == length }
	isBytes := e.physical >= physByteArray
	switch {
	case e.kind == logicalNull:
		return types.Unknown, allNull, ""
	case e.kind == logicalDecimal:
		return e.decimalType()
	case e.kind == logicalTimestamp && e.physical == physInt64:
		return e.timestampType()
	case e.kind == logicalTime:
		return e.timeType()
	case e.kind == logicalDate && e.physical == physInt32:
		return types.Date, asIs, ""
	case e.kind == logicalInteger && (e.physical == physInt32 || e.physical == physInt64):
		t, how := e.integerType()
		return t, how, ""
	case e.kind == logicalUUID && isFixed(16):
		return types.Text, fromUUID, ""
	case e.kind == logicalFloat16 && isFixed(2):
		return types.Float32, fromFloat16, ""
	case e.kind == logicalInterval && isFixed(12):
		return types.Interval, fromInterval, ""
	case isBytes && (e.kind == logicalString || e.kind == logicalEnum || e.kind == logicalJSON):
		return types.Text, toView, ""
	case isBytes:
		return types.Bytes, toView, ""
	case e.physical == physBoolean:
		return types.Bool, toBool, ""
	case e.physical == physInt96:
		return types.Timestamp, fromInt96, ""
	default:
		return [...]types.Type{physInt32: types.Int32, physInt64: types.Int64, physFloat: types.Float32, physDouble: types.Float64}[e.physical], asIs, ""
	}
}

func (e *element) integerType() (types.Type, conversion) {
	switch {
	case e.physical == physInt64 && e.unsigned:
		return types.Decimal(20, 0), fromUint64
	case e.physical == physInt64:
		return types.Int64, asIs
	case e.bits == 8 || e.bits == 16 && !e.unsigned:
		return types.Int16, toInt16
	case e.bits == 16 || !e.unsigned:
		return types.Int32, asIs
	default:
		return types.Int64, fromUint32
	}
}

func (e *element) timestampType() (types.Type, conversion, string) {
	t := types.Timestamp
	if e.utc {
		t = types.TimestampTZ
	}
	if e.unit < unitMillis || e.unit > unitNanos {
		return t, asIs, "timestamp in an unknown unit"
	}
	return t, [...]conversion{unitMillis: fromMillis, unitMicros: asIs, unitNanos: fromNanos}[e.unit], ""
}

func (e *element) timeType() (types.Type, conversion, string) {
	switch {
	case e.physical == physInt32 && e.unit == unitMillis:
		return types.Time, fromShortMillis, ""
	case e.physical == physInt64 && e.unit == unitMicros:
		return types.Time, asIs, ""
	case e.physical == physInt64 && e.unit == unitNanos:
		return types.Time, fromNanos, ""
	default:
		return types.Time, asIs, "time in an unknown unit"
	}
}

func (e *element) decimalType() (types.Type, conversion, string) {
	if e.precision > types.MaxPrecision && e.precision <= maxLongPrecision && e.scale >= 0 && e.scale <= e.precision && e.physical >= physByteArray {
		return types.Float64, fromLongDecimal, ""
	}
	if e.precision >= 1 && e.precision <= types.MaxPrecision && e.scale >= 0 && e.scale <= e.precision {
		t, short := types.Decimal(int(e.precision), int(e.scale)), e.precision <= types.MaxShortPrecision
		switch {
		case e.physical >= physByteArray:
			return t, fromBigEndian, ""
		case e.physical == physInt32 && short:
			return t, fromInt32, ""
		case e.physical == physInt64 && short:
			return t, asIs, ""
		case e.physical == physInt64:
			return t, fromInt64, ""
		}
	}
	return types.Bytes, asIs, fmt.Sprintf("decimal(%d,%d)", e.precision, e.scale)
}
