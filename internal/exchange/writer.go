package exchange

import (
	"errors"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// A Destination takes finished blocks, as Store.Add does.
type Destination func(part int, block row.Block, owner *memory.Reservation) error

// A Writer fills a block for each partition, for one thread. It never waits, and it is refused
// memory only for a row larger than the pool can lend. With less than a page for each partition
// it hands blocks over before they are full.
type Writer struct {
	memory *memory.Reservation
	sizes  []int
	refs   []row.Ref

	layout       *row.Layout
	partitioning row.Partitioning
	to           Destination
	open         []openBlock
}

// An openBlock has rows placed from block.End() up to next, which its header does not count yet.
type openBlock struct {
	next, limit row.Ref
	placed      int
	block       row.Block
}

// NewWriter returns a writer whose open blocks come from r, which has a minimum of at least a page.
func NewWriter(b *frame.Bundle, r *memory.Reservation) *Writer {
	return &Writer{memory: r, sizes: frame.Scratch[int](b, b.Rows()), refs: frame.Scratch[row.Ref](b, b.Rows())}
}

// Start points a new or flushed writer at a destination.
func (w *Writer) Start(layout *row.Layout, partitioning row.Partitioning, to Destination) {
	w.layout, w.partitioning, w.to = layout, partitioning, to
	w.open = make([]openBlock, partitioning.Count())
}

// Append adds a frame's rows, loading its columns. hashes may be nil if there is one partition.
func (w *Writer) Append(f *frame.Frame, hashes []uint64) error {
	if err := f.Load(); err != nil {
		return err
	}
	sizes := w.sizes[:f.Len]
	w.layout.Sizes(f.Columns, sizes)
	return w.write(sizes, hashes, func(start int, refs []row.Ref) row.NullMask {
		return w.layout.Encode(f.Columns, start, refs)
	})
}

// AppendRows adds copies of encoded rows, links included.
func (w *Writer) AppendRows(rows []row.Ref, nulls row.NullMask, hashes []uint64) error {
	sizes := w.sizes[:len(rows)]
	for i, r := range rows {
		sizes[i] = w.layout.Size(r)
	}
	return w.write(sizes, hashes, func(start int, refs []row.Ref) row.NullMask {
		for i, r := range refs {
			w.layout.Copy(r, rows[start+i])
		}
		return nulls
	})
}

// write places rows until one finds its block full, has them filled in, makes room, and goes on.
func (w *Writer) write(sizes []int, hashes []uint64, fill func(start int, refs []row.Ref) row.NullMask) error {
	for start := 0; start < len(sizes); {
		end, full := w.place(sizes, hashes, start)
		nulls := fill(start, w.refs[start:end])
		for i := range w.open {
			if o := &w.open[i]; o.placed > 0 {
				o.block, o.placed = o.block.Extend(int(o.next-o.block.End()), o.placed, nulls), 0
			}
			if cap(w.open[i].block) > memory.PageSize { // one of these for each partition would be too many
				if err := w.seal(i); err != nil {
					return err
				}
			}
		}
		if start = end; start < len(sizes) {
			if err := w.reopen(full, sizes[start]); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *Writer) place(sizes []int, hashes []uint64, start int) (end, full int) {
	refs := w.refs[:len(sizes)]
	if len(w.open) == 1 {
		o := &w.open[0]
		next, i := o.next, start
		for ; i < len(sizes) && next+row.Ref(sizes[i]) <= o.limit; i++ {
			refs[i] = next
			next += row.Ref(sizes[i])
		}
		o.next, o.placed = next, i-start
		return i, 0
	}
	open, partitioning := w.open, w.partitioning
	hashes = hashes[:len(sizes)]
	for i := start; i < len(sizes); i++ {
		part := partitioning.Of(hashes[i])
		o := kernel.At(open, part)
		next := o.next + row.Ref(sizes[i])
		if next > o.limit {
			return i, part
		}
		refs[i], o.next = o.next, next
		o.placed++
	}
	return len(sizes), 0
}

func (w *Writer) reopen(part, rowSize int) error {
	if err := errors.Join(row.CheckSize(rowSize), w.seal(part)); err != nil {
		return err
	}
	page, err := w.memory.Alloc(row.HeaderSize + rowSize)
	if errors.Is(err, memory.ErrShort) {
		if err := w.Flush(); err != nil {
			return err
		}
		page, err = w.memory.Alloc(row.HeaderSize + rowSize)
	}
	if err != nil {
		return err
	}
	block := row.NewBlock(page)
	w.open[part] = openBlock{next: block.End(), limit: row.RefOf(page) + row.Ref(len(page)), block: block}
	return nil
}

func (w *Writer) seal(part int) error {
	block := w.open[part].block
	if block == nil {
		return nil
	}
	w.open[part] = openBlock{}
	return w.to(part, block, w.memory)
}

// Flush hands over every open block.
func (w *Writer) Flush() error {
	for part := range w.open {
		if err := w.seal(part); err != nil {
			return err
		}
	}
	return nil
}
