package table

import (
	"encoding/binary"
	"math"

	"github.com/apache/iceberg-go"
	"github.com/google/uuid"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// encodeBound gives Iceberg's binary form of a single value. Its literals would allocate for each file and column.
func encodeBound(t types.Type, v types.Value) (string, bool) {
	switch {
	case v.Null || t.IsNested():
		return "", false
	case t.Physical() == types.PhysView:
		return v.Text, true
	case t.Kind == types.KindDecimal:
		digits := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, uint64(v.Bits.Hi)), v.Bits.Lo)
		for len(digits) > 1 && int8(digits[0]) == int8(digits[1])>>7 {
			digits = digits[1:]
		}
		return string(digits), true
	case t.Kind == types.KindFloat32:
		return string(binary.LittleEndian.AppendUint32(nil, math.Float32bits(float32(v.Float())))), true
	default:
		return string(binary.LittleEndian.AppendUint64(nil, v.Bits.Lo)[:t.Width()]), true
	}
}

// decodeBound returns NULL for a bound that proves nothing. The bound may date from before the column was widened.
func (c *column) decodeBound(raw string) types.Value {
	t := c.sqlType
	if _, isUUID := c.Type.(iceberg.UUIDType); isUUID {
		return types.Null // engines disagree on their order
	}
	switch {
	case c.unreadable != "" || t.IsNested():
		return types.Null
	case t.Physical() == types.PhysView:
		return types.TextValue(raw)
	case t.Kind == types.KindDecimal:
		return decodeDecimal(raw)
	case t.Kind == types.KindBool && len(raw) == 1:
		return types.BoolValue(raw[0] != 0)
	case len(raw) == 8 && t.Width() == 8:
		bits := binary.LittleEndian.Uint64([]byte(raw))
		if t.IsFloat() {
			return floatBound(math.Float64frombits(bits))
		}
		return types.IntValue(int64(bits))
	case len(raw) == 4 && t.IsFloat():
		return floatBound(float64(math.Float32frombits(binary.LittleEndian.Uint32([]byte(raw)))))
	case len(raw) == 4 && (t.IsInteger() || t.Kind == types.KindDate):
		return types.IntValue(int64(int32(binary.LittleEndian.Uint32([]byte(raw)))))
	default:
		return types.Null
	}
}

func floatBound(v float64) types.Value {
	if math.IsNaN(v) {
		return types.Null
	}
	return types.FloatValue(v)
}

func decodeDecimal(raw string) types.Value {
	if raw == "" || len(raw) > 16 {
		return types.Null
	}
	v := types.Int128From(int64(int8(raw[0])))
	for i := 1; i < len(raw); i++ {
		v = types.Int128{Hi: v.Hi<<8 | int64(v.Lo>>56), Lo: v.Lo<<8 | uint64(raw[i])}
	}
	return types.WideValue(v)
}

// partitionBound gives a value of iceberg-go's partition tuples the form of a bound.
func partitionBound(value any) (string, bool) {
	var literal iceberg.Literal
	switch v := value.(type) {
	case string:
		return v, true
	case []byte:
		return string(v), true
	case uuid.UUID:
		return v.String(), true
	case iceberg.Literal:
		literal = v
	case bool:
		literal = iceberg.NewLiteral(v)
	case int:
		literal = iceberg.NewLiteral(int32(v))
	case int32:
		literal = iceberg.NewLiteral(v)
	case int64:
		literal = iceberg.NewLiteral(v)
	case float32:
		literal = iceberg.NewLiteral(v)
	case float64:
		literal = iceberg.NewLiteral(v)
	case iceberg.Date:
		literal = iceberg.NewLiteral(v)
	case iceberg.Time:
		literal = iceberg.NewLiteral(v)
	case iceberg.Timestamp:
		literal = iceberg.NewLiteral(v)
	default:
		return "", false
	}
	raw, err := literal.MarshalBinary()
	return string(raw), err == nil
}

// identity returns the value that a column has in all of a file's rows, if the file's partition says so.
func (c *column) identity(f *file) (types.Value, bool) {
	for _, p := range f.identities {
		switch _, isUUID := c.Type.(iceberg.UUIDType); {
		case p.id != c.field.ID:
		case p.null:
			return types.Null, true
		case isUUID:
			return types.TextValue(p.value), len(p.value) == len(uuid.Nil.String())
		default:
			v := c.decodeBound(p.value)
			return v, !v.Null
		}
	}
	return types.Null, false
}

// bounds returns what the manifest proves of a column in a file.
func (c *column) bounds(f *file) protocol.Bounds {
	if v, found := c.identity(f); found {
		return protocol.Bounds{Min: v, Max: v, Nulls: v.Null, Values: !v.Null}
	}
	b := protocol.Unbounded
	s := f.stat(c.field.ID)
	if s == nil || c.sqlType.IsNested() {
		return b
	}
	b.Nulls, b.Values = s.nulls != 0, s.nulls != f.rows
	if s.bounded {
		if low, high := c.decodeBound(s.lower), c.decodeBound(s.upper); !low.Null && !high.Null {
			b.Min, b.Max = low, high
		}
	}
	return b
}

// widenZero gives a zero the sign that makes it enclose both zeros, which Iceberg tells apart.
func widenZero(v types.Value, sign float64) types.Value {
	if !v.Null && v.Float() == 0 {
		return types.FloatValue(math.Copysign(0, sign))
	}
	return v
}
