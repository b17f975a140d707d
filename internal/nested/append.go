// Package nested encodes a list, a struct or a map as one byte string, which a vector holds as it holds text.
// Equal values of a type have equal bytes, and bytes order as SQL does: item by item, a shorter list first,
// NULL items last. So whatever hashes, compares, sorts or spills strings does the same for nested values.
//
// A value is a tag and a body, at every level:
//
//	NULL         0xff
//	fixed width  the body's length, then the number big-endian, with its sign bit flipped
//	text, bytea  0x20, the bytes with 00 as 01 01 and 01 as 01 02, then 00
//	list         0x21, the elements, then 00
//	struct       0x21, every field in the type's order, then 00
//	map          0x21, key, value, key, value ... in the order given, then 00
//
// So [1, NULL] is AppendOpen, AppendInt32, AppendNull, AppendEnd. An item is appended by the function for its type's
// Physical: a date by AppendInt32, a decimal by AppendInt64 or AppendInt128 according to its precision. A column's
// own NULL is marked in its vector, and the bytes under it mean nothing.
//
// Appending never allocates if dst has room: see NullSize, BracketSize, FixedSize and StringSize.
//
// Two things differ from values that stand alone: -0 is stored as 0, and intervals of one length
// but of different parts, such as a month and 30 days, are neighbours instead of equals.
package nested

import (
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

const (
	tagEnd    = 0x00
	tagString = 0x20
	tagOpen   = 0x21
	tagNull   = 0xff

	escape    = 0x01
	spanBytes = 24
)

// Sizes of encodings.
const (
	NullSize     = 1
	BracketSize  = 2             // AppendOpen and AppendEnd together
	MaxFixedSize = 1 + spanBytes // the largest FixedSize
)

// FixedSize returns the size of an item of a type that is not held as a view.
func FixedSize(t types.Type) int {
	if t.Kind == types.KindInterval {
		return MaxFixedSize
	}
	return 1 + t.Width()
}

// MaxStringSize returns the largest StringSize of n bytes.
func MaxStringSize(n int) int { return 2*n + 2 }

// StringSize returns the number of bytes that AppendString appends.
func StringSize(s []byte) int {
	size := len(s) + 2
	for _, c := range s[plainPrefix(s):] {
		if c <= escape {
			size++
		}
	}
	return size
}

// plainPrefix returns how many leading bytes of s need no escape.
func plainPrefix(s []byte) int {
	const twos, highs = 0x0202020202020202, 0x8080808080808080
	i := 0
	for ; i+8 <= len(s); i += 8 {
		if word := binary.LittleEndian.Uint64(s[i:]); (word-twos)&^word&highs != 0 {
			break
		}
	}
	for i < len(s) && s[i] > escape {
		i++
	}
	return i
}

// AppendNull appends a NULL of any type.
func AppendNull(dst []byte) []byte { return append(dst, tagNull) }

// AppendOpen begins a list, a struct or a map.
func AppendOpen(dst []byte) []byte { return append(dst, tagOpen) }

// AppendEnd ends what AppendOpen began.
func AppendEnd(dst []byte) []byte { return append(dst, tagEnd) }

// AppendBool appends a boolean.
func AppendBool(dst []byte, v bool) []byte {
	if v {
		return append(dst, 1, 0x81)
	}
	return append(dst, 1, 0x80)
}

// AppendInt16 appends a smallint.
func AppendInt16(dst []byte, v int16) []byte {
	return binary.BigEndian.AppendUint16(append(dst, 2), uint16(v)^1<<15)
}

// AppendInt32 appends an integer or a date.
func AppendInt32(dst []byte, v int32) []byte {
	return binary.BigEndian.AppendUint32(append(dst, 4), uint32(v)^1<<31)
}

// AppendInt64 appends a bigint, a time, a timestamp or a short decimal.
func AppendInt64(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, 8), uint64(v)^1<<63)
}

// AppendInt128 appends a decimal of more than types.MaxShortPrecision digits.
func AppendInt128(dst []byte, v types.Int128) []byte { return appendWide(append(dst, 16), v) }

func appendWide(dst []byte, v types.Int128) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, uint64(v.Hi)^1<<63), v.Lo)
}

// AppendFloat32 appends a real.
func AppendFloat32(dst []byte, v float32) []byte {
	bits := int32(math.Float32bits(v))
	if v == 0 {
		bits = 0
	} else if math.IsNaN(float64(v)) {
		bits = 0x7fc << 20
	}
	return AppendInt32(dst, bits^bits>>31&math.MaxInt32)
}

// AppendFloat64 appends a double precision.
func AppendFloat64(dst []byte, v float64) []byte {
	bits := int64(math.Float64bits(v))
	if v == 0 {
		bits = 0
	} else if math.IsNaN(v) {
		bits = 0x7ff8 << 48
	}
	return AppendInt64(dst, bits^bits>>63&math.MaxInt64)
}

// AppendSpan appends an interval: its length, by which it orders, then its months and days.
func AppendSpan(dst []byte, v types.Span) []byte {
	dst = appendWide(append(dst, spanBytes), v.Length())
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(dst, uint32(v.Months)), uint32(v.Days))
}

// AppendString appends text or bytea.
func AppendString(dst, s []byte) []byte {
	dst = append(dst, tagString)
	for {
		n := plainPrefix(s)
		if dst = append(dst, s[:n]...); n == len(s) {
			return append(dst, tagEnd)
		}
		dst, s = append(dst, escape, s[n]+1), s[n+1:]
	}
}

// AppendFixed appends value i of data, which is laid out as a vector's. physical is not PhysView.
func AppendFixed(dst []byte, physical types.Physical, data []byte, i int) []byte {
	switch physical {
	case types.PhysUint8:
		return AppendBool(dst, data[i] != 0)
	case types.PhysInt16:
		return AppendInt16(dst, kernel.As[int16](data)[i])
	case types.PhysInt32:
		return AppendInt32(dst, kernel.As[int32](data)[i])
	case types.PhysInt64:
		return AppendInt64(dst, kernel.As[int64](data)[i])
	case types.PhysInt128:
		return AppendInt128(dst, kernel.As[types.Int128](data)[i])
	case types.PhysFloat32:
		return AppendFloat32(dst, kernel.As[float32](data)[i])
	case types.PhysFloat64:
		return AppendFloat64(dst, kernel.As[float64](data)[i])
	default:
		return AppendSpan(dst, kernel.As[types.Span](data)[i])
	}
}

// AppendValue appends a value of any type, or a NULL.
func AppendValue(dst []byte, t types.Type, v types.Value) []byte {
	switch physical := t.Physical(); {
	case v.Null:
		return AppendNull(dst)
	case t.IsNested():
		return append(dst, v.Text...)
	case physical == types.PhysView:
		return AppendString(dst, []byte(v.Text))
	case physical == types.PhysFloat32:
		return AppendFloat32(dst, float32(v.Float()))
	default:
		bits := [1]types.Int128{v.Bits}
		return AppendFixed(dst, physical, kernel.Bytes(bits[:]), 0)
	}
}
