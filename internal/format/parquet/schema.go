package parquet

import (
	"fmt"

	"github.com/weirdb/weir/internal/types"
)

// physical is Parquet's storage type.
type physical int64

const (
	physBoolean physical = iota
	physInt32
	physInt64
	physInt96
	physFloat
	physDouble
	physByteArray
	physFixed
)

// The members of the LogicalType union. Intervals and "nothing" have no number in it.
const (
	logicalString    = 1
	logicalMap       = 2
	logicalList      = 3
	logicalEnum      = 4
	logicalDecimal   = 5
	logicalDate      = 6
	logicalTime      = 7
	logicalTimestamp = 8
	logicalInteger   = 10
	logicalNull      = 11
	logicalJSON      = 12
	logicalUUID      = 14
	logicalFloat16   = 15
	logicalVariant   = 16
	logicalInterval  = -1
	logicalNone      = 0
)

const (
	unitMillis = iota + 1
	unitMicros
	unitNanos
)

const (
	repetitionRequired = iota
	repetitionOptional
)

const (
	maxNameBytes  = 16 << 10
	maxFixedBytes = 1 << 30
)

// An annotation says what a physical type stands for.
type annotation struct {
	kind             int
	precision, scale int64
	unit             int
	bits             int64
	unsigned, utc    bool
}

// An element is a node of the schema tree, which a file lists depth first.
type element struct {
	name                         string
	physical                     physical
	length, repetition, children int64
	annotation
}

// A column is a top-level field of a file.
type column struct {
	name       string
	typ        types.Type
	unreadable string
	// leaf is the position of its chunk in a row group.
	leaf     int
	physical physical
	// stride is the bytes of a decoded physical value, or 0 for byte arrays. Booleans decode as int32.
	stride     int
	conversion conversion
	optional   bool
	// unordered says that the file's minimums and maximums cannot be trusted.
	unordered bool
	unsigned  bool
}

func readElement(t *thrift) element {
	e := element{physical: -1}
	converted := int64(-1)
	var logical annotation
	for f := (field{}); t.next(&f); {
		switch f.id {
		case 1:
			e.physical = physical(t.int(f))
		case 2:
			e.length = t.int(f)
		case 3:
			e.repetition = t.int(f)
		case 4:
			name, length := t.binary(f, maxNameBytes)
			if e.name = string(name); length > maxNameBytes {
				t.fail(unsupported("a column name of more than %d bytes", maxNameBytes))
			}
		case 5:
			e.children = t.int(f)
		case 6:
			converted = t.int(f)
		case 7:
			e.scale = t.int(f)
		case 8:
			e.precision = t.int(f)
		case 10:
			logical = readLogicalType(t, f)
		default:
			t.skip(f)
		}
	}
	if e.applyConvertedType(converted); logical.kind != logicalNone {
		e.annotation = logical
	}
	return e
}

func readLogicalType(t *thrift, union field) (a annotation) {
	for member := (field{}); t.expect(union, wireStruct) && t.next(&member); {
		a.kind = member.id
		for f := (field{}); t.expect(member, wireStruct) && t.next(&f); {
			switch [2]int{a.kind, f.id} {
			case [2]int{logicalDecimal, 1}:
				a.scale = t.int(f)
			case [2]int{logicalDecimal, 2}:
				a.precision = t.int(f)
			case [2]int{logicalTimestamp, 1}:
				a.utc = f.wire == wireTrue
			case [2]int{logicalTimestamp, 2}:
				a.unit = t.member(f)
			case [2]int{logicalInteger, 1}:
				a.bits = t.int(f)
			case [2]int{logicalInteger, 2}:
				a.unsigned = f.wire == wireFalse
			default:
				t.skip(f)
			}
		}
	}
	return a
}

