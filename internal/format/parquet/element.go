package parquet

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
	repetitionRepeated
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
	id                           int32
	hasID                        bool
	annotation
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
		case 9:
			e.id, e.hasID = int32(t.int(f)), true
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
			case [2]int{logicalTimestamp, 2}, [2]int{logicalTime, 2}:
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
	case 7:
		a.kind, a.unit = logicalTime, unitMillis
	case 8:
		a.kind, a.unit = logicalTime, unitMicros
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
