// Package kernel holds the typed loops over plain slices that the engine spends its time in.
// Where a loop has an assembly form, it is chosen at run time and a property test holds it equal to the Go one.
package kernel

import (
	"unsafe"

	"github.com/weirdb/weir/internal/invariants"
)

// As views bytes as values, as many as fit. T must hold no pointers.
func As[T any](data []byte) []T {
	var zero T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/int(unsafe.Sizeof(zero)))
}

// Bytes views values as bytes.
func Bytes[T any](values []T) []byte {
	var zero T
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(values))), len(values)*int(unsafe.Sizeof(zero)))
}

// At is &values[i], with a bounds check only in builds with invariants.
func At[T any, I ~int | ~int32 | ~uint32 | ~uint64](values []T, i I) *T {
	if invariants.Enabled {
		return &values[i]
	}
	var zero T
	return (*T)(unsafe.Add(unsafe.Pointer(unsafe.SliceData(values)), uintptr(i)*unsafe.Sizeof(zero)))
}

// Bit is 1 for true and 0 for false, without a branch.
func Bit(b bool) int {
	var n int
	if b {
		n = 1
	}
	return n
}

// Fill sets every value.
func Fill[T any](values []T, value T) {
	if len(values) > 0 {
		values[0] = value
		for done := 1; done < len(values); done *= 2 {
			copy(values[done:], values[:done])
		}
	}
}
