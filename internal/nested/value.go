package nested

import (
	"bytes"
	"encoding/binary"
	"math"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// Value is exactly one encoded value: a view's bytes, or an item within them. An item that is itself nested is
// what a vector of its type holds, and any item can be appended to another value as it is.
// Each accessor needs a value of its type that is not NULL.
type Value []byte

// IsNull reports whether the item is NULL.
func (v Value) IsNull() bool { return v[0] == tagNull }

// Compare orders two items of one type, NULL last. It differs from comparing their bytes
// only for intervals, which it compares as it would outside a nested value.
func (v Value) Compare(w Value) int {
	if v[0] == spanBytes && w[0] == spanBytes {
		return v.Int128().Cmp(w.Int128())
	}
	return bytes.Compare(v, w)
}

// Items is what remains of a list's elements, a struct's fields, or a map's keys and values in turn.
type Items []byte

// Items returns the items of a list, a struct or a map.
func (v Value) Items() Items { return Items(v[1 : len(v)-1]) }

// More reports whether any item remains.
func (items Items) More() bool { return len(items) > 0 }

// Next removes the first item and returns it.
func (items *Items) Next() Value {
	rest := *items
	n := sizeOfFirst(rest)
	*items = rest[n:]
	return Value(rest[:n])
}

// Count returns the number of items: for a map, twice its entries.
func (items Items) Count() (n int) {
	for ; items.More(); n++ {
		items.Next()
	}
	return n
}

// Skip removes the first n items, or all if there are fewer.
func (items *Items) Skip(n int) {
	for ; n > 0 && items.More(); n-- {
		items.Next()
	}
}

func sizeOfFirst(data []byte) int {
	for end, depth := 0, 0; ; {
		tag := data[end]
		switch end++; tag {
		case tagNull:
		case tagOpen:
			depth++
		case tagEnd:
			depth--
		case tagString:
			end += bytes.IndexByte(data[end:], tagEnd) + 1
		default:
			end += int(tag)
		}
		if depth == 0 {
			return end
		}
	}
}

// Bool undoes AppendBool.
func (v Value) Bool() bool { return v[1]&1 != 0 }

// Int16 undoes AppendInt16.
func (v Value) Int16() int16 { return int16(binary.BigEndian.Uint16(v[1:]) ^ 1<<15) }

// Int32 undoes AppendInt32.
func (v Value) Int32() int32 { return int32(binary.BigEndian.Uint32(v[1:]) ^ 1<<31) }

// Int64 undoes AppendInt64.
func (v Value) Int64() int64 { return int64(binary.BigEndian.Uint64(v[1:]) ^ 1<<63) }

// Int128 undoes AppendInt128.
func (v Value) Int128() types.Int128 {
	return types.Int128{Hi: v.Int64(), Lo: binary.BigEndian.Uint64(v[9:])}
}

// Float32 undoes AppendFloat32.
func (v Value) Float32() float32 {
	bits := v.Int32()
	return math.Float32frombits(uint32(bits ^ bits>>31&math.MaxInt32))
}

// Float64 undoes AppendFloat64.
func (v Value) Float64() float64 {
	bits := v.Int64()
	return math.Float64frombits(uint64(bits ^ bits>>63&math.MaxInt64))
}

// Span undoes AppendSpan.
func (v Value) Span() types.Span {
	span := types.Span{Months: int32(binary.BigEndian.Uint32(v[17:])), Days: int32(binary.BigEndian.Uint32(v[21:]))}
	span.Micros = int64(v.Int128().Lo - span.Length().Lo)
	return span
}

// Plain returns text or bytea without copying it. If ok is false it has escapes: use AppendUnescaped.
func (v Value) Plain() (s []byte, ok bool) {
	s = v[1 : len(v)-1]
	return s, bytes.IndexByte(s, escape) < 0
}

// AppendUnescaped undoes AppendString. It appends fewer than len(v) bytes.
func (v Value) AppendUnescaped(dst []byte) []byte {
	for s := v[1 : len(v)-1]; ; {
		n := bytes.IndexByte(s, escape)
		if n < 0 {
			return append(dst, s...)
		}
		dst, s = append(append(dst, s[:n]...), s[n+1]-1), s[n+2:]
	}
}

// StoreFixed undoes AppendFixed: it sets value i of data.
func (v Value) StoreFixed(physical types.Physical, data []byte, i int) {
	switch physical {
	case types.PhysUint8:
		data[i] = v[1] & 1
	case types.PhysInt16:
		kernel.As[int16](data)[i] = v.Int16()
	case types.PhysInt32:
		kernel.As[int32](data)[i] = v.Int32()
	case types.PhysInt64:
		kernel.As[int64](data)[i] = v.Int64()
	case types.PhysInt128:
		kernel.As[types.Int128](data)[i] = v.Int128()
	case types.PhysFloat32:
		kernel.As[float32](data)[i] = v.Float32()
	case types.PhysFloat64:
		kernel.As[float64](data)[i] = v.Float64()
	default:
		kernel.As[types.Span](data)[i] = v.Span()
	}
}

// Decode undoes AppendValue. It allocates only for a type that is held as a view.
func (v Value) Decode(t types.Type) types.Value {
	if v.IsNull() {
		return types.Null
	}
	switch t.Physical() {
	case types.PhysUint8:
		return types.BoolValue(v.Bool())
	case types.PhysInt16:
		return types.IntValue(int64(v.Int16()))
	case types.PhysInt32:
		return types.IntValue(int64(v.Int32()))
	case types.PhysInt64:
		return types.IntValue(v.Int64())
	case types.PhysInt128:
		return types.WideValue(v.Int128())
	case types.PhysFloat32:
		return types.FloatValue(float64(v.Float32()))
	case types.PhysFloat64:
		return types.FloatValue(v.Float64())
	case types.PhysSpan:
		return types.SpanValue(v.Span())
	default:
		if t.IsNested() {
			return types.TextValue(string(v))
		}
		return types.TextValue(string(v.AppendUnescaped(nil)))
	}
}
