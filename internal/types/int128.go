package types

import (
	"cmp"
	"math/bits"
)

// Int128 is a two's complement integer, laid out as Arrow's decimal128.
type Int128 struct {
	Lo uint64
	Hi int64
}

// Int128From widens v.
func Int128From(v int64) Int128 { return Int128{Lo: uint64(v), Hi: v >> 63} }

// Mul64 returns the whole product of a and b.
func Mul64(a, b int64) Int128 {
	hi, lo := bits.Mul64(uint64(a), uint64(b))
	return Int128{Lo: lo, Hi: int64(hi) - (a>>63)&b - (b>>63)&a}
}

// IsInt64 reports whether int64(x.Lo) is x.
func (x Int128) IsInt64() bool { return x.Hi == int64(x.Lo)>>63 }

// Add wraps around on overflow.
func (x Int128) Add(y Int128) Int128 {
	lo, carry := bits.Add64(x.Lo, y.Lo, 0)
	hi, _ := bits.Add64(uint64(x.Hi), uint64(y.Hi), carry)
	return Int128{Lo: lo, Hi: int64(hi)}
}

// Neg returns -x.
func (x Int128) Neg() Int128 { return Int128{Lo: ^x.Lo, Hi: ^x.Hi}.Add(Int128{Lo: 1}) }

// Less reports whether x < y.
func (x Int128) Less(y Int128) bool { return x.Hi < y.Hi || x.Hi == y.Hi && x.Lo < y.Lo }

// Cmp returns -1, 0 or 1.
func (x Int128) Cmp(y Int128) int {
	if x.Hi != y.Hi {
		return cmp.Compare(x.Hi, y.Hi)
	}
	return cmp.Compare(x.Lo, y.Lo)
}

var powersOfTen = func() (powers [MaxPrecision + 1]Int128) {
	powers[0].Lo = 1
	for i := 1; i < len(powers); i++ {
		carry, lo := bits.Mul64(powers[i-1].Lo, 10)
		powers[i] = Int128{Lo: lo, Hi: powers[i-1].Hi*10 + int64(carry)}
	}
	return powers
}()

// Pow10 returns 10 to the power n, for n up to MaxPrecision.
func Pow10(n int) Int128 { return powersOfTen[n] }

// FitsDigits reports whether x has at most n decimal digits.
func (x Int128) FitsDigits(n int) bool { return x.Less(Pow10(n)) && Pow10(n).Neg().Less(x) }
