package exchange

import (
	"errors"

	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// spillSome writes out part of one partition, and prefers those that are on disk already so that the
// others stay whole. If all are busy it waits for one, unless its holder may be the very caller.
// A failed write loses nothing: whoever wanted the memory is refused, and meets the fault in a write of its own.
func (s *Store) spillSome() {
	const spilledBias = 16
	var victim *partition
	var best int64
	for _, p := range s.all() {
		if p.resident.Load() == 0 || !p.mu.TryLock() {
			continue
		}
		score := p.resident.Load()
		if score < p.bytes {
			score *= spilledBias
		}
		if score > best {
			victim, best, p = p, score, victim
		}
		if p != nil {
			p.mu.Unlock()
		}
	}
	for _, p := range s.all() {
		if victim == nil && p.resident.Load() > 0 && !p.lending.Load() {
			p.mu.Lock()
			victim = p
		}
	}
	if victim != nil {
		defer victim.mu.Unlock()
		victim.spill()
	}
}

// give and alloc ask the pool for memory under the partition's lock. They say so before the pool
// can make them wait for another partition, so those that wait form no cycle.
func (p *partition) give(block row.Block, owner *memory.Reservation) error {
	p.lending.Store(true)
	defer p.lending.Store(false)
	return p.store.memory.Give(block, owner)
}

func (p *partition) alloc(size int, owner *memory.Reservation) ([]byte, error) {
	p.lending.Store(true)
	defer p.lending.Store(false)
	return owner.Alloc(size)
}

// load copies a block into owner's memory. The pool cannot reach a partition that is being read, so that makes
// room itself for a block that is larger than its reader's minimum allows for.
func (p *partition) load(index int, owner *memory.Reservation) (row.Block, error) {
	size := int(p.entries[index].size)
	page, err := p.alloc(size, owner)
	for size > memory.PageSize && errors.Is(err, memory.ErrShort) && p.spill() {
		page, err = p.alloc(size, owner)
	}
	if err != nil {
		return nil, err
	}
	block := row.Block(page[:size])
	if e := p.entries[index]; e.block != nil {
		copy(block, e.block)
	} else if err := p.store.file.Read(block, e.place); err != nil {
		owner.Free(page)
		return nil, err
	}
	return block, nil
}
