package csv

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// spellings is a set of the ways in which a column's values may be written.
type spellings uint16

const (
	pointNumber spellings = 1 << iota
	commaNumber
	trueFalse
	yesNo
	tOrF
	dayFirst
	monthFirst
	yearFirst
	timeOfDay
	// yearDayMonth is never inferred. It keeps dates that look like ISO's from being read as such.
	yearDayMonth

	numbers  = pointNumber | commaNumber
	booleans = trueFalse | yesNo | tOrF
	moments  = dayFirst | monthFirst | yearFirst
	orders   = moments | yearDayMonth
)

var (
	booleanWords = [...]string{"false", "true", "no", "yes", "f", "t"}
	nullWords    = [...]string{"null", "na", "n/a", "#n/a", "none", "nil", `\N`}
)

// findWord returns the place of a text among words, in any case, or -1.
func findWord(words []string, text []byte) int {
	if len(text) > len("false") || isDigit(text[0]) {
		return -1
	}
	for i, word := range words {
		if len(word) == len(text) && strings.EqualFold(word, asString(text)) {
			return i
		}
	}
	return -1
}

// nullWord returns the set that has just the word for NULL that text is, or 0.
func nullWord(text []byte) uint16 { return 1 << (findWord(nullWords[:], text) + 1) >> 1 }

func scanBoolean(text []byte) (value bool, spelling spellings) {
	if i := findWord(booleanWords[:], text); i >= 0 {
		return i%2 == 1, trueFalse << (i / 2)
	}
	return false, 0
}

// trimScalar also cuts the no-break spaces that come with text copied from a page.
func trimScalar(text []byte) []byte {
	if len(text) > 0 && isDigit(text[0]) && isDigit(text[len(text)-1]) {
		return text
	}
	return bytes.TrimSpace(text)
}

// isGivenNull reports whether a value is one of the texts that were given for NULL.
func isGivenNull(options *protocol.CSV, value []byte) bool {
	for _, null := range options.Nulls {
		if string(value) == null {
			return true
		}
	}
	return false
}

// scanAnyMoment tries the patterns that were given, and then the common forms.
func scanAnyMoment(options *protocol.CSV, text []byte, order spellings) (moment, bool) {
	for _, pattern := range [...]string{options.DateFormat, options.TimestampFormat} {
		if pattern != "" {
			if m, ok := scanPattern(text, pattern); ok {
				return m, true
			}
		}
	}
	return scanMoment(text, order)
}

// A converter makes values of one column's fields, in any of the forms that the column allows.
type converter struct {
	*protocol.CSVColumn
	options *protocol.CSV
	scratch []byte
}

func (c *converter) takesAnything() bool { return c.Type == types.Text }

// isNullText reports whether a field of a text column is NULL. One in quotes never is.
func (c *converter) isNullText(value []byte, quoted bool) bool {
	return value == nil || (!quoted || c.options.QuotedNulls) && (len(value) == 0 && len(c.options.Nulls) == 0 || isGivenNull(c.options, value))
}

// value converts a field of a column that is not text, and reports whether it could.
func (c *converter) value(text []byte, quoted bool) (types.Value, bool) {
	if c.Type == types.Bytes {
		if c.isNullText(text, quoted) {
			return types.Null, true
		}
		return c.cast(text)
	}
	trimmed := trimScalar(text)
	if len(trimmed) == 0 || isGivenNull(c.options, text) || isGivenNull(c.options, trimmed) || c.NullWords != 0 && c.NullWords&nullWord(trimmed) != 0 {
		return types.Null, true
	}
	switch {
	case c.Type.IsNumeric():
		return c.number(trimmed)
	case c.Type.IsMoment():
		return c.moment(trimmed)
	case c.Type == types.Bool:
		if value, spelling := scanBoolean(trimmed); spelling != 0 {
			return types.BoolValue(value), true
		}
	case c.Type == types.Time:
		if clock, ok := scanClock(trimmed); ok {
			return types.IntValue(clock), true
		}
	}
	return c.cast(trimmed)
}

// cast reads a value as a cast from text does, which is more lenient than an inferred type may be.
func (c *converter) cast(text []byte) (types.Value, bool) {
	if c.Inferred {
		return types.Value{}, false
	}
	value, err := nested.Parse(c.Type, asString(text))
	return value, err == nil
}

func (c *converter) number(text []byte) (types.Value, bool) {
	n, ok := scanNumber(c.scratch, text, c.Decimal, c.Thousands)
	switch {
	case !ok && c.Type.IsFloat():
		value, ok := nonFinite(text)
		return types.FloatValue(value), ok
	case !ok, n.code && c.Inferred:
		return types.Value{}, false
	case c.Type.IsFloat():
		value, err := strconv.ParseFloat(asString(n.plain), 8*c.Type.Width())
		return types.FloatValue(value), err == nil && (!c.Inferred || n.passesForDouble(value))
	case c.Type.IsInteger():
		// 12.0 is an integer, but 12.000 may be twelve thousand.
		whole, fraction, _ := bytes.Cut(n.plain, []byte("."))
		value, err := strconv.ParseInt(asString(whole), 10, 8*c.Type.Width())
		return types.IntValue(value), err == nil && n.scale != 3 && len(bytes.TrimLeft(fraction, "0")) == 0
	}
	if lost := n.scale - int(c.Type.Scale); c.Inferred && (n.exponent || lost > 0 && len(bytes.TrimLeft(n.plain[len(n.plain)-lost:], "0")) > 0) {
		return types.Value{}, false
	}
	value, err := types.Parse(c.Type, asString(n.plain))
	return value, err == nil
}

func (c *converter) moment(text []byte) (types.Value, bool) {
	m, ok := scanAnyMoment(c.options, text, spellings(c.Spellings))
	switch {
	case !ok && (m.ordered || spellings(c.Spellings)&yearDayMonth != 0):
		// A cast would take the month to be first.
		return types.Value{}, false
	case !ok:
		return c.cast(text)
	case c.Inferred && m.hasClock && m.zoned != (c.Type == types.TimestampTZ):
		return types.Value{}, false
	case c.Type == types.Date:
		return types.IntValue(m.days), m.clock == 0 || !c.Inferred
	case c.Type == types.TimestampTZ:
		m.clock -= m.offset
	}
	micros, ok := types.MakeTimestamp(m.days, m.clock)
	return types.IntValue(micros), ok
}
