package memory

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
)

// headroomShare is the part of the pool that only holders that cannot spill may borrow.
const headroomShare = 16

// Pool is a worker's memory.
type Pool struct {
	capacity int64

	mu sync.Mutex
	// charged is every minimum plus every loan; guaranteed is the minimums alone.
	charged, guaranteed int64
	heapBytes, keptFree int64
	// foreignBytes is the part of heapBytes that C code may be using.
	foreignBytes int64
	watchHeap    func(int64)
	holders      map[*Reservation]struct{}
	waiting      []*ticket
	released     chan struct{}
	pages        pageSource
}

// NewPool returns a pool of capacity bytes. It takes address space now, and memory only when it is used.
func NewPool(capacity int64) (*Pool, error) {
	pages, err := newPageSource(capacity)
	if err != nil {
		return nil, sqlerr.New(sqlerr.OutOfMemory, "cannot map a pool of %s: %w", bytesize.Format(capacity), err)
	}
	return &Pool{capacity: capacity, holders: map[*Reservation]struct{}{}, pages: pages}, nil
}

// Close unmaps the pool. If a reservation is still open it names it and unmaps nothing.
func (p *Pool) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.holders) > 0 || p.charged > 0 {
		return fmt.Errorf("memory: %d bytes are still reserved (%s)", p.charged, p.largestHolders())
	}
	return p.pages.close()
}

// Capacity returns the pool's size.
func (p *Pool) Capacity() int64 { return p.capacity }

// Reserved returns the bytes that are guaranteed or lent, but for those of the Cache budget, which are as good as free.
func (p *Pool) Reserved() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.charged - p.loansFrom(Cache)
}

// ReservedFor returns the bytes that the reservations of one budget are guaranteed or lent.
func (p *Pool) ReservedFor(budget Budget) (total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for r := range p.holders {
		if r.spec.Budget == budget {
			total += max(r.used, r.spec.Minimum)
		}
	}
	return total
}

// nextRelease returns a channel that is closed when memory next comes back to the pool.
func (p *Pool) nextRelease() <-chan struct{} {
	if p.released == nil {
		p.released = make(chan struct{})
	}
	return p.released
}

// Lendable returns what spillable holders could borrow now, if the cache were dropped and all stored data went to disk.
func (p *Pool) Lendable() int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	return max(p.ceiling(Sort)-p.charged+p.loansFrom(Stored), 0)
}

// loansFrom adds up the loans of a budget and of those that give way before it.
func (p *Pool) loansFrom(budget Budget) (total int64) {
	for r := range p.holders {
		if r.spec.Budget >= budget {
			total += r.loan()
		}
	}
	return total
}

// WatchHeap has f called with the Go heap bytes that are charged to the pool, whenever they change.
// f must not call the pool.
func (p *Pool) WatchHeap(f func(charged int64)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.watchHeap = f
}

// WithForeign runs C code, which may take n of the bytes that have been charged with Grow.
// Meanwhile WatchHeap leaves them out, or garbage would fill them as well.
func (p *Pool) WithForeign(n int64, run func()) {
	add := func(n int64) {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.foreignBytes += n
		p.announceHeap()
	}
	add(n)
	defer add(-n)
	run()
}

func (p *Pool) announceHeap() {
	if p.watchHeap != nil {
		p.watchHeap(p.heapBytes - p.foreignBytes)
	}
}

// Reserve opens a reservation that belongs to no work order, and so has no minimum.
func (p *Pool) Reserve(spec Spec) *Reservation {
	spec.Minimum = 0
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.open(spec)
}

func (p *Pool) open(spec Spec) *Reservation {
	r := &Reservation{pool: p, spec: spec, pages: map[*byte][]byte{}}
	p.holders[r] = struct{}{}
	return r
}

// ceiling is how far a loan from the budget may take the pool.
func (p *Pool) ceiling(budget Budget) int64 {
	if budget == Bundles {
		return p.capacity
	}
	kept := min(p.capacity/headroomShare+p.keptFree, p.capacity/2)
	if len(p.waiting) > 0 && p.hasRoomFor(p.waiting[0].need) {
		kept = max(kept, p.waiting[0].need)
	}
	return p.capacity - kept
}

// lenders returns the holders that have a loan and can spill, of a budget and those after it, largest loan first.
func (p *Pool) lenders(from Budget) []*Reservation {
	var found []*Reservation
	for r := range p.holders {
		if r.spec.Revoke != nil && r.loan() > 0 && r.spec.Budget >= from {
			found = append(found, r)
		}
	}
	slices.SortFunc(found, func(a, b *Reservation) int { return cmp.Compare(b.loan(), a.loan()) })
	return found
}

// reclaim asks holders, largest first, until shortfall reports nothing missing or all that is missing
// has been promised. It unlocks the pool around each request.
func (p *Pool) reclaim(from Budget, shortfall func() int64) {
	if shortfall() <= 0 {
		return
	}
	var promised int64
	for _, holder := range p.lenders(from) {
		for holder.loan() > 0 && shortfall() > promised {
			before := holder.released
			p.mu.Unlock()
			holder.spec.Revoke()
			p.mu.Lock()
			if holder.spec.Budget < Stored {
				promised += holder.loan()
				break
			}
			if holder.released == before { // its loan is no guide: others may be adding to it
				break
			}
		}
	}
}
