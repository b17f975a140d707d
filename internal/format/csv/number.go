package csv

import (
	"bytes"
	"strconv"
	"unsafe"

	"github.com/weirdb/weir/internal/kernel"
)

const (
	// exactDigits is how many a double always keeps, and printedDigits how many it takes to print any double.
	exactDigits   = 15
	printedDigits = 17
	// longestScalar bounds the text that is tried as a number or a date.
	longestScalar = 400
	// anyThousands, in place of a mark, accepts whichever a number has.
	anyThousands = 0xff
)

// A number is the shape of a numeric text.
type number struct {
	// plain is the text as strconv reads it.
	plain []byte
	// whole and scale count the digits before and after the decimal mark.
	whole, scale       int
	thousands          byte
	fraction, exponent bool
	// code says that it has a leading zero, or looks like a telephone number.
	code bool
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// asString is for callees that keep nothing.
func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// scanNumber reads a number with the given marks. Its plain form overwrites buffer.
func scanNumber(buffer, text []byte, decimal, thousands byte) (n number, ok bool) {
	if len(text) == 0 || len(text) > longestScalar {
		return n, false
	}
	n.plain = buffer[:0]
	plus := text[0] == '+'
	if rest, typographic := bytes.CutPrefix(text, []byte("−")); typographic {
		n.plain, text = append(n.plain, '-'), rest
	} else if plus || text[0] == '-' {
		n.plain, text = append(n.plain, text[0]), text[1:]
	}
	digits, text := cutDigits(text)
	n.plain, n.whole, n.code = append(n.plain, digits...), len(digits), len(digits) > 1 && digits[0] == '0'
	if len(text) > 3 && n.whole > 0 && n.whole <= 3 && digits[0] != '0' && thousands != 0 {
		text = n.scanGroups(text, decimal, thousands)
	}
	if n.fraction = len(text) > 0 && text[0] == decimal; n.fraction {
		digits, text = cutDigits(text[1:])
		n.plain, n.scale = append(append(n.plain, '.'), digits...), len(digits)
	}
	if n.exponent = len(text) > 1 && text[0]|0x20 == 'e'; n.exponent {
		sign := kernel.Bit(text[1] == '-' || text[1] == '+')
		if digits, rest := cutDigits(text[1+sign:]); len(digits) > 0 {
			n.plain, text = append(n.plain, text[:len(text)-len(rest)]...), rest
		}
	}
	n.code = n.code || plus && n.whole >= 7 && !n.fraction
	return n, len(text) == 0 && n.whole+n.scale > 0
}

// scanGroups reads groups of three digits, each after the same mark, and returns what follows them.
func (n *number) scanGroups(text []byte, decimal, thousands byte) []byte {
	for len(text) > 3 && text[0] != decimal {
		mark, rest := text[0], text[1:]
		for _, space := range [...]string{"\u00a0", "\u202f"} {
			if bytes.HasPrefix(text, []byte(space)) {
				mark, rest = ' ', text[len(space):]
			}
		}
		if thousands == anyThousands && (mark == ',' || mark == '.' || mark == ' ' || mark == '\'') {
			thousands = mark
		}
		digits, rest := cutDigits(rest)
		if mark != thousands || mark == anyThousands || len(digits) != 3 {
			break
		}
		n.plain, n.whole, n.thousands, text = append(n.plain, digits...), n.whole+3, mark, rest
	}
	return text
}

// appendSignificant appends the digits of a plain number from its first that is not zero to its last.
func appendSignificant(dst, plain []byte) []byte {
	for _, c := range plain {
		if c|0x20 == 'e' {
			break
		}
		if isDigit(c) && (c != '0' || len(dst) > 0) {
			dst = append(dst, c)
		}
	}
	return bytes.TrimRight(dst, "0")
}

// survives reports whether value, the nearest double, gives the number's digits back when it is printed.
func (n *number) survives(value float64) bool {
	if n.whole+n.scale <= exactDigits && (value != 0 || !n.exponent) {
		return true
	}
	var a, b, c [48]byte
	written := appendSignificant(a[:0], n.plain)
	if len(written) <= exactDigits {
		return value != 0 || len(written) == 0
	}
	return bytes.Equal(written, appendSignificant(b[:0], strconv.AppendFloat(c[:0], value, 'e', -1, 64))) ||
		bytes.Equal(written, appendSignificant(b[:0], strconv.AppendFloat(c[:0], value, 'e', len(written)-1, 64)))
}

// passesForDouble is survives, but also allows for programs that print a double's last digit in their own way.
func (n *number) passesForDouble(value float64) bool {
	const largeWhole = 13
	return n.whole+n.scale <= printedDigits && n.whole < largeWhole && value != 0 || n.survives(value)
}

// nonFinite reads the spellings of NaN and infinity.
func nonFinite(text []byte) (float64, bool) {
	if last := text[len(text)-1] | 0x20; len(text) > len("+infinity") || last != 'n' && last != 'f' && last != 'y' {
		return 0, false
	}
	value, err := strconv.ParseFloat(asString(text), 64)
	return value, err == nil
}
