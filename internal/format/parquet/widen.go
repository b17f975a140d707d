package parquet

import (
	"math"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// staging holds some values of any fixed-width type.
type staging [256]types.Int128

// convert writes the picked values of src to dst, in the layout of the column's type.
func (c *column) convert(dst []byte, src *run, picks []int32) error {
	if c.staging == nil {
		return c.convertToStored(dst, src, picks)
	}
	stored := kernel.Bytes(c.staging[:])
	for len(picks) > 0 {
		n := min(len(picks), len(c.staging))
		if err := c.convertToStored(stored, src, picks[:n]); err != nil {
			return err
		}
		if err := widen(dst, c.typ, stored, c.stored, n); err != nil {
			return err
		}
		dst, picks = dst[n*c.typ.Width():], picks[n:]
	}
	return nil
}

// widen converts n numbers to a type in which theirs meets others, or n dates to timestamps. It keeps their order.
func widen(dst []byte, to types.Type, src []byte, from types.Type, n int) error {
	physical := from.Physical()
	switch {
	case from == types.Float32:
		for i, v := range kernel.As[float32](src)[:n] {
			kernel.As[float64](dst)[i] = float64(v)
		}
	case from == types.Date:
		for i, days := range kernel.As[int32](src)[:n] {
			if most := int32(math.MaxInt64 / types.MicrosPerDay); days > most || days < -most {
				return sqlerr.New(sqlerr.DatetimeOverflow, "a date %d days from 1970 is out of range for a timestamp", days)
			}
			kernel.As[int64](dst)[i] = int64(days) * types.MicrosPerDay
		}
	case to == types.Float32:
		for i := range n {
			kernel.As[float32](dst)[i] = float32(exactAt(src, physical, i).Float(int(from.Scale)))
		}
	case to == types.Float64:
		for i := range n {
			kernel.As[float64](dst)[i] = exactAt(src, physical, i).Float(int(from.Scale))
		}
	default:
		return widenExactly(dst, to, src, from, n)
	}
	return nil
}

func widenExactly(dst []byte, to types.Type, src []byte, from types.Type, n int) error {
	source, target, shift := from.Physical(), to.Physical(), int(to.Scale)-int(from.Scale)
	for i := range n {
		v, fits := exactAt(src, source, i), true
		if shift != 0 {
			v, fits = v.Rescale(shift)
		}
		switch {
		case !fits || to.Kind == types.KindDecimal && !v.FitsDigits(int(to.Precision)):
			return sqlerr.New(sqlerr.OutOfRange, "a value of type %s does not fit in %s", from, to)
		case target == types.PhysInt32:
			kernel.As[int32](dst)[i] = int32(v.Lo)
		case target == types.PhysInt64:
			kernel.As[int64](dst)[i] = int64(v.Lo)
		default:
			kernel.As[types.Int128](dst)[i] = v
		}
	}
	return nil
}

// exactAt returns an integer, or the unscaled digits of a decimal.
func exactAt(values []byte, physical types.Physical, i int) types.Int128 {
	switch physical {
	case types.PhysInt16:
		return types.Int128From(int64(kernel.As[int16](values)[i]))
	case types.PhysInt32:
		return types.Int128From(int64(kernel.As[int32](values)[i]))
	case types.PhysInt64:
		return types.Int128From(kernel.As[int64](values)[i])
	default:
		return kernel.As[types.Int128](values)[i]
	}
}
