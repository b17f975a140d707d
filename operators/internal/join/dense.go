package join

import (
	"math"
	"math/bits"
	"sync/atomic"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

const (
	// Up to directSpread values of the range for each row, every value has a chain head of its own.
	directSpread, smallDirectRange = 2, 1 << 13
	// Up to rankedSpread, a bitmap says which values have one.
	rankedSpread, smallRankedRange = 128, 1 << 18
)

// A denseIndex finds the rows of a single integer key by its place in the key's range. It needs no
// hash and no comparison, and a probe side that is in key order reads it in order.
type denseIndex struct {
	page  []byte
	keys  keyset.Bitmap // without words in the direct form
	ranks []uint32      // the set bits before each word
	// heads ends in an empty chain, on which keys outside the range land.
	heads   []row.Ref
	repeats atomic.Bool
}

// denseSizes returns the bytes of the bitmap and of the heads, or zeros if the range is too sparse.
func denseSizes(keys keyset.Range, rows int64) (bitmap, heads int64) {
	switch width := keys.Width(); {
	case width == 0 || rows >= math.MaxUint32:
		return 0, 0
	case width <= max(smallDirectRange, directSpread*rows):
		return 0, 8 * (width + 1)
	case width <= max(smallRankedRange, rankedSpread*rows):
		return keyset.BitmapBytes(keys), 8 * (rows + 1)
	default:
		return 0, 0
	}
}

// denseBytes returns the size of a dense index for the build side, or 0 if it cannot have one.
func denseBytes(op *protocol.Join, build Build) int64 {
	if len(op.BuildKeys) != 1 || op.NullsMatch[0] || !keyset.IsIntegral(build.Store.Layout.Types[op.BuildKeys[0]]) {
		return 0
	}
	bitmap, heads := denseSizes(build.Keys()[0], build.Store.Total().Rows)
	return memory.RoundUp(heads + bitmap + bitmap/2)
}

// newDenseIndex returns nil if the pool refuses. The caller must clear the heads.
func newDenseIndex(keys keyset.Range, rows int64, r *memory.Reservation) *denseIndex {
	bitmap, heads := denseSizes(keys, rows)
	page, err := r.Alloc(int(heads + bitmap + bitmap/2))
	if err != nil {
		return nil
	}
	d := &denseIndex{page: page, keys: keyset.Bitmap{Range: keys}, heads: kernel.As[row.Ref](page[:heads])}
	if bitmap > 0 {
		d.keys = keyset.NewBitmap(keys, page[heads:])
		d.ranks = kernel.As[uint32](page[heads+bitmap:])[:len(d.keys.Words)]
	}
	return d
}

func (d *denseIndex) ranked() bool { return d.ranks != nil }

// countRanks is called once the bitmap holds every key.
func (d *denseIndex) countRanks() {
	var rank uint32
	for i, word := range d.keys.Words {
		d.ranks[i] = rank
		rank += uint32(bits.OnesCount64(word))
	}
}

// place turns the keys at rows into indexes of heads. In the ranked form they must be in the bitmap.
func (d *denseIndex) place(keys []int64, rows []int32, places []uint64) {
	low, words, ranks := d.keys.Min, d.keys.Words, d.ranks
	places = places[:len(rows)]
	if !d.ranked() {
		last := uint64(len(d.heads) - 1)
		for i, r := range rows {
			places[i] = min(uint64(*kernel.At(keys, r)-low), last)
		}
		return
	}
	for i, r := range rows {
		bit := uint64(*kernel.At(keys, r) - low)
		below := *kernel.At(words, bit>>6) & (1<<(bit&63) - 1)
		places[i] = uint64(*kernel.At(ranks, bit>>6)) + uint64(bits.OnesCount64(below))
	}
}

// insert needs no lock: equal keys are in one partition, and so with one thread.
func (d *denseIndex) insert(refs []row.Ref, places []uint64) {
	heads := d.heads
	places = places[:len(refs)]
	var displaced row.Ref
	for i, r := range refs {
		head := kernel.At(heads, places[i])
		displaced |= *head
		*r.Link() = *r.Link()&matchedFlag | uint64(*head)
		*head = r
	}
	if displaced != 0 {
		d.repeats.Store(true)
	}
}

// lookup is table.lookup, and exact. scratch has a place for each key.
func (d *denseIndex) lookup(keys []int64, all []int32, scratch []uint64, rows []int32, heads []row.Ref) int {
	candidates := all
	if d.ranked() {
		candidates = d.keys.Select(keys, rows)
	}
	places := scratch[:len(candidates)]
	d.place(keys, candidates, places)
	heads = heads[:len(places)]
	for i, place := range places {
		heads[i] = *kernel.At(d.heads, place)
	}
	if d.ranked() {
		return len(heads)
	}
	n := 0
	for i, head := range heads {
		*kernel.At(rows, n), *kernel.At(heads, n) = int32(i), head
		n += kernel.Bit(head != 0)
	}
	return n
}
