package memory

import (
	"errors"
	"runtime/debug"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Budget is the part of the carve-up that a reservation counts against. The later ones give way first.
type Budget uint8

const (
	// Bundles are a thread's frames and buffers. They cannot spill.
	Bundles Budget = iota
	// Broadcast holds a join's build side that every thread reads whole.
	Broadcast
	// Sort holds sorts and hash tables, which spill when they are refused.
	Sort
	// Stored is data at rest between phases, which any thread can write to disk at once.
	Stored
	// Cache is copies of what can be read again. It borrows only what is idle, and is the first to give way.
	Cache
)

// ErrShort is in the chain of every refusal to lend. A holder that can spill does so and goes on.
var ErrShort = errors.New("out of memory")

type shortage struct{ released <-chan struct{} }

func (*shortage) Error() string { return ErrShort.Error() }
func (*shortage) Unwrap() error { return ErrShort }

// WorthWaiting returns, for a refusal that others could end by giving memory back, a channel that is closed
// at the first release after it. For any other error it returns nil.
func WorthWaiting(err error) <-chan struct{} {
	if short, ok := errors.AsType[*shortage](err); ok {
		return short.released
	}
	return nil
}

// Spec describes a reservation.
type Spec struct {
	Name   string
	Budget Budget
	// Minimum is guaranteed for the reservation's whole life.
	Minimum int64
	// Revoke asks for borrowed bytes back; nil means that the holder cannot spill. Any goroutine may call
	// it, also from within Alloc. A Stored or Cache holder frees some before it returns. Any other
	// notes the request and spills at its next step.
	Revoke func()
	// OnContention is called when work has to wait for admission. It must not block.
	OnContention func()
	// Meter, if set, follows the bytes in use.
	Meter *Meter
}

// Meter follows the bytes in use by a group of reservations.
type Meter struct{ used, peak atomic.Int64 }

// Used returns what is in use now.
func (m *Meter) Used() int64 { return m.used.Load() }

// Peak returns the most that was in use at once.
func (m *Meter) Peak() int64 { return m.peak.Load() }

// A Reservation is one holder's account with the pool. It owns the pages that it allocates.
type Reservation struct {
	pool           *Pool // nil in a tally
	spec           Spec
	used, heapUsed int64
	keptFree       int64
	released       int64            // only grows
	pages          map[*byte][]byte // nil once closed
	lender         *Grant           // gets the minimum back, if it is set
}

// Alloc returns contiguous pages of at least n > 0 bytes with arbitrary contents. If the pool is short it
// first sends stored data to disk, so the caller must hold no lock that a Revoke takes.
func (r *Reservation) Alloc(n int) ([]byte, error) {
	size := RoundUp(int64(n))
	p := r.pool
	if p == nil {
		return nil, ErrShort
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := r.borrow(size, nil); err != nil {
		return nil, r.allowForCopies(err, size)
	}
	page := p.pages.alloc(int(size), p.capacity-p.heapBytes)
	if page == nil {
		return nil, r.allowForCopies(r.refusal(size), size)
	}
	r.add(size)
	r.pages[&page[0]] = page
	return page, nil
}

// Free releases what Alloc returned, or any slice that starts where it does. It ignores nil.
func (r *Reservation) Free(page []byte) {
	if cap(page) == 0 {
		return
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if whole := r.disown(page); whole != nil {
		r.pool.pages.free(whole)
		r.pool.wakeFirst()
	}
}

// Give moves a page to another reservation of the same pool. On error nothing has moved.
// Like Alloc it may send stored data to disk.
func (r *Reservation) Give(page []byte, to *Reservation) error {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if err := to.borrow(int64(cap(page)), r); err != nil {
		return err
	}
	if whole := r.disown(page); whole != nil {
		to.add(int64(len(whole)))
		to.pages[&whole[0]] = whole
	}
	to.announceIfCache()
	return nil
}

// GiveHeap is Give for n bytes that were charged with Grow.
func (r *Reservation) GiveHeap(n int64, to *Reservation) error {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if err := to.borrow(n, r); err != nil {
		return err
	}
	n = min(n, r.heapUsed)
	r.add(-n)
	to.add(n)
	r.heapUsed -= n
	to.heapUsed += n
	to.announceIfCache()
	return nil
}

// announceIfCache wakes those who wait for memory: what the cache has gained is theirs for the asking.
func (r *Reservation) announceIfCache() {
	if r.spec.Budget == Cache {
		r.pool.wakeFirst()
	}
}

// Grow charges n bytes that the caller is about to allocate on the Go heap. It may act as Alloc does.
func (r *Reservation) Grow(n int64) error {
	if r.pool == nil {
		return ErrShort
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	if err := r.borrow(n, nil); err != nil {
		return err
	}
	r.addHeap(n)
	r.pool.pages.limitResident(r.pool.capacity - r.pool.heapBytes)
	return nil
}

// Shrink undoes Grow.
func (r *Reservation) Shrink(n int64) {
	if r.pool == nil {
		return
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.addHeap(-min(n, r.heapUsed))
	r.pool.wakeFirst()
}

// CollectGarbage is for a holder whose heap has become garbage, before it gives that up. Others could otherwise fill
// the pool while much of it is still resident. It leaves the runtime alone unless the pool's heap is watched.
func (r *Reservation) CollectGarbage() {
	const worthCollecting = 8 << 20
	r.pool.mu.Lock()
	due := r.pool.watchHeap != nil && r.heapUsed > worthCollecting
	r.pool.mu.Unlock()
	if due {
		debug.FreeOSMemory()
	}
}

// KeepFree adds n bytes to the part of the pool that holders that can spill may not borrow, in place of
// what this reservation last asked for. It is for a holder that has met rows too large for the usual headroom.
func (r *Reservation) KeepFree(n int64) {
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.pool.keptFree += n - r.keptFree
	r.keptFree = n
}

// Used returns the bytes allocated or grown.
func (r *Reservation) Used() int64 {
	if r.pool == nil {
		return 0
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	return r.used
}

// Close frees every page and gives up the minimum. It may be called again.
func (r *Reservation) Close() {
	if r.pool == nil {
		return
	}
	r.pool.mu.Lock()
	defer r.pool.mu.Unlock()
	r.close()
	r.pool.wakeFirst()
}

func (r *Reservation) close() {
	if r.pages == nil {
		return
	}
	for _, page := range r.pages {
		r.pool.pages.free(page)
	}
	r.addHeap(-r.heapUsed)
	r.add(-r.used)
	if r.lender != nil {
		r.lender.unassigned += r.spec.Minimum
	} else {
		r.pool.charged -= r.spec.Minimum
		r.pool.guaranteed -= r.spec.Minimum
	}
	r.pool.keptFree -= r.keptFree
	r.pages, r.spec.Minimum, r.keptFree = nil, 0, 0
	delete(r.pool.holders, r)
}

func (r *Reservation) loan() int64 { return r.loanAfter(0) }

func (r *Reservation) loanAfter(n int64) int64 { return max(0, r.used+n-r.spec.Minimum) }

// borrow makes sure that r may grow by n bytes, which come from giver if that is set.
func (r *Reservation) borrow(n int64, giver *Reservation) error {
	p := r.pool
	shortfall := func() int64 {
		extra := r.loanAfter(n) - r.loan()
		if giver != nil {
			extra -= giver.loan() - giver.loanAfter(-n)
		}
		if extra <= 0 {
			return 0
		}
		return p.charged + extra - p.ceiling(r.spec.Budget)
	}
	// Holders that can spill take only from stored data: that costs one sequential write, whereas
	// evicting a table in use sends all of its remaining input to disk as well.
	if n <= p.capacity {
		p.reclaim(Cache, shortfall)
		if r.spec.Budget != Cache {
			p.reclaim(Stored, shortfall)
		}
		if r.spec.Budget == Bundles {
			p.reclaim(Bundles, shortfall)
		}
	}
	if shortfall() > 0 || r.pages == nil {
		return r.refusal(n)
	}
	return nil
}

func (r *Reservation) refusal(n int64) error {
	p := r.pool
	short := &shortage{}
	if r.used+n < p.capacity {
		short.released = p.nextRelease()
	}
	return sqlerr.New(sqlerr.OutOfMemory, "%w: %s needs %s more; the largest holders are %s",
		short, r.spec.Name, bytesize.Format(n), p.largestHolders()).
		WithHint("%s", r.advice(n))
}

// advice names a limit under which r could have n more bytes.
func (r *Reservation) advice(n int64) string {
	works := (r.pool.guaranteed + r.used + n) * headroomShare / (headroomShare - 2)
	return "raise --memory to " + bytesize.Format(LimitFor(max(works, r.pool.capacity+n))) + " or more"
}

// allowForCopies corrects the advice in a refusal of pages for one large value. The operators and exchanges
// that the value passes next each hold a copy, so room for this one alone would only lead to another refusal.
func (r *Reservation) allowForCopies(refusal error, size int64) error {
	const largeValue, copies = 4 << 20, 5
	if size < largeValue {
		return refusal
	}
	return sqlerr.From(refusal, sqlerr.OutOfMemory).WithHint("%s", r.advice(copies*size))
}

func (r *Reservation) disown(page []byte) []byte {
	whole, ok := r.pages[unsafe.SliceData(page)]
	if !ok && r.pages != nil {
		panic("memory: " + r.spec.Name + " released a page that it does not own")
	}
	delete(r.pages, unsafe.SliceData(page))
	r.add(-int64(len(whole)))
	return whole
}

func (r *Reservation) add(n int64) {
	r.pool.charged += r.loanAfter(n) - r.loan()
	r.used, r.released = r.used+n, r.released+max(0, -n)
	if m := r.spec.Meter; m != nil {
		m.peak.Store(max(m.peak.Load(), m.used.Add(n)))
	}
}

func (r *Reservation) addHeap(n int64) {
	r.add(n)
	r.heapUsed += n
	r.pool.heapBytes += n
	if n != 0 {
		r.pool.announceHeap()
	}
}
