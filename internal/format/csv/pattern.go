package csv

import (
	"strings"
	"time"

	"github.com/weirdb/weir/internal/types"
)

// patternLetters may follow a % in dateformat and timestampformat, which are patterns as for strptime.
const patternLetters = "YymdebBhaAHIMSfgnpzZ%"

var patternShorthands = strings.NewReplacer("%%", "%%", "%-", "%", "%F", "%Y-%m-%d", "%T", "%H:%M:%S", "%D", "%m/%d/%y", "%R", "%H:%M")

// parsePattern returns a pattern without shorthands. It reports false unless that is valid and has a year.
func parsePattern(pattern string) (string, bool) {
	pattern = patternShorthands.Replace(pattern)
	hasYear := false
	for i := 0; i < len(pattern); i++ {
		if pattern[i] != '%' {
			continue
		}
		if i++; i == len(pattern) || strings.IndexByte(patternLetters, pattern[i]) < 0 {
			return "", false
		}
		hasYear = hasYear || pattern[i]|0x20 == 'y'
	}
	return pattern, hasYear
}

// patternOrder returns the order of a pattern's day, month and year, or 0. Dates in other forms are taken to share it.
func patternOrder(pattern string) spellings {
	day, month := max(strings.Index(pattern, "%d"), strings.Index(pattern, "%e")), strings.Index(pattern, "%m")
	year := max(strings.Index(pattern, "%Y"), strings.Index(pattern, "%y"))
	switch {
	case day < 0 || month < 0:
		return 0
	case year < day && day < month:
		return yearDayMonth
	case year < month && month < day:
		return yearFirst
	case day < month:
		return dayFirst
	}
	return monthFirst
}

// scanPattern reads a date or a timestamp by a pattern from parsePattern.
func scanPattern(text []byte, pattern string) (m moment, ok bool) {
	c, p := cursor{text: text}, patternParts{month: 1, day: 1}
	for i := 0; i < len(pattern) && !c.failed; i++ {
		if pattern[i] != '%' {
			c.failed = len(c.text) == 0 || c.text[0] != pattern[i]
			c.text = c.text[min(1, len(c.text)):]
			continue
		}
		i++
		p.read(&c, pattern[i])
	}
	if p.halfDay {
		p.hour = c.hourOfDay(p.hour, p.pm)
	}
	p.clock += c.micros(p.hour, p.minute, p.second)
	p.days, ok = types.MakeDate(p.year, p.month, p.day)
	return p.moment, ok && p.year > 0 && c.done()
}

type patternParts struct {
	moment
	year, month, day, hour, minute, second int64
	halfDay, pm                            bool
}

func (p *patternParts) read(c *cursor, letter byte) {
	switch letter {
	case 'Y':
		p.year, _ = c.number(4, 4)
	case 'y':
		p.year, _ = c.number(2, 2)
		p.year = inCentury(p.year)
	case 'm':
		p.month, _ = c.number(1, 2)
	case 'd', 'e':
		c.accept(" ")
		p.day, _ = c.number(1, 2)
	case 'b', 'B', 'h':
		p.month = c.month()
	case 'a', 'A':
		c.weekday()
	case 'H', 'I':
		p.hour, _ = c.number(1, 2)
		p.hasClock = true
	case 'M':
		p.minute, _ = c.number(1, 2)
	case 'S':
		p.second, _ = c.number(1, 2)
	case 'f', 'g', 'n':
		p.clock = c.fraction()
	case 'p':
		if p.halfDay, p.pm = true, c.accept("pm"); !p.pm {
			c.expect("am")
		}
	case 'z', 'Z':
		p.offset, p.zoned = c.zone(), true
	default:
		c.expect("%")
	}
}

func (c *cursor) weekday() {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if name := day.String(); c.accept(name) || c.accept(name[:3]) {
			return
		}
	}
	c.failed = true
}
