package csv

import (
	"encoding/binary"
	"math/bits"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// The loops here convert the values that are in their type's usual form, and append the places of the others to rest.
// They read a few bytes past a span, and rely on the byte after it not being a digit.

func load64(text []byte, at int) uint64 { return binary.LittleEndian.Uint64(text[at:]) }

var powersOfTen = [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18}

// digitRun reads the digits that begin a word, and returns their value and count.
func digitRun(word uint64) (value int64, n int) {
	word ^= '0' * eachByte
	n = bits.TrailingZeros64((word+0x76*eachByte|word)&topBits) >> 3
	word <<= 64 - 8*uint(n)
	word = word * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	word = word * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return int64(word * (10000<<32 + 1) >> 32), n
}

// appendDigits reads on from at, and returns the value with the digits added and where they end.
func appendDigits(value int64, text []byte, at int) (int64, int) {
	for {
		run, n := digitRun(load64(text, at))
		if value, at = value*powersOfTen[n]+run, at+n; n < 8 {
			return value, at
		}
	}
}

// usualNumber reads an optional minus, digits without a leading zero, and optionally the mark and more digits: longest bytes at most.
func usualNumber(text []byte, s span, mark byte, longest int) (digits int64, scale int, ok bool) {
	start, end := int(s.start), int(s.end)
	negative := text[start] == '-'
	if start += kernel.Bit(negative); end <= start || end-start > longest {
		return 0, 0, false
	}
	digits, at := appendDigits(0, text, start)
	if at == start || text[start] == '0' && at > start+1 {
		return 0, 0, false
	}
	if at < end && text[at] == mark {
		scale = end - at - 1
		digits, at = appendDigits(digits, text, at+1)
	}
	if negative {
		return -digits, scale, at == end && digits != 0
	}
	return digits, scale, at == end
}

func loadIntegers[T int32 | int64](out []T, text []byte, spans []span, rest []int32) []int32 {
	for i, s := range spans {
		digits, _, ok := usualNumber(text, s, '0', types.MaxShortPrecision)
		if out[i] = T(digits); !ok || int64(T(digits)) != digits {
			rest = append(rest, int32(i))
		}
	}
	return rest
}

// loadFloats divides one exact double by another, which rounds correctly.
func loadFloats(out []float64, text []byte, spans []span, mark byte, rest []int32) []int32 {
	for i, s := range spans {
		digits, scale, ok := usualNumber(text, s, mark, exactDigits)
		if out[i] = float64(digits) / float64(powersOfTen[scale]); !ok {
			rest = append(rest, int32(i))
		}
	}
	return rest
}

func loadDecimals(out []int64, t types.Type, text []byte, spans []span, mark byte, rest []int32) []int32 {
	for i, s := range spans {
		digits, scale, ok := usualNumber(text, s, mark, types.MaxShortPrecision)
		if short := int(t.Scale) - scale; ok && short >= 0 && max(digits, -digits) < powersOfTen[int(t.Precision)-short] {
			out[i] = digits * powersOfTen[short]
		} else {
			rest = append(rest, int32(i))
		}
	}
	return rest
}

// digitPairs checks a word against a pattern in which '0' stands for any digit; marks has 0xff at the pattern's other bytes.
// Each byte of the result is the value of the two digits that start there.
func digitPairs(word, pattern, marks uint64) (pairs uint64, ok bool) {
	word ^= pattern
	return word*10 + word>>8, (word+0x76*eachByte|word)&topBits|word&marks == 0
}

// usualDate reads YYYY-MM-DD.
func usualDate(text []byte, at int) (days int64, ok bool) {
	head, headOK := digitPairs(load64(text, at), 0x2d30302d30303030, 0xff0000ff00000000)
	tail, tailOK := digitPairs(load64(text, at+8)&0xffff, 0x3030, 0)
	year, month, day := int64(head&0xff*100+head>>16&0xff), int64(head>>40&0xff), int64(tail&0xff)
	if !headOK || !tailOK || year == 0 || month < 1 || month > 12 || day < 1 || day > 28 && day > types.DaysInMonth(year, month) {
		return 0, false
	}
	return types.DaysOf(year, month, day), true
}

func loadDates(out []int32, text []byte, spans []span, rest []int32) []int32 {
	for i, s := range spans {
		days, ok := usualDate(text, int(s.start))
		if out[i] = int32(days); !ok || s.end-s.start != uint32(len("2006-01-02")) {
			rest = append(rest, int32(i))
		}
	}
	return rest
}

func loadTimestamps(out []int64, text []byte, spans []span, rest []int32) []int32 {
	const dateBytes, wholeBytes = len("2006-01-02"), len("2006-01-02 15:04:05")
	for i, s := range spans {
		start, end := int(s.start), int(s.end)
		days, dateOK := usualDate(text, start)
		clock, ok := digitPairs(load64(text, start+dateBytes+1), 0x30303a30303a3030, 0x0000ff0000ff0000)
		hour, minute, second := int64(clock&0xff), int64(clock>>24&0xff), int64(clock>>48&0xff)
		ok = ok && dateOK && hour < 24 && minute < 60 && second < 60 && (text[start+dateBytes] == ' ' || text[start+dateBytes] == 'T')
		out[i] = days*types.MicrosPerDay + ((hour*60+minute)*60+second)*types.MicrosPerSecond
		at := start + wholeBytes
		if ok && at < end && text[at] == '.' {
			if fraction, n := digitRun(load64(text, at+1)); n > 0 && n <= 6 {
				out[i], at = out[i]+fraction*powersOfTen[6-n], at+1+n
			}
		}
		if !ok || at != end {
			rest = append(rest, int32(i))
		}
	}
	return rest
}
