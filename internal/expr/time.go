package expr

import (
	"math"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func init() {
	date, span, number, double := types.Date, types.Interval, types.Int64, types.Float64
	register(
		function{name: "+ -", params: signature{date, span}, result: types.Timestamp, bind: bindDateAs(types.Timestamp)},
		function{name: "+", params: signature{span, date}, result: types.Timestamp, bind: bindSwapped},
		function{name: "+", params: signature{date, number}, result: date, traits: fails, run: addDays(1)},
		function{name: "+", params: signature{number, date}, result: date, bind: bindSwapped},
		function{name: "-", params: signature{date, number}, result: date, traits: fails, run: addDays(-1)},
		function{name: "-", params: signature{date, date}, result: types.Int32, traits: fails, run: pairwise(subtractDates)},
		function{name: "+", params: signature{span, span}, result: span, traits: fails, run: addSpans(1)},
		function{name: "-", params: signature{span, span}, result: span, traits: fails, run: addSpans(-1)},
		function{name: "-", params: signature{span}, result: span, traits: fails, run: unary(func(s types.Span) (types.Span, error) {
			return combineSpans(types.Span{}, s, -1)
		})},
		function{name: "*", params: signature{span, double}, result: span, traits: fails, run: pairwise(multiplySpan)},
		function{name: "*", params: signature{double, span}, result: span, bind: bindSwapped},
		function{name: "/", params: signature{span, double}, result: span, traits: fails, run: pairwise(divideSpan)},
		function{
			name: "make_date", params: signature{number, number, number}, result: date, traits: fails, run: each(makeDate),
			doc: "The date of a year, a month and a day.",
		},
		function{
			name: "to_timestamp", params: signature{double}, result: types.TimestampTZ, traits: fails, run: unary(fromEpoch),
			doc: "The instant that is so many seconds after 1970 began in UTC.",
		},
		function{name: "timezone", params: signature{types.Text, date}, result: types.Timestamp, bind: bindDateAs(types.TimestampTZ)},
	)
	for _, pair := range [][2]types.Type{{types.TimestampTZ, types.Timestamp}, {types.Timestamp, types.TimestampTZ}} {
		moment, other := pair[0], pair[1]
		register(
			function{name: "+", params: signature{moment, span}, result: moment, traits: fails, run: shiftTimestamp(1)},
			function{name: "+", params: signature{span, moment}, result: moment, bind: bindSwapped},
			function{name: "-", params: signature{moment, span}, result: moment, traits: fails, run: shiftTimestamp(-1)},
			function{name: "-", params: signature{moment, moment}, result: span, traits: fails, run: pairwise(subtractTimestamps)},
			function{
				name: "timezone", params: signature{types.Text, moment}, result: other, traits: fails | costly, prepare: prepareTimezone,
				doc: "AT TIME ZONE: an instant as a zone's clocks read it, or the reverse.",
			},
			function{name: "timezone", params: signature{span, moment}, result: other, traits: fails, run: offsetTimestamp(moment)},
		)
	}
}

func bindSwapped(name string, args []*Expr) (*Expr, error) { return Call(name, args[1], args[0]) }

// bindDateAs resolves a call again, with its date cast.
func bindDateAs(t types.Type) func(string, []*Expr) (*Expr, error) {
	return func(name string, args []*Expr) (*Expr, error) {
		for i, arg := range args {
			if arg.Type == types.Date {
				args[i] = convert(arg, t)
			}
		}
		return Call(name, args...)
	}
}

func makeTimestamp(days, clock int64) (int64, error) {
	micros, ok := types.MakeTimestamp(days, clock)
	if !ok {
		return 0, outOfRange(types.Timestamp)
	}
	return micros, nil
}

func fitsInt32(v int64) bool { return v == int64(int32(v)) }

func addDays(sign int64) routine {
	return pairwise(func(date int32, days int64) (int32, error) {
		sum := int64(date) + sign*days
		if !fitsInt32(days) || sum < types.MinDate || sum > types.MaxDate {
			return 0, outOfRange(types.Date)
		}
		return int32(sum), nil
	})
}

func subtractDates(a, b int32) (int32, error) {
	if !fitsInt32(int64(a) - int64(b)) {
		return 0, outOfRange(types.Int32)
	}
	return a - b, nil
}

func addSpans(sign int64) routine {
	return pairwise(func(a, b types.Span) (types.Span, error) { return combineSpans(a, b, sign) })
}

func combineSpans(a, b types.Span, sign int64) (types.Span, error) {
	months, days := int64(a.Months)+sign*int64(b.Months), int64(a.Days)+sign*int64(b.Days)
	micros := types.Mul64(sign, b.Micros).Add(types.Int128From(a.Micros))
	if !fitsInt32(months) || !fitsInt32(days) || !micros.IsInt64() {
		return a, outOfRange(types.Interval)
	}
	return types.Span{Months: int32(months), Days: int32(days), Micros: int64(micros.Lo)}, nil
}

func multiplySpan(s types.Span, factor float64) (types.Span, error) {
	return scaleSpan(s, func(part float64) float64 { return part * factor })
}

func divideSpan(s types.Span, divisor float64) (types.Span, error) {
	if divisor == 0 {
		return s, errDivisionByZero
	}
	return scaleSpan(s, func(part float64) float64 { return part / divisor })
}

// scaleSpan lets the fraction of a month spill into days, and that of a day into time.
func scaleSpan(s types.Span, scale func(float64) float64) (types.Span, error) {
	const secondsPerDay = types.MicrosPerDay / types.MicrosPerSecond
	toMillionths := func(v float64) float64 { return math.RoundToEven(v*1e6) / 1e6 }
	months, partOfMonth := math.Modf(scale(float64(s.Months)))
	days, partOfDay := math.Modf(scale(float64(s.Days)))
	spiltDays, spiltPart := math.Modf(toMillionths(partOfMonth * 30))
	seconds := toMillionths((partOfDay + spiltPart) * secondsPerDay)
	carried := math.Trunc(seconds / secondsPerDay)
	days, seconds = days+spiltDays+carried, seconds-carried*secondsPerDay
	micros := math.RoundToEven(scale(float64(s.Micros)) + seconds*types.MicrosPerSecond)
	if math.Abs(months) <= math.MaxInt32 && math.Abs(days) <= math.MaxInt32 && math.Abs(micros) < 0x1p63 {
		return types.Span{Months: int32(months), Days: int32(days), Micros: int64(micros)}, nil
	}
	return s, outOfRange(types.Interval)
}

// shiftTimestamp adds months, stopping at the month's end, then days, then time.
func shiftTimestamp(sign int64) routine {
	return pairwise(func(micros int64, s types.Span) (int64, error) {
		days, clock := types.SplitTimestamp(micros)
		if s.Months != 0 {
			year, month, day := types.Civil(days)
			months := year*12 + month - 1 + sign*int64(s.Months)
			year = floorDivide(months, 12)
			month = months - year*12 + 1
			var ok bool
			if days, ok = types.MakeDate(year, month, 1); !ok {
				return 0, outOfRange(types.Timestamp)
			}
			days += min(day, types.DaysInMonth(year, month)) - 1
		}
		moreDays, moreClock := types.SplitTimestamp(s.Micros)
		return makeTimestamp(days+sign*(int64(s.Days)+moreDays), clock+sign*moreClock)
	})
}

func floorDivide(a, positive int64) int64 { return a/positive + (a%positive)>>63 }

func subtractTimestamps(a, b int64) (types.Span, error) {
	micros := a - b
	if (a^b)&(a^micros) < 0 {
		return types.Span{}, outOfRange(types.Interval)
	}
	return types.Span{Days: int32(micros / types.MicrosPerDay), Micros: micros % types.MicrosPerDay}, nil
}

func makeDate(c *invocation, i int) (int32, error) {
	year, month, day := arg[int64](c, 0, i), arg[int64](c, 1, i), arg[int64](c, 2, i)
	days, ok := types.MakeDate(year-year>>63, month, day) // the year -1 is 1 BC
	if !ok || year == 0 {
		return 0, sqlerr.New(sqlerr.DatetimeOverflow, "date field value out of range: %d-%02d-%02d", year, month, day)
	}
	return int32(days), nil
}

func fromEpoch(seconds float64) (int64, error) {
	whole, fraction := math.Modf(seconds)
	if math.Abs(whole) < math.MaxInt64/types.MicrosPerSecond {
		return makeTimestamp(0, int64(whole)*types.MicrosPerSecond+int64(math.RoundToEven(fraction*types.MicrosPerSecond)))
	}
	return 0, outOfRange(types.Timestamp)
}

func addMicros(micros, more int64) (int64, error) {
	days, clock := types.SplitTimestamp(micros)
	moreDays, moreClock := types.SplitTimestamp(more)
	return makeTimestamp(days+moreDays, clock+moreClock)
}

func offsetTimestamp(from types.Type) routine {
	return pairwise(func(offset types.Span, micros int64) (int64, error) {
		if offset.Months != 0 || offset.Days != 0 {
			return 0, sqlerr.New(sqlerr.BadParameter, "an interval that is a time zone must not include months or days")
		}
		if from == types.Timestamp {
			return addMicros(micros, -offset.Micros)
		}
		return addMicros(micros, offset.Micros)
	})
}

func prepareTimezone(_ *compiler, e *Expr) routine {
	zones := lastParsed[types.Zone]{parse: parseZone}
	return each(func(c *invocation, i int) (int64, error) {
		zone, err := zones.get(c.text(0, i))
		if err != nil {
			return 0, err
		}
		micros := arg[int64](c, 1, i)
		if e.Type == types.Timestamp {
			return addMicros(micros, zone.OffsetAt(micros))
		}
		return addMicros(micros, -zone.OffsetOf(micros))
	})
}

// parseZone takes an offset as POSIX and PostgreSQL do: UTC+2 is west of Greenwich.
func parseZone(name string) (types.Zone, error) {
	offset := strings.TrimPrefix(strings.TrimPrefix(strings.ToUpper(name), "UTC"), "GMT")
	if micros, ok := types.ParseOffset(offset); ok {
		return types.FixedZone(int(-micros / types.MicrosPerSecond)), nil
	}
	return types.LoadZone(name)
}
