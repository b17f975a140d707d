package keyset

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

// A Bitmap is an exact set of the integers in a range. Bit i stands for Min+i.
type Bitmap struct {
	Range
	// Words has one clear bit past the range, on which values outside it land.
	Words []uint64
}

// BitmapBytes returns the memory that NewBitmap needs.
func BitmapBytes(r Range) int64 { return (r.Width()/64 + 1) * 8 }

// NewBitmap returns an empty set over memory.
func NewBitmap(r Range, memory []byte) Bitmap {
	words := kernel.As[uint64](memory[:BitmapBytes(r)])
	clear(words)
	return Bitmap{Range: r, Words: words}
}

// Add adds the values that are not NULL, which must lie in the range.
func (b *Bitmap) Add(values []int64, valid frame.Bitmap) {
	words, low := b.Words, b.Min
	for i, value := range values {
		if valid.Has(i) {
			bit := uint64(value - low)
			words[bit>>6] |= 1 << (bit & 63)
		}
	}
}

// Select returns the rows whose values are in the set, in out.
func (b *Bitmap) Select(values []int64, out []int32) []int32 {
	return out[:selectInBitmap(b.Words, b.Min, uint64(b.Width()), values, out[:len(values)])]
}

func selectInBitmap(words []uint64, low int64, width uint64, values []int64, out []int32) int {
	n := 0
	for i, value := range values {
		bit := min(uint64(value-low), width)
		*kernel.At(out, n) = int32(i)
		n += int(*kernel.At(words, bit>>6) >> (bit & 63) & 1)
	}
	return n
}
