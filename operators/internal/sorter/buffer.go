package sorter

import (
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

const (
	// minimumBytes is guaranteed to each thread of either stage.
	minimumBytes = 1 << 20
	// maxRunRows and maxRunBytes keep any one pass over a run to a fraction of a second.
	maxRunRows  = 2 << 20
	maxRunBytes = 1 << 30
	// A buffer grows only while it holds less than this many times what is left to lend. So the buffers
	// of all threads and all queries level out, without knowing of one another.
	greed = 8

	// maxSmallRow is the largest row that fits in a page.
	maxSmallRow = memory.PageSize - row.HeaderSize
	// indexBytesPerRow pays for an entry and a spare one.
	indexBytesPerRow = 2 * int(unsafe.Sizeof(entry{}))
)

// A buffer holds the rows of one run as they arrived, and an entry for each.
type buffer struct {
	layout *row.Layout
	order  order
	pool   *memory.Pool
	// memory owns the blocks and the index. A row larger than a page has a block to itself from
	// largeMemory, whose budget lets it ask other sorts and tables to make room.
	memory, largeMemory *memory.Reservation
	revoked             atomic.Bool
	// bytes is what the buffer holds, and share the most that it may.
	bytes, share int

	blocks  []row.Block
	large   map[row.Ref]row.Block
	entries []entry
	// index is the allocation under entries and spare.
	index []byte
	nulls row.NullMask
	refs  []row.Ref
}

func newBuffer(env driver.Env, layout *row.Layout, o order, pool *memory.Pool, threads int) *buffer {
	b := &buffer{
		layout: layout, order: o, pool: pool, share: min(maxRunBytes, int(pool.Capacity())/max(threads, 1)),
		large: map[row.Ref]row.Block{}, refs: frame.Scratch[row.Ref](env.Bundle, env.Bundle.Rows()),
	}
	revoke := func() { b.revoked.Store(true) }
	b.memory = env.Reserve(memory.Spec{Name: "sort", Budget: memory.Sort, Minimum: minimumBytes, Revoke: revoke})
	b.largeMemory = env.Reserve(memory.Spec{Name: "sort", Budget: memory.Bundles, Revoke: revoke})
	return b
}

func (b *buffer) spare() []entry { return kernel.As[entry](b.index[len(b.index)/2:]) }

// alloc refuses with memory.ErrShort what would take a buffer that has rows past its share.
func (b *buffer) alloc(from *memory.Reservation, n int) ([]byte, error) {
	if after := b.bytes + n; len(b.entries) > 0 && after > minimumBytes && (after > b.share || int64(after) > greed*b.pool.Lendable()) {
		return nil, memory.ErrShort
	}
	page, err := from.Alloc(n)
	b.bytes += len(page)
	return page, err
}

// makeIndexRoom makes sure that n more rows can be sorted, so that ending a run needs no more memory.
func (b *buffer) makeIndexRoom(n int) error {
	needed := len(b.entries) + n
	if needed <= cap(b.entries) {
		return nil
	}
	larger, err := b.alloc(b.memory, max(needed, min(maxRunRows, needed+needed/2))*indexBytesPerRow)
	if err != nil {
		return err
	}
	b.entries = append(kernel.As[entry](larger[:len(larger)/2])[:0], b.entries...)
	b.memory.Free(b.index)
	b.index, b.bytes = larger, b.bytes-len(b.index)
	return nil
}

// add stores as many rows of loaded columns, from start on, as fit in one block. sizes has their sizes.
// It returns how many that was: none, if the error is memory.ErrShort.
func (b *buffer) add(columns []*frame.Vector, start int, sizes []int) (int, error) {
	if err := b.makeIndexRoom(len(sizes)); err != nil {
		return 0, err
	}
	if sizes[0] > maxSmallRow {
		return b.addLarge(columns, start, sizes[0])
	}
	if n := len(b.blocks); n == 0 || len(b.blocks[n-1])+sizes[0] > memory.PageSize {
		page, err := b.alloc(b.memory, memory.PageSize)
		if err != nil {
			return 0, err
		}
		b.blocks = append(b.blocks, row.NewBlock(page))
	}
	last := &b.blocks[len(b.blocks)-1]
	end, room, used, n := last.End(), memory.PageSize-len(*last), 0, 0
	for ; n < len(sizes) && used+sizes[n] <= room; n++ {
		b.refs[n] = end + row.Ref(used)
		used += sizes[n]
	}
	*last = last.Extend(used, n, b.layout.Encode(columns, start, b.refs[:n]))
	b.enter(b.refs[:n], last.Nulls())
	return n, nil
}

func (b *buffer) addLarge(columns []*frame.Vector, start, size int) (int, error) {
	if err := row.CheckSize(size); err != nil {
		return 0, err
	}
	page, err := b.alloc(b.largeMemory, row.HeaderSize+size)
	if err != nil {
		return 0, err
	}
	block := row.NewBlock(page)
	refs := append(b.refs[:0], block.End())
	b.large[refs[0]] = block.Extend(size, 1, b.layout.Encode(columns, start, refs))
	b.enter(refs, block.Nulls())
	return 1, nil
}

// adopt takes in a block of small rows that the buffer's memory owns, and for which the index has room.
func (b *buffer) adopt(block row.Block) {
	b.blocks, b.bytes = append(b.blocks, block), b.bytes+cap(block)
	for cursor := block.Cursor(); cursor.Left() > 0; {
		b.enter(cursor.Next(b.layout, b.refs), block.Nulls())
	}
}

// enter reads the first digits while the rows are still in the cache.
func (b *buffer) enter(refs []row.Ref, nulls row.NullMask) {
	added := b.entries[len(b.entries):][:len(refs)]
	for i, ref := range refs {
		added[i].ref = ref
	}
	if len(b.order) > 0 {
		b.order[0].loadDigits(added, 0)
	}
	b.entries, b.nulls = b.entries[:len(b.entries)+len(refs)], b.nulls|nulls
}

func (b *buffer) empty() {
	for _, block := range b.blocks {
		b.memory.Free(block)
	}
	for _, block := range b.large {
		b.largeMemory.Free(block)
	}
	b.memory.Free(b.index)
	clear(b.blocks)
	clear(b.large)
	b.blocks, b.entries, b.index, b.bytes, b.nulls = b.blocks[:0], nil, nil, 0, 0
}

func (b *buffer) close() {
	b.memory.Close()
	b.largeMemory.Close()
}