// applyConvertedType reads the older form of annotation. Its timestamps get no time zone,
// since writers have used it for both kinds.
func (a *annotation) applyConvertedType(converted int64) {
	const firstUnsigned, firstSigned = 11, 15
	switch converted {
	case 0, 4, 19:
		a.kind = logicalString
	case 1, 2:
		a.kind = logicalMap
	case 3:
		a.kind = logicalList
	case 5:
		a.kind = logicalDecimal
	case 6:
		a.kind = logicalDate
	case 7, 8:
		a.kind = logicalTime
	case 9:
		a.kind, a.unit = logicalTimestamp, unitMillis
	case 10:
		a.kind, a.unit = logicalTimestamp, unitMicros
	case 11, 12, 13, 14, 15, 16, 17, 18:
		a.kind, a.bits, a.unsigned = logicalInteger, 8<<((converted-firstUnsigned)%4), converted < firstSigned
	case 21:
		a.kind = logicalInterval
	}
}

// readSchema returns the top-level columns among n elements, and the number of leaves under them.
func readSchema(t *thrift, n int, charge func(int64) error) (columns []column, leaves int) {
	taken := map[string]bool{}
	roots := readElement(t).children
	for n--; roots > 0 && t.err == nil; roots-- {
		for pending, top := int64(1), true; pending > 0 && t.err == nil; top = false {
			e := readElement(t)
			if n--; n < 0 || e.children < 0 || e.children > int64(n) {
				t.fail(corrupt("the schema is not a tree"))
			}
			if top {
				if err := charge(columnBytes + int64(len(e.name))); err != nil {
					t.fail(err)
				}
				columns = append(columns, newColumn(e, uniqueName(e.name, len(columns), taken), leaves))
			}
			if pending += e.children - 1; e.children == 0 && e.physical >= 0 {
				leaves++
			}
		}
	}
	if n != 0 {
		t.fail(corrupt("the schema is not a tree"))
	}
	return columns, leaves
}

// uniqueName tells a repeated name apart by its position, since columns are matched by name.
func uniqueName(name string, position int, taken map[string]bool) string {
	for taken[name] {
		name = fmt.Sprintf("%s_%d", name, position)
	}
	taken[name] = true
	return name
}

func newColumn(e element, name string, leaf int) column {
	c := column{name: name, leaf: leaf, physical: e.physical, optional: e.repetition == repetitionOptional, unsigned: e.unsigned}
	switch {
	case e.kind == logicalMap:
		c.unreadable = "map"
	case e.kind == logicalVariant:
		c.unreadable = "variant"
	case e.kind == logicalList || !c.optional && e.repetition != repetitionRequired:
		c.unreadable = "list"
	case e.children > 0 || e.physical < 0:
		c.unreadable = "struct"
	case e.kind == logicalTime:
		c.unreadable = "time"
	case e.physical > physFixed || e.physical == physFixed && (e.length <= 0 || e.length > maxFixedBytes):
		c.unreadable = fmt.Sprintf("physical type %d of length %d", e.physical, e.length)
	default:
		c.stride = [...]int{4, 4, 8, 12, 4, 8, 0, int(e.length)}[e.physical]
		c.typ, c.conversion, c.unreadable = e.sqlType()
	}
	if c.unreadable != "" {
		c.typ = types.Bytes
	}
	// The first two have no order, and arrow-go writes bounds of half floats that leave values out.
	c.unordered = c.conversion == fromInt96 || c.conversion == fromInterval || c.conversion == fromFloat16
	return c
}

// sqlType maps a leaf to its type. Under an annotation that is unknown, the physical type is read.
func (e *element) sqlType() (_ types.Type, _ conversion, unreadable string) {
	isFixed := func(length int64) bool { return e.physical == physFixed && e.length == length }
	isBytes := e.physical >= physByteArray
	switch {
	case e.kind == logicalNull:
		return types.Text, allNull, ""
	case e.kind == logicalDecimal:
		return e.decimalType()
	case e.kind == logicalTimestamp && e.physical == physInt64:
		return e.timestampType()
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

func (e *element) decimalType() (types.Type, conversion, string) {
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

// describeType names the column's type for an error.
func (c *column) describeType() string {
	if c.unreadable != "" {
		return c.unreadable
	}
	return c.typ.String()
}
