package frame

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// MaxInline is the longest string that a View holds itself.
const MaxInline = 12

// View is a text or bytea value: Arrow's 16-byte string view, with an address in place of the
// buffer index and offset, so that strings from any pages can share a vector.
//
//	Head: length (4 bytes), the first 4 bytes
//	Tail: the next 8 bytes, zero-padded, or past MaxInline the address of the whole string
//
// The collector does not see the address: whoever makes a view keeps its bytes alive.
type View struct{ Head, Tail uint64 }

var (
	never   bool
	escaped *byte //nolint:unused // storing to it is what makes a slice escape
)

// MakeView returns a view of b, which is copied only if it is short.
func MakeView(b []byte) View {
	n := len(b)
	if n > MaxInline {
		if never {
			escaped = &b[0] // keeps b off the stack, which moves
		}
		return View{Head: uint64(n) | uint64(binary.LittleEndian.Uint32(b))<<32, Tail: uint64(uintptr(unsafe.Pointer(&b[0])))}
	}
	switch {
	case n >= 8:
		last := binary.LittleEndian.Uint64(b[n-8:])
		return View{Head: uint64(n) | uint64(binary.LittleEndian.Uint32(b))<<32, Tail: last >> (8 * (MaxInline - n))}
	case n >= 4:
		last := uint64(binary.LittleEndian.Uint32(b[n-4:]))
		return View{Head: uint64(n) | uint64(binary.LittleEndian.Uint32(b))<<32, Tail: last >> (8 * (8 - n))}
	case n > 0:
		prefix := uint64(b[0]) | uint64(b[n/2])<<(8*(n/2)) | uint64(b[n-1])<<(8*(n-1))
		return View{Head: uint64(n) | prefix<<32}
	default:
		return View{}
	}
}

// Len returns the length in bytes.
func (v *View) Len() int { return int(uint32(v.Head)) }

// Bytes returns the string without copying it. A short one lies in *v itself, so do not call it on a copy in a loop.
func (v *View) Bytes() []byte {
	data := unsafe.Add(unsafe.Pointer(v), 4)
	if uint32(v.Head) > MaxInline {
		data = *(*unsafe.Pointer)(unsafe.Pointer(&v.Tail))
	}
	return unsafe.Slice((*byte)(data), uint32(v.Head))
}

// Equal reports whether the strings are the same.
func (v *View) Equal(w *View) bool {
	return v.Head == w.Head && (v.Tail == w.Tail || v.equalBodies(w))
}

func (v *View) equalBodies(w *View) bool {
	return v.Len() > MaxInline && bytes.Equal(v.Bytes(), w.Bytes())
}

// Compare orders strings by their bytes.
func (v *View) Compare(w *View) int {
	a, b := bits.ReverseBytes32(uint32(v.Head>>32)), bits.ReverseBytes32(uint32(w.Head>>32))
	switch {
	case a < b:
		return -1
	case a > b:
		return 1
	default:
		return bytes.Compare(v.Bytes(), w.Bytes())
	}
}
