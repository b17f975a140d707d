package json

import (
	"bytes"
	"math"
	"strconv"
	"unsafe"

	"github.com/weirdb/weir/internal/types"
)

// A double holds every integer of exactDigits digits, and an int64 every one of shortDigits.
const exactDigits, shortDigits = 15, 18

func asString(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// shortNumber reads a checked number of at most shortDigits digits that has no exponent: digits over 10 to the scale.
func shortNumber(text []byte) (digits int64, scale int, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	if len(text) > shortDigits {
		return 0, 0, false
	}
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c == '.':
			scale = len(text) - 1 - i
		default:
			return 0, 0, false
		}
	}
	if negative {
		digits = -digits
	}
	return digits, scale, true
}

var powersOfTen = [shortDigits]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17}

// parseDouble reads a checked number. It is not ok if it is out of range, or is an integer whose digits would change.
func parseDouble(text []byte) (v float64, ok bool) {
	if digits, scale, ok := shortNumber(text); ok && digits != 0 && digits < 1<<53 && digits > -1<<53 {
		return float64(digits) / powersOfTen[scale], true // both are exact, so the quotient is rounded once
	}
	v, err := strconv.ParseFloat(asString(text), 64)
	if err != nil {
		return 0, false
	}
	if v == 0 {
		_, err = types.Parse(types.Float64, asString(text)) // refuses an underflow
	} else if len(text) > exactDigits && math.Abs(v) >= 1<<53 && !bytes.ContainsAny(text, ".eE") {
		var room [64]byte
		return v, bytes.Equal(text, strconv.AppendFloat(room[:0], v, 'f', -1, 64)) || bytes.Equal(text, strconv.AppendFloat(room[:0], v, 'f', 0, 64))
	}
	return v, err == nil
}

// parseScaled reads a checked number as so many units of 10 to the -scale, if no digit is lost.
func parseScaled(text []byte, scale int) (types.Int128, bool) {
	digits, written, ok := shortNumber(text)
	unscaled := types.Int128From(digits)
	if ok && written == scale {
		return unscaled, true
	}
	if !ok {
		value, t, err := types.ParseDecimal(asString(text))
		if err != nil {
			return unscaled, false
		}
		unscaled, written = value.Bits, int(t.Scale)
	}
	scaled, ok := unscaled.Rescale(scale - written)
	if ok && written > scale {
		back, _ := scaled.Rescale(written - scale)
		ok = back == unscaled
	}
	return scaled, ok
}
