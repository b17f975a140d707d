// Package keyset holds the values of a join key, so that a scan can drop rows that cannot match.
package keyset

import (
	"math/bits"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	bloomBitsPerKey    = 16
	minBloomBitsPerKey = 4
	// A bitmap is exact, needs no hash, and is read in order by ordered keys, so it may be larger than
	// a Bloom filter: by this factor, or at any size up to smallBitmap.
	bitmapAdvantage = 16
	smallBitmap     = 1 << 20
)

// A Set is a run-time filter: an exact bitmap, a Bloom filter, or only bounds. The zero value passes
// every row. One thread fills it before any reads it; then all may.
type Set struct {
	empty, bounded bool
	bounds         Range
	bitmap         Bitmap
	bloom          []uint64
}

// Prepare sizes the set for a number of keys of type t; bounds is their range if t is integral.
// It reports whether the keys must now be added: without memory it keeps just the bounds.
func (s *Set) Prepare(t types.Type, keys int64, bounds Range, r *memory.Reservation, maxBytes int64) bool {
	s.bounded, s.bounds = IsIntegral(t), bounds
	if s.empty = keys == 0 || s.bounded && bounds.Width() == 0; s.empty {
		return false
	}
	bloomBytes := int64(1) << bits.Len64(uint64(max(keys*bloomBitsPerKey/8, 4096)-1))
	if size := BitmapBytes(bounds); s.bounded && size <= min(maxBytes, max(smallBitmap, bloomBytes*bitmapAdvantage)) {
		page, err := r.Alloc(int(size))
		if err == nil {
			s.bitmap = NewBitmap(bounds, page)
		}
		return err == nil
	}
	for bloomBytes > maxBytes {
		bloomBytes /= 2
	}
	if bloomBytes*8 < max(keys*minBloomBitsPerKey, 64) {
		return false
	}
	page, err := r.Alloc(int(bloomBytes))
	if err == nil {
		s.bloom = kernel.As[uint64](page[:bloomBytes])
		clear(s.bloom)
	}
	return err == nil
}

// Add adds a loaded vector's values. scratch has a place for each.
func (s *Set) Add(v *frame.Vector, scratch []uint64) {
	if s.bloom == nil {
		s.bitmap.Add(Integers(v, kernel.As[int64](kernel.Bytes(scratch))), v.Valid)
		return
	}
	hashes, mask := scratch[:v.Len()], uint64(len(s.bloom)-1)
	row.Hash([]*frame.Vector{v}, hashes)
	for _, h := range hashes {
		s.bloom[h&mask] |= bloomBits(h)
	}
}

// bloomBits picks a key's bits, which all lie in one word so that a test costs one cache miss.
func bloomBits(h uint64) uint64 { return 1<<(h>>58) | 1<<(h>>52&63) | 1<<(h>>46&63) | 1<<(h>>40&63) }

// Empty reports whether the set is known to hold nothing.
func (s *Set) Empty() bool { return s.empty }

// Bounds returns the least and greatest key, if they are known.
func (s *Set) Bounds() (low, high types.Value, ok bool) {
	return types.IntValue(s.bounds.Min), types.IntValue(s.bounds.Max), s.bounded && !s.empty
}

// Select returns the ascending rows of a loaded vector that may be in the set; it may keep NULLs.
// scratch and out have a place for each row. The result is read-only.
func (s *Set) Select(v *frame.Vector, scratch []uint64, out []int32) []int32 {
	switch {
	case s.empty:
		return out[:0]
	case s.bitmap.Words != nil:
		return s.bitmap.Select(Integers(v, kernel.As[int64](kernel.Bytes(scratch))), out)
	case s.bloom == nil:
		return out[:copy(out, frame.Range(0, v.Len()))]
	}
	hashes, bloom, mask, n := scratch[:v.Len()], s.bloom, uint64(len(s.bloom)-1), 0
	row.Hash([]*frame.Vector{v}, hashes)
	for i, h := range hashes {
		*kernel.At(out, n) = int32(i)
		n += kernel.Bit(bloomBits(h)&^*kernel.At(bloom, h&mask) == 0)
	}
	return out[:n]
}
