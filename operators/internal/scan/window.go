package scan

import (
	"math/bits"
	"slices"

	"github.com/weirdb/weir/frame"
)

const (
	blockShift = 15
	blockRows  = 1 << blockShift
	blockWords = blockRows / 64
	// A thread's first window has firstBlocks, so that a scan of a few rows reads few deletes.
	// Each later one has blockGrowth times as many, up to maxBlocks.
	firstBlocks, blockGrowth, maxBlocks = 8, 4, 256
	windowBytes                         = maxBlocks * blockRows / 8
)

// A window is the deleted rows among those with ids from start up to end. Only blocks of rows that
// have a deleted one take room. When the room runs out, the end moves down. So ids may be added in
// any order, and a window spans many files if few of their rows are deleted.
type window struct {
	start, end int64
	// blocks ascend, and are at most limit.
	blocks []block
	limit  int
	// words is the storage of the blocks, windowBytes long.
	words []uint64
}

type block struct {
	number  int64
	deleted []uint64
}

// reset empties the window and moves it. It will hold the frame that starts at start, if end allows.
func (w *window) reset(start, end int64) {
	w.start, w.end, w.blocks = start, end, w.blocks[:0]
	w.limit = min(maxBlocks, max(firstBlocks, w.limit*blockGrowth))
}

func (w *window) covers(first int64, rows int) bool {
	return first >= w.start && first+int64(rows) <= w.end
}

func (w *window) find(number int64) (place int, found bool) {
	return slices.BinarySearchFunc(w.blocks, number, func(b block, number int64) int { return int(b.number - number) })
}

// add marks the rows whose ids are base plus the positions, as far as they are in the window.
func (w *window) add(base int64, positions []int64) {
	current := block{number: -1}
	for _, position := range positions {
		id := base + position
		if id < w.start || id >= w.end {
			continue
		}
		if id>>blockShift != current.number {
			if current = w.blockFor(id >> blockShift); current.number < 0 {
				continue
			}
		}
		current.deleted[id%blockRows/64] |= 1 << (uint64(id) % 64)
	}
}

// blockFor finds or makes a block. Its number is negative if the window has had to end before it.
func (w *window) blockFor(number int64) block {
	place, found := w.find(number)
	if found {
		return w.blocks[place]
	}
	made, n := block{number: number}, len(w.blocks)
	switch {
	case n < w.limit:
		made.deleted = w.words[n*blockWords:][:blockWords]
	case place == n:
		w.end = number << blockShift
		return block{number: -1}
	default:
		last := w.blocks[n-1]
		made.deleted, w.end, w.blocks = last.deleted, last.number<<blockShift, w.blocks[:n-1]
	}
	clear(made.deleted)
	w.blocks = slices.Insert(w.blocks, place, made)
	return made
}

// live returns which of n covered rows are not deleted. It may use out.
func (w *window) live(first int64, n int, out []int32) []int32 {
	end := first + int64(n)
	place, _ := w.find(first >> blockShift)
	if place == len(w.blocks) || w.blocks[place].number<<blockShift >= end {
		return frame.Range(0, n)
	}
	out = out[:0]
	for id := first; id < end; {
		if place < len(w.blocks) && w.blocks[place].number < id>>blockShift {
			place++
		}
		var deleted uint64
		if place < len(w.blocks) && w.blocks[place].number == id>>blockShift {
			deleted = w.blocks[place].deleted[id%blockRows/64] >> (id % 64)
		}
		row, count := int(id-first), min(64-id%64, end-id)
		if id += count; deleted == 0 {
			out = append(out, frame.Range(row, row+int(count))...)
			continue
		}
		for kept := ^deleted & (1<<count - 1); kept != 0; kept &= kept - 1 {
			out = append(out, int32(row+bits.TrailingZeros64(kept)))
		}
	}
	return out
}
