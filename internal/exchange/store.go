// Package exchange carries rows from one stage to the next, as blocks of package row.
// A Store joins phases, and may go wholly to disk. A Queue joins the stages of one phase, and is bounded.
package exchange

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/memory"
)

const (
	// spillStep is the most that one request to spill writes, so that no caller is held up for long.
	spillStep = 8 << 20
	// The list of a store's blocks stays on the Go heap. It is charged to the pool in steps.
	indexBytesPerBlock = 112
	indexStep          = 2048
)

// Space is where stores keep their blocks.
type Space struct {
	Pool *memory.Pool
	Disk *spill.Dir
	// Traffic is needed for queues only.
	Traffic *Traffic
}

// Traffic counts the bytes that have crossed the network, and the times that a producer had to wait.
type Traffic struct{ Sent, Received, Waits atomic.Int64 }

// Account says whom a store's memory and spilled bytes are counted against. Only Name is needed.
type Account struct {
	Name    string
	Meter   *memory.Meter
	Spilled *atomic.Int64
	// OnSpill, if set, is called before the first write to disk.
	OnSpill func()
}

// A Store is partitions of blocks at rest, each first in, first out. It borrows memory while the pool
// has some, and writes blocks to disk when the pool asks. It is safe for concurrent use.
type Store struct {
	Layout *row.Layout

	space   Space
	account Account
	memory  *memory.Reservation
	index   *memory.Reservation
	file    *spill.File
	// listed counts the blocks in all partitions, charged those that the index has paid for.
	listed, charged atomic.Int64
	firstWrite      sync.Once

	mu         sync.Mutex
	partitions []*partition
}

// Size describes what a partition holds.
type Size struct {
	Blocks int
	Rows   int64
	// Bytes is the memory that its blocks take once loaded, and Filled how much of that their rows use.
	Bytes, Filled int64
}

// NewStore returns a store with the given number of partitions.
func (s Space) NewStore(layout *row.Layout, partitions int, account Account) *Store {
	return s.newStore(layout, partitions, account, s.Pool.Reserve, memory.Spec{Budget: memory.Stored})
}

func (s Space) newStore(layout *row.Layout, partitions int, account Account,
	reserve func(memory.Spec) *memory.Reservation, spec memory.Spec,
) *Store {
	store := &Store{Layout: layout, space: s, account: account, file: s.Disk.NewFile()}
	for range partitions {
		store.AddPartition()
	}
	store.index = reserve(memory.Spec{Name: account.Name, Budget: memory.Bundles})
	spec.Name, spec.Revoke, spec.Meter = account.Name, store.spillSome, account.Meter
	store.memory = reserve(spec)
	return store
}

// Space returns where the store lives.
func (s *Store) Space() Space { return s.space }

// AddPartition adds an empty partition and returns its number.
func (s *Store) AddPartition() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.partitions = append(s.partitions, &partition{store: s})
	return len(s.partitions) - 1
}

// Partitions returns the number of partitions.
func (s *Store) Partitions() int { return len(s.all()) }

func (s *Store) all() []*partition {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partitions
}

func (s *Store) lock(part int) *partition {
	p := s.all()[part]
	p.mu.Lock()
	return p
}

// Size returns what a partition holds now.
func (s *Store) Size(part int) Size {
	p := s.lock(part)
	defer p.mu.Unlock()
	return Size{Blocks: len(p.entries), Rows: p.rows, Bytes: p.bytes, Filled: p.filled}
}

// Total returns what all partitions hold now.
func (s *Store) Total() (total Size) {
	for part := range s.Partitions() {
		size := s.Size(part)
		total = Size{total.Blocks + size.Blocks, total.Rows + size.Rows, total.Bytes + size.Bytes, total.Filled + size.Filled}
	}
	return total
}

// Resident returns the bytes of a partition that are in memory.
func (s *Store) Resident(part int) int64 { return s.all()[part].resident.Load() }

