package expr

import (
	"math"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// These come after the overloads of time.go, which a literal that suits both prefers.
func init() {
	clock, span, date := types.Time, types.Interval, types.Date
	register(
		function{name: "+", params: signature{clock, span}, result: clock, run: shiftTime(1)},
		function{name: "+", params: signature{span, clock}, result: clock, bind: bindSwapped},
		function{name: "-", params: signature{clock, span}, result: clock, run: shiftTime(-1)},
		function{name: "-", params: signature{clock, clock}, result: span, run: pairwise(func(a, b int64) (types.Span, error) {
			return types.Span{Micros: a - b}, nil
		})},
		function{name: "+", params: signature{date, clock}, result: types.Timestamp, traits: fails, run: pairwise(func(days int32, micros int64) (int64, error) {
			return makeTimestamp(int64(days), micros)
		})},
		function{name: "+", params: signature{clock, date}, result: types.Timestamp, bind: bindSwapped},
		function{
			name: "make_time", params: signature{types.Int64, types.Int64, types.Float64}, result: clock, traits: fails, run: each(makeTime),
			doc: "The time of an hour, a minute and a second.",
		},
	)
}

func timeOfDay(micros int64) (int64, error) {
	_, clock := types.SplitTimestamp(micros)
	return clock, nil
}

// shiftTime wraps around midnight, so an interval's days and months count for nothing.
func shiftTime(sign int64) routine {
	return pairwise(func(micros int64, s types.Span) (int64, error) {
		return timeOfDay(micros + sign*(s.Micros%types.MicrosPerDay))
	})
}

// timeCast is castRoutine between a time and another type of fixed width.
func timeCast(from, to types.Type) routine {
	switch {
	case to == types.Interval:
		return unary(func(micros int64) (types.Span, error) { return types.Span{Micros: micros}, nil })
	case from == types.Interval:
		return unary(func(s types.Span) (int64, error) { return timeOfDay(s.Micros) })
	case from == types.Timestamp || from == types.TimestampTZ:
		return unary(timeOfDay)
	default:
		return nil
	}
}

func makeTime(c *invocation, i int) (int64, error) {
	hour, minute, second := arg[int64](c, 0, i), arg[int64](c, 1, i), arg[float64](c, 2, i)
	micros := hour*types.MicrosPerHour + minute*types.MicrosPerMinute + int64(math.RoundToEven(second*types.MicrosPerSecond))
	if uint64(hour) <= 24 && uint64(minute) < 60 && second >= 0 && second <= 60 && micros <= types.MicrosPerDay {
		return micros, nil
	}
	return 0, sqlerr.New(sqlerr.DatetimeOverflow, "time field value out of range: %d:%02d:%02g", hour, minute, second)
}
