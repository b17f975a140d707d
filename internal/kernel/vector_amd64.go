package kernel

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// vectorSelect turns on the AVX2 forms of the Select functions. Tests turn it off to compare.
var vectorSelect = cpu.X86.HasAVX2 && cpu.X86.HasPOPCNT && cpu.X86.HasBMI1 && cpu.X86.HasBMI2

// setBitPositions lists the set bits of each byte, lowest first.
var setBitPositions = func() (table [256][8]uint8) {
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

// The assembly loops take n values, a positive multiple of 8, and return how many they selected.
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

// selectRangeVector does as much of SelectRange as it can, and says how far it came.
func selectRangeVector[T Integer](out []int32, values []T, low, high T, want bool) (done, selected int) {
	done = len(values) &^ 7
	if !vectorSelect || done == 0 {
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
	if !vectorSelect || done == 0 {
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
	if !vectorSelect {
		return start
	}
	return nextCandidate(&views[0], start, len(views), &needle[0], len(needle))
}