// ByResidence returns the partitions, those with the least on disk first.
func (s *Store) ByResidence() []int {
	order, onDisk := make([]int, s.Partitions()), make([]int64, s.Partitions())
	for part := range order {
		order[part], onDisk[part] = part, s.Size(part).Bytes-s.Resident(part)
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(onDisk[a], onDisk[b]) })
	return order
}

// Add appends a block to a partition. It takes the block's pages from owner, on error too.
// If the pool has no room the block goes straight to disk.
func (s *Store) Add(part int, block row.Block, owner *memory.Reservation) error {
	return s.add(part, block, owner, true)
}

func (s *Store) add(part int, block row.Block, owner *memory.Reservation, mayBorrow bool) error {
	e := entry{size: uint32(len(block)), rows: uint32(block.Rows())}
	err := s.chargeIndex()
	if err == nil && mayBorrow && owner.Give(block, s.memory) == nil {
		e.block = block
	} else if err == nil {
		e.place, err = s.write(s.all()[part], block)
	}
	if e.block == nil {
		owner.Free(block)
	}
	if err != nil {
		return err
	}
	p := s.lock(part)
	defer p.mu.Unlock()
	p.push(e)
	return nil
}

// Coalesce is Add, but puts the rows into the partition's last block if they fit there.
// Blocks from many producers would otherwise take a page each, however few their rows.
func (s *Store) Coalesce(part int, block row.Block, owner *memory.Reservation) error {
	p := s.lock(part)
	joined := p.join(block)
	p.mu.Unlock()
	if joined {
		owner.Free(block)
		return nil
	}
	return s.Add(part, block, owner)
}

func (s *Store) chargeIndex() error {
	if s.listed.Load() < s.charged.Load()+indexStep {
		return nil
	}
	s.charged.Add(indexStep)
	return s.index.Grow(indexStep * indexBytesPerBlock)
}

// Pop removes a partition's first block and gives it to owner, who frees it. It returns nil if there
// is none. If owner is refused the memory, the error is memory.ErrShort and the block stays.
func (s *Store) Pop(part int, owner *memory.Reservation) (block row.Block, err error) {
	p := s.lock(part)
	defer p.mu.Unlock()
	if len(p.entries) == 0 {
		return nil, nil
	}
	if first := p.entries[0]; first.block != nil {
		block, err = first.block, p.give(first.block, owner)
	} else {
		block, err = p.load(0, owner)
	}
	if err != nil {
		return nil, err
	}
	p.shift()
	return block, nil
}

// Copy is Pop for the block at any index, which also stays in the store.
func (s *Store) Copy(part, index int, owner *memory.Reservation) (row.Block, error) {
	p := s.lock(part)
	defer p.mu.Unlock()
	if index >= len(p.entries) {
		return nil, nil
	}
	return p.load(index, owner)
}

// Drop empties a partition.
func (s *Store) Drop(part int) {
	p := s.lock(part)
	defer p.mu.Unlock()
	for len(p.entries) > 0 {
		s.memory.Free(p.entries[0].block)
		p.shift()
	}
}

// Close frees the store's memory and disk. Nobody may still be adding to it; readers find it empty.
// It may be called again.
func (s *Store) Close() {
	for _, p := range s.all() {
		p.mu.Lock()
		p.entries, p.onDisk, p.rows, p.bytes, p.filled = nil, 0, 0, 0, 0
		p.resident.Store(0)
		p.mu.Unlock()
	}
	s.memory.Close()
	s.index.Close()
	s.file.Close()
}

func (s *Store) write(p *partition, block row.Block) (place spill.Place, err error) {
	if s.account.OnSpill != nil {
		s.firstWrite.Do(s.account.OnSpill)
	}
	place, err = s.file.Append(block, &p.extent)
	if err == nil && s.account.Spilled != nil {
		s.account.Spilled.Add(int64(len(block)))
	}
	return place, err
}
