//go:build !purego

package parquet

import (
	"encoding/binary"
	"unsafe"

	"github.com/klauspost/compress/s2"
	"golang.org/x/sys/cpu"
)

var hasSnappyAssembly = cpu.X86.HasAVX2 && cpu.X86.HasBMI2

// snappyTables tell the assembly about each tag byte, so that it need not branch on a tag's kind.
type snappyTables struct {
	length [256]uint32
	// A copy's offset is the two bytes after the tag, masked, plus high. For a literal both are zero.
	mask, high [256]uint32
	// reach is the least offset at which one 16-byte move does the element's work. For a long
	// element, or a copy with a 4-byte offset, it is above any offset.
	reach [256]uint32
	// copyReach is reach, but above any offset for a literal as well.
	copyReach [256]uint32
	// For each offset below 16, the shuffle that repeats so many bytes, and the whole repeats' length.
	pattern [16][16]byte
	period  [16]uint32
}

var snappyTags = func() (t snappyTables) {
	const literal, shortCopy, longCopy, farCopy, never = 0, 1, 2, 3, 1 << 20
	for tag := range uint32(256) {
		t.length[tag] = tag>>2 + 1
		switch tag & 3 {
		case shortCopy:
			t.length[tag], t.mask[tag], t.high[tag] = tag>>2&7+4, 0xff, tag>>5<<8
		case longCopy:
			t.mask[tag] = 0xffff
		}
		switch {
		case t.length[tag] > 16 || tag&3 == farCopy:
			t.reach[tag], t.copyReach[tag] = never, never
		case tag&3 == literal:
			t.copyReach[tag] = never
		default:
			t.reach[tag], t.copyReach[tag] = t.length[tag], t.length[tag]
		}
	}
	for offset := 1; offset < 16; offset++ {
		for i := range 16 {
			t.pattern[offset][i] = byte(i % offset)
		}
		t.period[offset] = uint32(16 - 16%offset)
	}
	return t
}()

// unsnappyAVX2 decodes elements, and reports whether they are valid and fill dst exactly.
// Whatever src holds, it stays within the padding after both.
//
//go:noescape
func unsnappyAVX2(dst *byte, dstLen int, src *byte, srcLen int, tables *snappyTables, numeric bool) bool

// unsnappy is unsnappyPortably for padded slices. Parquet pages compress to elements of a few bytes
// each, on which a decoder that must not pass the end of any of them is about half as fast.
func unsnappy(dst, src []byte, numeric bool) error {
	if !hasSnappyAssembly || cap(dst)-len(dst) < padding || cap(src)-len(src) < padding {
		return unsnappyPortably(dst, src)
	}
	size, n := binary.Uvarint(src)
	if n <= 0 || size != uint64(len(dst)) {
		return errWrongSize
	}
	if !unsnappyAVX2(unsafe.SliceData(dst), len(dst), unsafe.SliceData(src[n:]), len(src)-n, &snappyTags, numeric) {
		return s2.ErrCorrupt
	}
	return nil
}
