package join

import (
	"math/bits"
	"sync/atomic"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// A slot holds the first row of a chain, and in its high bits one tag for each hash in the chain,
// so that most misses touch no row. A row's link holds the next row, and its matched flag, which
// stays with the row when the table is evicted.
const (
	refBits     = 48
	refMask     = 1<<refBits - 1
	matchedFlag = 1 << 63
)

func tagOf(hash uint64) uint64 { return 1 << refBits << (hash >> 28 & 15) }

func nextInChain(r row.Ref) row.Ref { return row.Ref(atomic.LoadUint64(r.Link()) & refMask) }

func isMatched(r row.Ref) bool { return atomic.LoadUint64(r.Link())&matchedFlag != 0 }

func setMatched(r row.Ref) {
	if !isMatched(r) {
		atomic.OrUint64(r.Link(), matchedFlag)
	}
}

// A table is build rows in memory, chained by key. Each partition is filled by one thread.
type table struct {
	op           *protocol.Join
	layout       *row.Layout
	partitioning row.Partitioning
	memory       *memory.Reservation

	parts []part
	// dense, if set, takes the place of the partitions' slots.
	dense *denseIndex
	// whole says that every partition is resident.
	whole bool
	nulls row.NullMask
}

type part struct {
	slots    []uint64
	resident bool
	blocks   []row.Block
}

// noSlots stands for the slots of a partition without rows in memory. It is never written.
var noSlots = make([]uint64, 1)

func newTable(op *protocol.Join, layout *row.Layout, p row.Partitioning, r *memory.Reservation) *table {
	t := &table{op: op, layout: layout, partitioning: p, memory: r, parts: make([]part, p.Count())}
	for i := range t.parts {
		t.parts[i].slots = noSlots
	}
	return t
}

func slotCount(rows int64) int64 { return 1 << bits.Len64(uint64(rows+rows/4)) }

func tableBytes(size exchange.Size) int64 {
	if size.Rows == 0 {
		return 0
	}
	return size.Bytes + memory.RoundUp(8*slotCount(size.Rows))
}

// open makes a partition resident, with slots for a number of rows.
func (t *table) open(index int, rows int64) error {
	p := &t.parts[index]
	if t.dense == nil && rows > 0 {
		size := int(8 * slotCount(rows))
		page, err := t.memory.Alloc(size)
		if err != nil {
			return err
		}
		p.slots = kernel.As[uint64](page[:size])
	}
	p.resident = true
	return nil
}

// take moves the next block of a store's partition into the table's, and reports whether there was one.
func (t *table) take(index int, store *exchange.Store, from int) (bool, error) {
	block, err := store.Pop(from, t.memory)
	if block != nil {
		t.parts[index].blocks = append(t.parts[index].blocks, block)
	}
	return block != nil, err
}

// seal ends the loading.
func (t *table) seal() {
	for _, p := range t.parts {
		for _, block := range p.blocks {
			t.nulls |= block.Nulls()
		}
	}
}

// evict hands every row back to the store that it came from.
func (t *table) evict(store *exchange.Store) error {
	if t.dense != nil {
		t.memory.Free(t.dense.page)
	}
	for index := range t.parts {
		p := &t.parts[index]
		for len(p.blocks) > 0 {
			block := p.blocks[0]
			p.blocks = p.blocks[1:]
			if err := store.Add(index, block, t.memory); err != nil {
				return err
			}
		}
		t.free(index)
	}
	return nil
}

func (t *table) free(index int) {
	p := &t.parts[index]
	for _, block := range p.blocks {
		t.memory.Free(block)
	}
	if &p.slots[0] != &noSlots[0] {
		t.memory.Free(kernel.Bytes(p.slots))
	}
	*p = part{slots: noSlots}
}

// insert puts rows of one partition at the head of their chains.
func (p *part) insert(refs []row.Ref, hashes []uint64) {
	slots, mask := p.slots, uint64(len(p.slots)-1)
	hashes = hashes[:len(refs)]
	for i, r := range refs {
		slot := kernel.At(slots, hashes[i]&mask)
		*r.Link() = *r.Link()&matchedFlag | *slot&refMask
		*slot = *slot&^refMask | tagOf(hashes[i]) | uint64(r)
	}
}

// lookup writes the rows that may have a match, each with the head of its chain, and returns how many.
func (t *table) lookup(hashes []uint64, rows []int32, heads []row.Ref) int {
	parts, partitioning := t.parts, t.partitioning
	heads = heads[:len(hashes)]
	// The loads come first, in a loop of their own, so that their cache misses overlap.
	for i, h := range hashes {
		slots := kernel.At(parts, partitioning.Of(h)).slots
		heads[i] = row.Ref(*kernel.At(slots, h&uint64(len(slots)-1)))
	}
	n := 0
	for i, h := range hashes {
		slot := uint64(heads[i])
		*kernel.At(rows, n), *kernel.At(heads, n) = int32(i), row.Ref(slot&refMask)
		n += kernel.Bit(slot&tagOf(h) != 0)
	}
	return n
}
