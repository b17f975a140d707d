package parquet

import (
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// checkRange refuses n converted values if the column's type cannot hold one. Kernels rely on a
// decimal's precision, and some writers store an infinite date or timestamp as the largest integer.
func (c *column) checkRange(values []byte, n int) error {
	switch t := c.typ; {
	case t == types.Date:
		if days, found := firstOutside(kernel.As[int32](values)[:n], types.MinDate, types.MaxDate); found {
			return sqlerr.New(sqlerr.DatetimeOverflow, "a date %d days from 1970 is infinite or out of range", days)
		}
	case t == types.Timestamp || t == types.TimestampTZ:
		if micros, found := firstOutside(kernel.As[int64](values)[:n], types.MinTimestamp, types.MaxTimestamp); found {
			return sqlerr.New(sqlerr.DatetimeOverflow, "a timestamp %d microseconds from 1970 is infinite or out of range", micros)
		}
	case t.Kind == types.KindDecimal && t.Precision <= types.MaxShortPrecision && c.conversion != fromBigEndian:
		// Converting from bytes has checked the digits, and a wider type holds any int64.
		most := int64(types.Pow10(int(t.Precision)).Lo) - 1
		if _, found := firstOutside(kernel.As[int64](values)[:n], -most, most); found {
			return errTooManyDigits(t)
		}
	}
	return nil
}

func errTooManyDigits(t types.Type) error { return corrupt("a value does not fit in %s", t) }

func firstOutside[T int32 | int64](values []T, low, high T) (T, bool) {
	var rows [256]int32
	for len(values) > 0 {
		n := min(len(values), len(rows))
		if outside := kernel.SelectRange(rows[:], values[:n], low, high, false); len(outside) > 0 {
			return values[outside[0]], true
		}
		values = values[n:]
	}
	return 0, false
}
