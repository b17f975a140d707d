//go:build !purego

package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// useAVX2 turns on the AVX2 forms of selection and arithmetic. Tests turn it off to compare.
var useAVX2 = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// setBitPositions lists the set bits of each byte, lowest first.
var setBitPositions = func() (table [256][8]uint8) { //nolint:unused // the assembly reads it
	for mask := range table {
		positions := table[mask][:0]
		for bit := range uint8(8) {
			if mask>>bit&1 != 0 {
				positions = append(positions, bit)
			}
		}
	}
	return table
}()

// The selection loops take n values, a positive multiple of 8, and return how many they selected.
// Each compares eight at a time into a byte of bits, which is XORed with flip.

//go:noescape
func selectOutside8(out *int32, values unsafe.Pointer, n int, low, high int64, flip int) int

//go:noescape
func selectOutside32(out *int32, values unsafe.Pointer, n int, low, high int64, flip int) int

//go:noescape
func selectOutside64(out *int32, values unsafe.Pointer, n int, low, high int64, flip int) int

//go:noescape
func selectLess32(out *int32, a, b unsafe.Pointer, n, flip int) int

//go:noescape
func selectLess64(out *int32, a, b unsafe.Pointer, n, flip int) int

//go:noescape
func nextCandidate(views *StringView, start, n int, needle *byte, size int) int

//go:noescape
func multiply64(dst, a, b unsafe.Pointer, n int) (seenA, seenB int64)

//go:noescape
func scale64(dst, a unsafe.Pointer, n int, factor, offset int64) (seen int64)

// selectRangeVector does as much of SelectRange as it can, and says how far it came.
func selectRangeVector[T Integer](out []int32, values []T, low, high T, want bool) (done, selected int) {
	done = len(values) &^ 7
	if !useAVX2 || done == 0 {
		return 0, 0
	}
	switch data, flip := unsafe.Pointer(&values[0]), 0xff*Bit(want); unsafe.Sizeof(low) {
	case 1:
		return done, selectOutside8(&out[0], data, done, int64(low), int64(high), flip)
	case 4:
		return done, selectOutside32(&out[0], data, done, int64(low), int64(high), flip)
	case 8:
		return done, selectOutside64(&out[0], data, done, int64(low), int64(high), flip)
	default:
		return 0, 0
	}
}

// selectLessVector is the same for SelectLess.
func selectLessVector[T Integer](out []int32, a, b []T, want bool) (done, selected int) {
	done = len(a) &^ 7
	if !useAVX2 || done == 0 {
		return 0, 0
	}
	switch left, right, flip := unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), 0xff*Bit(!want); unsafe.Sizeof(a[0]) {
	case 4:
		return done, selectLess32(&out[0], left, right, done, flip)
	case 8:
		return done, selectLess64(&out[0], left, right, done, flip)
	default:
		return 0, 0
	}
}

// skipLacking returns the first index from start whose string may contain needle, or len(views).
func skipLacking(views []StringView, start int, needle []byte) int {
	if !useAVX2 {
		return start
	}
	return nextCandidate(&views[0], start, len(views), &needle[0], len(needle))
}

// multiplyVector does as much of MultiplyInts as it can, and returns the OR of each side so far.
func multiplyVector[T Signed](dst, a, b []T) (done int, seenA, seenB T) {
	done = len(dst) &^ 3
	if !useAVX2 || done == 0 || unsafe.Sizeof(seenA) != 8 {
		return 0, 0, 0
	}
	x, y := multiply64(unsafe.Pointer(&dst[0]), unsafe.Pointer(&a[0]), unsafe.Pointer(&b[0]), done)
	return done, T(x), T(y)
}

// scaleVector is the same for ScaleInts.
func scaleVector[T, From Signed](dst []T, a []From, factor, offset T) (done int, seen From) {
	done = len(dst) &^ 3
	if !useAVX2 || done == 0 || unsafe.Sizeof(factor) != 8 || unsafe.Sizeof(seen) != 8 {
		return 0, 0
	}
	return done, From(scale64(unsafe.Pointer(&dst[0]), unsafe.Pointer(&a[0]), done, int64(factor), int64(offset)))
}
