package frame

import (
	"unsafe"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// SetConstant makes v hold value in each of n rows. The caller keeps value.Text alive.
func (v *Vector) SetConstant(value types.Value, n int) {
	v.reset(n)
	v.constant = true
	store(v.Type, v.ownFlat, 0, value)
	if value.Null {
		clear(v.WriteValid())
	}
}

// SetValue sets row i of a vector made by Write. It is for plans and tests, not for loops over data.
// The caller keeps value.Text alive.
func (v *Vector) SetValue(i int, value types.Value) {
	store(v.Type, v.flat, i, value)
	if value.Null {
		if v.Valid == nil {
			v.WriteValid()
		}
		v.Valid.Clear(i)
	}
}

func store(t types.Type, data []byte, i int, value types.Value) {
	switch t.Physical() {
	case types.PhysFloat32:
		kernel.As[float32](data)[i] = float32(value.Float())
	case types.PhysView:
		kernel.As[View](data)[i] = MakeView(unsafe.Slice(unsafe.StringData(value.Text), len(value.Text)))
	default:
		width := t.Width()
		copy(data[i*width:(i+1)*width], kernel.Bytes([]types.Int128{value.Bits}))
	}
}

// Value returns a copy of row i of a loaded vector. It is for plans and tests, not for loops over data.
func (v *Vector) Value(i int) types.Value {
	if !v.Valid.Has(i) {
		return types.Null
	}
	switch v.Type.Physical() {
	case types.PhysUint8:
		return types.IntValue(int64(Values[uint8](v)[i]))
	case types.PhysInt16:
		return types.IntValue(int64(Values[int16](v)[i]))
	case types.PhysInt32:
		return types.IntValue(int64(Values[int32](v)[i]))
	case types.PhysInt64:
		return types.IntValue(Values[int64](v)[i])
	case types.PhysFloat32:
		return types.FloatValue(float64(Values[float32](v)[i]))
	case types.PhysFloat64:
		return types.FloatValue(Values[float64](v)[i])
	case types.PhysView:
		return types.TextValue(string(Values[View](v)[i].Bytes()))
	default:
		return types.WideValue(Values[types.Int128](v)[i])
	}
}
