package kernel

import "math/bits"

// Signed is an integer that arithmetic works on.
type Signed interface{ ~int16 | ~int32 | ~int64 }

// The integer loops wrap around on overflow. Each returns a bound on the bits of its true results,
// sign aside: they are right if the bound is below the width of T. The bound comes from the OR of the
// inputs, which costs much less than a check on each row.

// AddInts sets dst[i] = a[i] + b[i].
func AddInts[T Signed](dst, a, b []T) (bound int) {
	a, b = a[:len(dst)], b[:len(dst)]
	var seen T
	for i := range dst {
		x, y := a[i], b[i]
		dst[i], seen = x+y, seen|(x|y)
	}
	return max(magnitude(seen, a), magnitude(seen, b)) + 1
}

// SubtractInts sets dst[i] = a[i] - b[i].
func SubtractInts[T Signed](dst, a, b []T) (bound int) {
	a, b = a[:len(dst)], b[:len(dst)]
	var seen T
	for i := range dst {
		x, y := a[i], b[i]
		dst[i], seen = x-y, seen|(x|y)
	}
	return max(magnitude(seen, a), magnitude(seen, b)) + 1
}

// MultiplyInts sets dst[i] = a[i] * b[i].
func MultiplyInts[T Signed](dst, a, b []T) (bound int) {
	a, b = a[:len(dst)], b[:len(dst)]
	i, seenA, seenB := multiplyVector(dst, a, b)
	for ; i < len(dst); i++ {
		dst[i], seenA, seenB = a[i]*b[i], seenA|a[i], seenB|b[i]
	}
	return magnitude(seenA, a) + magnitude(seenB, b) + 1
}

// ScaleInts sets dst[i] = a[i]*factor + offset, which covers each operator with one constant side.
func ScaleInts[T, From Signed](dst []T, a []From, factor, offset T) (bound int) {
	a = a[:len(dst)]
	i, seen := scaleVector(dst, a, factor, offset)
	for ; i < len(dst); i++ {
		dst[i], seen = T(a[i])*factor+offset, seen|a[i]
	}
	if bound = magnitude(seen, a); factor != 1 {
		bound += bitsOf(factor) + 1
	}
	if offset != 0 {
		bound = max(bound, bitsOf(offset)) + 1
	}
	return bound
}

// bitsOf returns the least n for which -2^n <= v < 2^n.
func bitsOf[T Signed](v T) int { return bits.Len64(uint64(int64(v) ^ int64(v)>>63)) }

// magnitude bounds bitsOf over values, given their OR. It reads them only if one may be negative.
func magnitude[T Signed](seen T, values []T) int {
	if seen >= 0 {
		return bitsOf(seen)
	}
	var all int64
	for _, v := range values {
		all |= int64(v) ^ int64(v)>>63
	}
	return bitsOf(all)
}

// CombineFloats sets dst[i] = a[i] operator b[i], for one of + - * /, and reports whether all results are finite.
func CombineFloats[T Float](dst, a, b []T, operator byte) (finite bool) {
	a, b = a[:len(dst)], b[:len(dst)]
	all := 1
	switch operator {
	case '+':
		for i := range dst {
			dst[i] = a[i] + b[i]
			all &= Bit(dst[i]*0 >= 0)
		}
	case '-':
		for i := range dst {
			dst[i] = a[i] - b[i]
			all &= Bit(dst[i]*0 >= 0)
		}
	case '*':
		for i := range dst {
			dst[i] = a[i] * b[i]
			all &= Bit(dst[i]*0 >= 0)
		}
	default:
		for i := range dst {
			dst[i] = a[i] / b[i]
			all &= Bit(dst[i]*0 >= 0)
		}
	}
	return all == 1
}

// Convert sets dst[i] = To(src[i]).
func Convert[To, From Integer | Float](dst []To, src []From) {
	src = src[:len(dst)]
	for i := range dst {
		dst[i] = To(src[i])
	}
}
