package aggregate

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// extreme returns the update of min, or of max if greatest is set.
func extreme(greatest bool, t types.Type, strings *arena) func(*column, *frame.Vector, []int32, []int32) error {
	sign := 2*kernel.Bit(greatest) - 1
	return func(c *column, v *frame.Vector, rows, ids []int32) error {
		switch t.Physical() {
		case types.PhysUint8:
			extremeIntegers[uint8](c, v, rows, ids, greatest)
		case types.PhysInt16:
			extremeIntegers[int16](c, v, rows, ids, greatest)
		case types.PhysInt32:
			extremeIntegers[int32](c, v, rows, ids, greatest)
		case types.PhysInt64:
			extremeIntegers[int64](c, v, rows, ids, greatest)
		case types.PhysFloat32:
			extremeFloats[float32](c, v, rows, ids, sign)
		case types.PhysFloat64:
			extremeFloats[float64](c, v, rows, ids, sign)
		case types.PhysInt128:
			states, values := kernel.As[types.Int128](c.data), frame.Values[types.Int128](v)
			for _, r := range rows {
				if id := ids[r]; c.claim(id) || values[r].Cmp(states[id]) == sign {
					states[id] = values[r]
				}
			}
		case types.PhysSpan:
			states, values := kernel.As[types.Span](c.data), frame.Values[types.Span](v)
			for _, r := range rows {
				if id := ids[r]; c.claim(id) || values[r].Length().Cmp(states[id].Length()) == sign {
					states[id] = values[r]
				}
			}
		case types.PhysView:
			extremeStrings(c, v, rows, ids, sign, strings)
		}
		return nil
	}
}

// claim marks a state as having a value, and reports whether it had none.
func (c *column) claim(id int32) bool {
	word, bit := kernel.At(c.valid, id>>6), uint64(1)<<(id&63)
	if *word&bit != 0 {
		return false
	}
	*word |= bit
	return true
}

func extremeIntegers[T uint8 | int16 | int32 | int64](c *column, v *frame.Vector, rows, ids []int32, greatest bool) {
	states, values := kernel.As[T](c.data), frame.Values[T](v)
	for _, r := range rows {
		id, value := *kernel.At(ids, r), *kernel.At(values, r)
		switch state := kernel.At(states, id); {
		case c.claim(id):
			*state = value
		case greatest:
			*state = max(*state, value)
		default:
			*state = min(*state, value)
		}
	}
}

func extremeFloats[T float32 | float64](c *column, v *frame.Vector, rows, ids []int32, sign int) {
	states, values := kernel.As[T](c.data), frame.Values[T](v)
	for _, r := range rows {
		if id := ids[r]; c.claim(id) || types.CompareFloats(float64(values[r]), float64(states[id])) == sign {
			states[id] = values[r]
		}
	}
}

func extremeStrings(c *column, v *frame.Vector, rows, ids []int32, sign int, strings *arena) {
	states, values := kernel.As[frame.View](c.data), frame.Values[frame.View](v)
	for _, r := range rows {
		state, value := &states[ids[r]], &values[r]
		if !c.claim(ids[r]) && value.Compare(state) != sign {
			continue
		}
		if n := value.Len(); n > frame.MaxInline && n <= state.Len() {
			room := state.Bytes()[:n]
			copy(room, value.Bytes())
			*state = frame.MakeView(room)
		} else {
			*state = *value
			strings.keep(state)
		}
	}
}
