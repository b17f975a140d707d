package dedupjoin

import (
	"errors"
	"math"
	"math/bits"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

const (
	unbounded = math.MaxInt64
	// maxBuckets keeps a bucket's number and its hash in one slot.
	maxBuckets = 1 << 30
)

// errFull says that a table has reached its budget.
var errFull = errors.New("the table is full")

// A table holds one incoming row for each key of a partition. One thread fills it. It keeps copies, and
// overwrites one that loses, so a key takes the same room however often it comes. A copy's link is its room.
type table struct {
	*rules
	memory       *memory.Reservation
	used, budget int64
	// resident says that it holds its whole partition.
	resident bool

	// A slot is zero, or the low half of a hash above a bucket's number plus one.
	slots []uint64
	// rows has each bucket's row, in the order in which the keys first came. It lies after the slots.
	rows        []row.Ref
	nulls       row.NullMask
	pages       [][]byte
	next, limit row.Ref
}

// noSlots stands for the slots of a table without rows. It is never written.
var noSlots = make([]uint64, 1)

func newTable(r *rules, reservation *memory.Reservation) *table {
	return &table{rules: r, memory: reservation, slots: noSlots}
}

func slotCount(buckets int64) int64 { return 1 << bits.Len64(uint64(buckets+buckets/2)) }

func indexBytes(buckets int64) int64 { return memory.RoundUp(8 * (slotCount(buckets) + buckets)) }

// tableBytes returns what a partition takes if no key repeats.
func tableBytes(size exchange.Size) int64 {
	if size.Rows == 0 {
		return 0
	}
	return size.Bytes + indexBytes(size.Rows)
}

// alloc disregards the budget while there is a single key, which no split could make smaller.
func (t *table) alloc(bytes int64) ([]byte, error) {
	if t.used+bytes > t.budget && len(t.rows) > 1 {
		return nil, errFull
	}
	page, err := t.memory.Alloc(int(bytes))
	t.used += int64(len(page))
	return page, err
}

// resize makes room for a number of buckets.
func (t *table) resize(buckets int64) error {
	if buckets > maxBuckets {
		return errFull
	}
	page, err := t.alloc(indexBytes(buckets))
	if err != nil {
		return err
	}
	count := slotCount(buckets)
	slots, rows := kernel.As[uint64](page)[:count], kernel.As[row.Ref](page)[count:count:count+buckets]
	clear(slots)
	for _, slot := range t.slots {
		if slot == 0 {
			continue
		}
		at := slot >> 32 & uint64(count-1)
		for slots[at] != 0 {
			at = (at + 1) & uint64(count-1)
		}
		slots[at] = slot
	}
	rows = append(rows, t.rows...)
	t.freeIndex()
	t.slots, t.rows = slots, rows
	return nil
}

// insert takes rows in, and returns how many. After errFull or a refusal of memory it can be tried again with the rest.
func (t *table) insert(refs []row.Ref, hashes, scratch []uint64, nulls row.NullMask) (int, error) {
	t.nulls |= nulls
	for i, hash := range hashes { // in a loop of their own, the cache misses overlap
		scratch[i] = *kernel.At(t.slots, hash&uint64(len(t.slots)-1))
	}
	for i, r := range refs {
		if err := t.add(r, uint32(hashes[i])); err != nil {
			return i, err
		}
	}
	return len(refs), nil
}

func (t *table) add(r row.Ref, hash uint32) error {
	mask := uint32(len(t.slots) - 1)
	at := hash & mask
	for ; *kernel.At(t.slots, at) != 0; at = (at + 1) & mask {
		if slot := t.slots[at]; uint32(slot>>32) == hash {
			if held := &t.rows[uint32(slot)-1]; compare(t.keys, r, *held) == 0 {
				return t.settle(r, held)
			}
		}
	}
	if len(t.rows) == cap(t.rows) {
		if err := t.resize(max(1, 2*int64(len(t.rows)))); err != nil {
			return err
		}
		return t.add(r, hash)
	}
	copied, err := t.keep(r, t.layout.Size(r))
	if err == nil {
		t.rows = append(t.rows, copied)
		t.slots[at] = uint64(hash)<<32 | uint64(len(t.rows))
	}
	return err
}

// settle decides between a row and the one that holds its key.
func (t *table) settle(r row.Ref, held *row.Ref) error {
	if t.op.Repeats != protocol.KeepFirst {
		return t.repeated(r)
	}
	if compare(t.order, r, *held) >= 0 {
		return nil
	}
	size, room := t.layout.Size(r), *held.Link()
	if size <= int(room) {
		t.layout.Copy(*held, r)
		*held.Link() = room
		return nil
	}
	// Spare room bounds what a key that keeps growing leaves behind.
	copied, err := t.keep(r, (size+size/2+7)&^7)
	if err == nil {
		*held = copied
	}
	return err
}

func (t *table) keep(r row.Ref, room int) (row.Ref, error) {
	if t.next+row.Ref(room) > t.limit {
		page, err := t.alloc(memory.RoundUp(int64(room)))
		if err != nil {
			return 0, err
		}
		t.pages = append(t.pages, page)
		t.next, t.limit = row.RefOf(page), row.RefOf(page)+row.Ref(len(page))
	}
	copied := t.next
	t.next += row.Ref(room)
	t.layout.Copy(copied, r)
	*copied.Link() = uint64(room)
	return copied, nil
}

func (t *table) freeIndex() {
	if &t.slots[0] != &noSlots[0] {
		t.used -= indexBytes(int64(cap(t.rows)))
		t.memory.Free(kernel.Bytes(t.slots))
	}
}

func (t *table) free() {
	t.freeIndex()
	for _, page := range t.pages {
		t.memory.Free(page)
	}
	*t = *newTable(t.rules, t.memory)
}

func isFull(err error) bool { return errors.Is(err, errFull) || errors.Is(err, memory.ErrShort) }

// An index is the tables that are probed together.
type index struct {
	partitioning row.Partitioning
	tables       []*table
	// Once sealed: starts has each table's first bit in a bitmap of all buckets, and whole says that all are resident.
	starts  []int
	buckets int
	whole   bool
	nulls   row.NullMask
}

func newIndex(r *rules, p row.Partitioning, reservation *memory.Reservation) *index {
	x := &index{partitioning: p}
	for range p.Count() {
		x.tables = append(x.tables, newTable(r, reservation))
	}
	return x
}

func (x *index) seal() {
	x.whole = true
	for _, t := range x.tables {
		x.starts = append(x.starts, x.buckets)
		x.buckets, x.whole, x.nulls = x.buckets+len(t.rows), x.whole && t.resident, x.nulls|t.nulls
	}
}

// A bucket names a key in an index: its table's number above its own.
type bucket int64

const noBucket bucket = -1

func (x *index) row(b bucket) row.Ref { return *kernel.At(x.tables[b>>32].rows, uint32(b)) }

func (x *index) bit(b bucket) int { return x.starts[b>>32] + int(uint32(b)) }

// lowest returns where the merger keeps a bucket's lowest position. The slots are free for that once probing is over.
func (x *index) lowest(b bucket) *uint64 { return &x.tables[b>>32].slots[uint32(b)] }
