package exchange

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Blocks is a stream of blocks, each of which its consumer frees.
type Blocks = work.Processor[row.Block]

func blocks(next func() (row.Block, error)) Blocks {
	return work.Func[row.Block]{OnNext: func(*work.Turn) (work.Step[row.Block], error) {
		block, err := next()
		if block == nil {
			return work.Done[row.Block](), err
		}
		return work.Emit(block), nil
	}}
}

// Drain pops a partition's blocks for owner.
func (s *Store) Drain(part int, owner *memory.Reservation) Blocks {
	return blocks(func() (row.Block, error) { return s.Pop(part, owner) })
}

// Replay copies a partition's blocks from start up to end for owner.
func (s *Store) Replay(part, start, end int, owner *memory.Reservation) Blocks {
	return blocks(func() (row.Block, error) {
		if start++; start > end {
			return nil, nil
		}
		return s.Copy(part, start-1, owner)
	})
}

// A Reader shows blocks as frames with lazy columns, for one thread and one stream at a time.
type Reader struct {
	layout  *row.Layout
	memory  *memory.Reservation
	decoder *row.Decoder
	scratch []row.Ref

	block  row.Block
	cursor row.Cursor
}

// NewReader reads the given columns, or all if that is nil, from blocks that r owns. It holds one block at a time.
func NewReader(b *frame.Bundle, r *memory.Reservation, layout *row.Layout, columns []int) *Reader {
	return &Reader{
		layout: layout, memory: r, decoder: row.NewDecoder(b, layout, columns), scratch: frame.Scratch[row.Ref](b, b.Rows()),
	}
}

// Frames streams the rows of source.
func (r *Reader) Frames(source Blocks) work.Processor[*frame.Frame] {
	return work.FlatMap(source, func(block row.Block) (work.Processor[*frame.Frame], error) {
		r.block, r.cursor = block, block.Cursor()
		return (*blockFrames)(r), nil
	})
}

type blockFrames Reader

func (r *blockFrames) Next(*work.Turn) (work.Step[*frame.Frame], error) {
	refs := r.cursor.Next(r.layout, r.scratch)
	if len(refs) == 0 {
		return work.Done[*frame.Frame](), nil
	}
	return work.Emit(r.decoder.Frame(refs, r.block.Nulls())), nil
}

func (r *blockFrames) Close() {
	r.memory.Free(r.block)
	r.block = nil
}
