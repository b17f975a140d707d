package parquet

import (
	"github.com/weirdb/weir/memory"
)

// padding follows every buffer, so that decoders and kernels may read, and decompression write, past its end.
const padding = 128

// padded returns what n bytes take of an arena.
func padded(n int64) int64 {
	if n == 0 {
		return 0
	}
	return (n+63)&^63 + padding
}

// A workspace is what the columns of a Reader share.
type workspace struct {
	reservation *memory.Reservation
	// integers is scratch for one call, with an entry for each row of a batch.
	integers []int32
}

// A buffer is a planned part of the arena. Where the plan falls short, because a footer understates
// a size or cannot state it, the buffer borrows pages of its own.
type buffer struct {
	memory   *workspace
	bytes    []byte
	borrowed bool
}

// assign returns what was borrowed, and starts over with a part of the arena.
func (b *buffer) assign(bytes []byte) {
	if b.borrowed {
		b.memory.reservation.Free(b.bytes)
	}
	b.bytes, b.borrowed = bytes, false
}

// get returns n bytes of arbitrary content, with padding as their spare capacity.
func (b *buffer) get(n int) ([]byte, error) { return b.getKeeping(n, nil) }

// getKeeping is get with keep, which may lie in the buffer, moved to the front.
func (b *buffer) getKeeping(n int, keep []byte) ([]byte, error) {
	if n+padding <= len(b.bytes) {
		copy(b.bytes, keep)
		return b.bytes[: n : n+padding], nil
	}
	if len(keep) == 0 {
		b.assign(nil)
	}
	pages, err := b.memory.reservation.Alloc(n + padding)
	if err != nil {
		return nil, err
	}
	copy(pages, keep)
	b.assign(pages)
	b.borrowed = true
	return pages[: n : n+padding], nil
}

// An arena is memory that is handed out from its front.
type arena []byte

// take returns n bytes, or nil if fewer are left.
func (a *arena) take(n int64) []byte {
	if n > int64(len(*a)) {
		return nil
	}
	part := (*a)[:n:n]
	*a = (*a)[n:]
	return part
}
