package csv

import (
	"bytes"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// A moment is a date, with perhaps a time of day and an offset from UTC, both in microseconds.
type moment struct {
	days, clock, offset int64
	hasClock, zoned     bool
	// ordered says that the date was three numbers whose order had to be known.
	ordered bool
}

// A cursor reads the parts of a date. After a part fails to match, failed stays set.
type cursor struct {
	text   []byte
	failed bool
}

// number reads from least up to most digits, and also returns how many there were.
func (c *cursor) number(least, most int) (value int64, digits int) {
	for digits < most && digits < len(c.text) && isDigit(c.text[digits]) {
		value, digits = value*10+int64(c.text[digits]-'0'), digits+1
	}
	c.text, c.failed = c.text[digits:], c.failed || digits < least
	return value, digits
}

// accept passes over a word, in any case, if it is next.
func (c *cursor) accept(word string) bool {
	if len(c.text) < len(word) || !strings.EqualFold(asString(c.text[:len(word)]), word) {
		return false
	}
	c.text = c.text[len(word):]
	return true
}

func (c *cursor) expect(word string) { c.failed = !c.accept(word) || c.failed }

func (c *cursor) atDigit() bool { return len(c.text) > 0 && isDigit(c.text[0]) }

// month reads an English name, whole or in three letters.
func (c *cursor) month() int64 {
	for m := time.January; m <= time.December; m++ {
		if name := m.String(); c.accept(name[:3]) {
			_ = c.accept(name[3:]) || m == time.September && c.accept("t")
			return int64(m)
		}
	}
	c.failed = true
	return 0
}

// year reads four digits or two.
func (c *cursor) year() int64 {
	year, digits := c.number(2, 4)
	if c.failed = c.failed || digits == 3; digits == 2 {
		return inCentury(year)
	}
	return year
}

// inCentury puts a year of two digits between 1969 and 2068, as POSIX does.
func inCentury(year int64) int64 { return 1900 + year + 100*int64(kernel.Bit(year < 69)) }

// date reads the common forms. Where all three parts are numbers and the year is not plainly first, order says which is which.
// Without an order, only a date that needs none is read.
func (c *cursor) date(order spellings) (year, month, day int64, ordered bool) {
	if !c.atDigit() {
		month = c.month()
		c.accept(".")
		c.expect(" ")
		day, _ = c.number(1, 2)
		c.accept(",")
		c.expect(" ")
		year, _ = c.number(4, 4)
		return year, month, day, false
	}
	first, width := c.number(1, 4)
	if width == 3 || len(c.text) == 0 || strings.IndexByte("-/. ", c.text[0]) < 0 {
		c.failed = true
		return 0, 0, 0, false
	}
	mark := asString(c.text[:1])
	c.text = c.text[1:]
	named, middleWidth := !c.atDigit(), 0
	if named {
		month = c.month()
	} else {
		month, middleWidth = c.number(1, 2)
		c.failed = c.failed || mark == " "
	}
	c.expect(mark)
	switch {
	case width == 4:
		day, _ = c.number(1, 2)
		c.failed = c.failed || order&yearDayMonth != 0
		return first, month, day, false
	case named:
		return c.year(), month, first, false
	}
	return c.orderedDate(first, month, order, mark == "/" || width == 2 && middleWidth == 2)
}

// orderedDate reads the last of three numbers. Unless shortYear is set it needs four digits, so that 1.2.10 is not a date.
func (c *cursor) orderedDate(first, second int64, order spellings, shortYear bool) (year, month, day int64, ordered bool) {
	last, width := c.number(2, 4)
	c.failed, year = c.failed || width == 3 || width == 2 && !shortYear, last
	if width == 2 {
		year = inCentury(last)
	}
	switch {
	case order&dayFirst != 0:
		return year, second, first, true
	case order&monthFirst != 0:
		return year, first, second, true
	case order == 0:
		c.failed = c.failed || first != second || width == 2 && first != last
		return year, first, second, true
	}
	c.failed = c.failed || order&yearFirst == 0 || width != 2
	return inCentury(first), second, last, true
}

// fraction reads the digits after a second's point as microseconds. Finer ones are dropped, as in the other formats.
func (c *cursor) fraction() int64 {
	value, digits := c.number(1, 9)
	return value * powersOfTen[9-digits] / 1000
}

// clock reads hours and minutes, and optionally seconds, their fraction, and AM or PM.
func (c *cursor) clock() int64 {
	hour, _ := c.number(1, 2)
	c.expect(":")
	minute, _ := c.number(2, 2)
	var second, micros int64
	if c.accept(":") {
		if second, _ = c.number(2, 2); c.accept(".") || c.accept(",") {
			micros = c.fraction()
		}
	}
	before := c.text
	_ = c.accept(" ") || c.accept("\u202f")
	if pm := c.accept("pm"); pm || c.accept("am") {
		hour = c.hourOfDay(hour, pm)
	} else {
		c.text = before
	}
	return c.micros(hour, minute, second) + micros
}

func (c *cursor) hourOfDay(hour int64, pm bool) int64 {
	c.failed = c.failed || hour > 12
	return hour%12 + 12*int64(kernel.Bit(pm))
}

func (c *cursor) micros(hour, minute, second int64) int64 {
	c.failed = c.failed || hour > 23 || minute > 59 || second > 59
	return ((hour*60+minute)*60 + second) * types.MicrosPerSecond
}

// zone reads Z, UTC, GMT or an offset.
func (c *cursor) zone() int64 {
	named := c.accept("z") || c.accept("utc") || c.accept("gmt")
	length := len(c.text) - len(bytes.TrimLeft(c.text, "+-:0123456789"))
	if named && length == 0 {
		return 0
	}
	offset, ok := types.ParseOffset(asString(c.text[:length]))
	c.text, c.failed = c.text[length:], c.failed || !ok
	return offset
}

func (c *cursor) done() bool { return !c.failed && len(c.text) == 0 }

func scanClock(text []byte) (int64, bool) {
	c := cursor{text: text}
	clock := c.clock()
	return clock, c.done()
}

// scanMoment reads a date or a timestamp in one of the common forms.
func scanMoment(text []byte, order spellings) (m moment, ok bool) {
	c := cursor{text: text}
	year, month, day, ordered := c.date(order)
	if m.ordered = ordered; c.failed {
		return m, false
	}
	if m.hasClock = c.accept(" ") || c.accept("t") || c.accept(", "); m.hasClock {
		m.clock = c.clock()
		if m.zoned = len(c.text) > 0; m.zoned {
			c.accept(" ")
			m.offset = c.zone()
		}
	}
	m.days, ok = types.MakeDate(year, month, day)
	return m, ok && year > 0 && c.done()
}
