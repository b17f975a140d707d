package types

import (
	"math"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

// spanUnit is one unit of an interval; exactly one length is set.
type spanUnit struct {
	name                 string
	months, days, micros int64
}

var spanUnits = func() map[string]spanUnit {
	units := map[string]spanUnit{}
	for _, unit := range []spanUnit{
		{name: "microsecond microseconds us usec usecs usecond useconds", micros: 1},
		{name: "millisecond milliseconds ms msec msecs msecond mseconds", micros: 1000},
		{name: "second seconds s sec secs", micros: MicrosPerSecond},
		{name: "minute minutes m min mins", micros: MicrosPerMinute},
		{name: "hour hours h hr hrs", micros: MicrosPerHour},
		{name: "day days d", days: 1},
		{name: "week weeks w", days: 7},
		{name: "month months mon mons", months: 1},
		{name: "quarter quarters qtr", months: 3},
		{name: "year years y yr yrs", months: 12},
		{name: "decade decades dec decs", months: 120},
		{name: "century centuries c cent", months: 1200},
		{name: "millennium millenniums millennia mil mils", months: 12000},
	} {
		spellings := strings.Fields(unit.name)
		unit.name = spellings[0]
		for _, spelling := range spellings {
			units[spelling] = unit
		}
	}
	return units
}()

// UnitName returns the singular name of a unit of time, such as "minute" for "mins". Other words are returned in lower case.
func UnitName(word string) string {
	word = strings.ToLower(word)
	if unit, ok := spanUnits[word]; ok {
		return unit.name
	}
	return word
}

// spanSum adds up an interval's parts in more bits than they may end with.
type spanSum struct {
	months, days, micros Int128
	overflow             bool
}

func parseSpan(text string) (Value, error) {
	var sum spanSum
	lower := strings.ToLower(text)
	read := sum.readWords
	if strings.HasPrefix(lower, "p") {
		read = sum.readISO
	}
	if !read(lower) {
		return Value{}, badSyntax(Interval, text)
	}
	span := Span{Months: int32(sum.months.Lo), Days: int32(sum.days.Lo), Micros: int64(sum.micros.Lo)}
	if sum.overflow || Int128From(int64(span.Months)) != sum.months || Int128From(int64(span.Days)) != sum.days || !sum.micros.IsInt64() {
		return Value{}, sqlerr.New(sqlerr.DatetimeOverflow, "interval out of range: %s", quote(text))
	}
	return SpanValue(span), nil
}

func cutAmount(text string) (n number, rest string, ok bool) {
	n.negative, rest = cutSign(text)
	n.whole, rest = cutDigits(strings.TrimLeft(rest, " "))
	if strings.HasPrefix(rest, ".") {
		n.fraction, rest = cutDigits(rest[1:])
	}
	return n, rest, len(n.whole)+len(n.fraction) > 0
}

// add lets a fraction spill into the smaller parts; that of a year or more rounds to months.
func (s *spanSum) add(n number, unit spanUnit) {
	const fractionDigits = 18
	whole, fits := number{negative: n.negative, whole: n.whole}.at(0)
	s.overflow = s.overflow || !fits || !whole.IsInt64()
	digits, _ := number{negative: n.negative, fraction: n.fraction}.at(fractionDigits)
	amount, fraction := int64(whole.Lo), float64(int64(digits.Lo))/math.Pow10(fractionDigits)

	months, days := math.Modf(fraction * float64(unit.months))
	if unit.months >= 12 {
		months, days = math.RoundToEven(fraction*float64(unit.months)), 0
	}
	days, partOfDay := math.Modf(days*30 + fraction*float64(unit.days))
	micros := math.RoundToEven(partOfDay*MicrosPerDay + fraction*float64(unit.micros))
	s.months = s.months.Add(Mul64(amount, unit.months)).Add(Int128From(int64(months)))
	s.days = s.days.Add(Mul64(amount, unit.days)).Add(Int128From(int64(days)))
	s.micros = s.micros.Add(Mul64(amount, unit.micros)).Add(Int128From(int64(micros)))
}

// readWords reads forms such as "1 year 2 mons", "1-2", "3 04:05:06" and "@ 5 min ago".
func (s *spanSum) readWords(text string) bool {
	text, ago := strings.CutSuffix(strings.TrimPrefix(text, "@"), " ago")
	for ok := true; ok; {
		if text, ok = s.readPart(strings.TrimLeft(text, " \t,")); ok && text == "" {
			if ago {
				s.months, s.days, s.micros = s.months.Neg(), s.days.Neg(), s.micros.Neg()
			}
			return true
		}
	}
	return false
}

func (s *spanSum) readPart(text string) (rest string, ok bool) {
	n, rest, ok := cutAmount(text)
	switch {
	case !ok:
		return "", false
	case strings.HasPrefix(rest, ":"):
		_, unsigned := cutSign(text)
		micros, rest, ok := cutClock(unsigned)
		// A clock of 2^63 microseconds wraps. It is the least interval's, and the sum is checked at the end.
		s.overflow = s.overflow || micros < 0 && micros != math.MinInt64
		s.micros = s.micros.Add(Int128{Lo: uint64(micros)}.negatedIf(n.negative))
		return rest, ok
	case strings.HasPrefix(rest, "-") && n.fraction == "":
		months, rest := cutDigits(rest[1:])
		s.add(n, spanUnits["year"])
		s.add(number{negative: n.negative, whole: months}, spanUnits["month"])
		return rest, months != "" && digitsValue(months) < 12
	}
	rest = strings.TrimLeft(rest, " \t")
	after := strings.TrimLeft(rest, "abcdefghijklmnopqrstuvwxyz")
	word := rest[:len(rest)-len(after)]
	if _, next, _ := cutAmount(rest); rest == "" {
		word = "second"
	} else if word == "" && strings.HasPrefix(next, ":") {
		word = "day"
	}
	unit, ok := spanUnits[word]
	s.add(n, unit)
	return after, ok
}

// readISO reads ISO 8601's form, such as "p1y2m3dt4h5m6s".
func (s *spanSum) readISO(text string) bool {
	date, clock, _ := strings.Cut(text[1:], "t")
	return date+clock != "" &&
		s.readDesignators(date, "ymwd", "year", "month", "week", "day") &&
		s.readDesignators(clock, "hms", "hour", "minute", "second")
}

func (s *spanSum) readDesignators(text, letters string, units ...string) bool {
	for text != "" {
		n, rest, ok := cutAmount(text)
		if !ok || rest == "" || strings.IndexByte(letters, rest[0]) < 0 {
			return false
		}
		s.add(n, spanUnits[units[strings.IndexByte(letters, rest[0])]])
		text = rest[1:]
	}
	return true
}
