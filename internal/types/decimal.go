package types

import (
	"math"
	"math/bits"
	"strconv"
)

// Abs returns the magnitude of x.
func (x Int128) Abs() Int128 {
	if x.Hi < 0 {
		return x.Neg()
	}
	return x
}

// Sign returns -1, 0 or 1.
func (x Int128) Sign() int { return x.Cmp(Int128{}) }

func (x Int128) negatedIf(negative bool) Int128 {
	if negative {
		return x.Neg()
	}
	return x
}

// Mul returns x*y, and whether its magnitude is below 2^127.
func (x Int128) Mul(y Int128) (Int128, bool) {
	a, b := x.Abs(), y.Abs()
	if b.Hi != 0 {
		a, b = b, a
	}
	carry, lo := bits.Mul64(a.Lo, b.Lo)
	excess, hi := bits.Mul64(uint64(a.Hi), b.Lo)
	hi, over := bits.Add64(hi, carry, 0)
	return Int128{Lo: lo, Hi: int64(hi)}.negatedIf(x.Hi^y.Hi < 0), uint64(b.Hi)|excess|over|hi>>63 == 0
}

// QuoRem divides as Go's / and % do. y is not zero.
func (x Int128) QuoRem(y Int128) (quotient, remainder Int128) {
	a, b := x.Abs(), y.Abs()
	if b.Hi == 0 {
		hi, rest := uint64(a.Hi)/b.Lo, uint64(a.Hi)%b.Lo
		quotient.Hi = int64(hi)
		quotient.Lo, remainder.Lo = bits.Div64(rest, a.Lo, b.Lo)
	} else {
		// Dividing by the top 64 bits of b gives the quotient or one more.
		shift := uint(bits.LeadingZeros64(uint64(b.Hi)))
		top := uint64(b.Hi)<<shift | b.Lo>>(64-shift)
		estimate, _ := bits.Div64(uint64(a.Hi)>>1, uint64(a.Hi)<<63|a.Lo>>1, top)
		quotient.Lo = max(estimate>>(63-shift), 1) - 1
		product, _ := quotient.Mul(b)
		if remainder = a.Add(product.Neg()); !remainder.Less(b) {
			quotient.Lo, remainder = quotient.Lo+1, remainder.Add(b.Neg())
		}
	}
	return quotient.negatedIf(x.Hi^y.Hi < 0), remainder.negatedIf(x.Hi < 0)
}

// Rescale returns x times ten to the power by, with halves rounded away from zero, and whether it fits in 128 bits.
func (x Int128) Rescale(by int) (Int128, bool) {
	switch {
	case by > MaxPrecision:
		return Int128{}, x == Int128{}
	case by >= 0:
		return x.Mul(Pow10(by))
	case by < -MaxPrecision:
		return Int128{}, true
	}
	unit := Pow10(-by)
	quotient, remainder := x.QuoRem(unit)
	if rest := remainder.Abs(); !rest.Less(unit.Add(rest.Neg())) {
		quotient = quotient.Add(Int128From(x.Hi>>63 | 1))
	}
	return quotient, true
}

// Digits returns the number of decimal digits in x; zero has one.
func (x Int128) Digits() int {
	n := 1
	for n <= MaxPrecision && !x.FitsDigits(n) {
		n++
	}
	return n
}

// Float returns the double precision that is nearest to the decimal x with the given scale.
func (x Int128) Float(scale int) float64 {
	const exactInteger, exactPower = 1 << 53, 22
	if a := x.Abs(); a.Hi == 0 && a.Lo <= exactInteger && scale <= exactPower {
		return float64(int64(x.Lo)) / math.Pow10(scale)
	}
	var buffer [48]byte
	nearest, _ := strconv.ParseFloat(string(AppendDecimal(buffer[:0], x, scale)), 64)
	return nearest
}

// DecimalFromFloat rounds the shortest decimal form of a float of the given bits to a scale.
// It reports false if v is not finite or needs more than MaxPrecision digits.
func DecimalFromFloat(v float64, bitSize, scale int) (Int128, bool) {
	var buffer [32]byte
	n, ok := scanNumber(string(strconv.AppendFloat(buffer[:0], v, 'e', -1, bitSize)))
	if !ok {
		return Int128{}, false
	}
	return n.at(scale)
}

// number is a decimal literal taken apart: whole.fraction times ten to the exponent.
type number struct {
	negative        bool
	whole, fraction string
	exponent        int
}

func scanNumber(text string) (n number, ok bool) {
	n.negative, text = cutSign(text)
	n.whole, text = cutDigits(text)
	if text != "" && text[0] == '.' {
		n.fraction, text = cutDigits(text[1:])
	}
	if text != "" && text[0]|0x20 == 'e' {
		exponent, err := strconv.ParseInt(text[1:], 10, 31)
		if err != nil {
			return n, false
		}
		n.exponent, text = int(exponent), ""
	}
	return n, text == "" && len(n.whole)+len(n.fraction) > 0
}

// at returns the unscaled digits at a scale, and whether there are at most MaxPrecision of them.
func (n number) at(scale int) (Int128, bool) {
	var x Int128
	kept, written := len(n.whole)+n.exponent+scale, len(n.whole)+len(n.fraction)
	for i := range min(kept, written) {
		if !x.Less(Pow10(MaxPrecision - 1)) {
			return x, false
		}
		carry, lo := bits.Mul64(x.Lo, 10)
		x = Int128{Lo: lo, Hi: x.Hi*10 + int64(carry)}.Add(Int128{Lo: n.digit(i)})
	}
	if kept >= 0 && kept < written && n.digit(kept) >= 5 {
		x = x.Add(Int128{Lo: 1})
	}
	x, ok := x.Rescale(max(kept-written, 0))
	return x.negatedIf(n.negative), ok && x.FitsDigits(MaxPrecision)
}

func (n number) digit(i int) uint64 {
	if i < len(n.whole) {
		return uint64(n.whole[i] - '0')
	}
	return uint64(n.fraction[i-len(n.whole)] - '0')
}

func cutSign(text string) (negative bool, rest string) {
	if text != "" && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text string) (digits, rest string) {
	i := 0
	for i < len(text) && text[i]-'0' <= 9 {
		i++
	}
	return text[:i], text[i:]
}
