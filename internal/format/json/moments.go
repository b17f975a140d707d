package json

import (
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/format/csv"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// moments reads dates and timestamps: each by the user's pattern if there is one, or else in ISO 8601's usual form.
type moments struct{ datePattern, timestampPattern csv.TimePattern }

func newMoments(options *protocol.JSON) moments {
	return moments{csv.TimePattern(options.DateFormat), csv.TimePattern(options.TimestampFormat)}
}

func parseMomentFormat(o format.Option) (string, error) {
	pattern, err := csv.ParseTimePattern(o)
	return string(pattern), err
}

// parse returns the kind of a string, and its microseconds since 1970 unless that is otherStrings.
func (m moments) parse(text []byte) (int64, kinds) {
	if micros, _, ok := m.datePattern.Read(text); ok && micros%types.MicrosPerDay == 0 {
		return micros, dates
	}
	if micros, zoned, ok := m.timestampPattern.Read(text); ok && zoned {
		return micros, zonedTimestamps
	} else if ok {
		return micros, timestamps
	}
	micros, kind := parseISO(text)
	if kind == dates && m.datePattern != "" || kind != dates && m.timestampPattern != "" {
		return 0, otherStrings
	}
	return micros, kind
}

// mayCast reports whether a cast could read a string without guessing the order of its day and month.
func (m moments) mayCast(text []byte) bool {
	for i, c := range text[:min(len(text), 3)] {
		if i > 0 && (c == '/' || c == '.' || c == '-') {
			return false
		}
	}
	return m == moments{}
}

// digitsAt returns the number of n digits at text[i], or a negative one.
func digitsAt(text []byte, i, n int) (v int64) {
	if i+n > len(text) {
		return -1
	}
	for _, c := range text[i : i+n] {
		if c-'0' > 9 {
			return -1
		}
		v = v*10 + int64(c-'0')
	}
	return v
}

func parseISO(text []byte) (int64, kinds) {
	const dateLength = len("2006-01-02")
	if len(text) < dateLength || text[4] != '-' || text[7] != '-' {
		return 0, otherStrings
	}
	year := digitsAt(text, 0, 4)
	days, ok := types.MakeDate(year, digitsAt(text, 5, 2), digitsAt(text, 8, 2))
	if !ok || year < 1 {
		return 0, otherStrings
	}
	if len(text) == dateLength {
		return days * types.MicrosPerDay, dates
	}
	clock, zone := cutClock(text[dateLength+1:])
	micros := days*types.MicrosPerDay + clock
	switch {
	case clock < 0 || text[dateLength] != 'T' && text[dateLength] != ' ':
	case len(zone) == 0:
		return micros, timestamps
	case string(zone) == "Z" || string(zone) == " UTC":
		return micros, zonedTimestamps
	default:
		if offset, ok := types.ParseOffset(asString(zone)); ok {
			return micros - offset, zonedTimestamps
		}
	}
	return 0, otherStrings
}

// cutClock reads hh:mm[:ss[.fraction]], and drops what is finer than a microsecond. It is negative if there is none.
func cutClock(text []byte) (micros int64, rest []byte) {
	hour, minute, second, i := digitsAt(text, 0, 2), digitsAt(text, 3, 2), int64(0), len("15:04")
	if hour < 0 || hour > 23 || minute < 0 || minute > 59 || text[2] != ':' {
		return -1, nil
	}
	if i < len(text) && text[i] == ':' {
		if second, i = digitsAt(text, i+1, 2), i+3; second < 0 || second > 59 {
			return -1, nil
		}
		if digitsAt(text, i+1, 1) >= 0 && text[i] == '.' {
			i++
			for unit := int64(types.MicrosPerSecond / 10); i < len(text) && text[i]-'0' <= 9; i, unit = i+1, unit/10 {
				micros += unit * int64(text[i]-'0')
			}
		}
	}
	return micros + ((hour*60+minute)*60+second)*types.MicrosPerSecond, text[i:]
}
