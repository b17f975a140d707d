package parquet

import (
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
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
	case t == types.Time:
		if micros, found := firstOutside(kernel.As[int64](values)[:n], 0, types.MicrosPerDay); found {
			return sqlerr.New(sqlerr.DatetimeOverflow, "a time %d microseconds from midnight is not a time of day", micros)
		}
	case t == types.Text && c.bare:
		views := kernel.As[frame.View](values)[:n]
		for i := range views {
			if !utf8.Valid(views[i].Bytes()) {
				return sqlerr.New(sqlerr.BadText, "a value is not UTF-8 text").WithHint("read it without binary_as_string")
			}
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
