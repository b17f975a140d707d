package csv

import (
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/types"
)

// A TimePattern is the checked value of a dateformat or timestampformat option. JSON's mean the same as CSV's.
type TimePattern string

// ParseTimePattern checks an option's value.
func ParseTimePattern(o format.Option) (TimePattern, error) {
	pattern, err := datePattern(o)
	return TimePattern(pattern), err
}

// Read returns microseconds since 1970, which are in UTC if the text has a zone.
func (p TimePattern) Read(text []byte) (micros int64, zoned, ok bool) {
	if p == "" {
		return 0, false, false
	}
	m, ok := scanPattern(text, string(p))
	return m.days*types.MicrosPerDay + m.clock - m.offset, m.zoned, ok
}
