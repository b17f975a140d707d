package window

import (
	"errors"
	"math/bits"
	"sync/atomic"
	"unsafe"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/memory"
)

const (
	// Each tape is guaranteed pages for its end and two readers, up to a total: past it, tapes take turns.
	pagesPerTape, mostGuaranteedPages = 3, 48
	// One thread's tapes borrow at most this part of the pool: more if they are read in no order, which is slow from disk.
	poolShare, scatteredShare = 6, 2
	// The lists of pages stay on the Go heap, and are charged to the pool in steps.
	listBytesPerPage, listStep = 80, 512
)

// A fault is the failure of a tape. It travels as a panic, so that reading a value costs no error check.
type fault struct{ error }

// catch turns a fault into the error of the function that defers it.
func catch(err *error) {
	switch failure := recover().(type) {
	case nil:
	case fault:
		*err = failure.error
	default:
		panic(failure)
	}
}

func must(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// A page is in memory if it has data, and has a copy on disk if it is saved. With neither it is all zeros.
type page struct {
	data  []byte
	place spill.Place
	// slot is the page's place among the resident ones.
	slot         int
	saved, dirty bool
	touched      bool
}

// A pager keeps the pages of one thread's tapes in memory while it can, and on disk otherwise.
type pager struct {
	space        exchange.Space
	spilled      *atomic.Int64
	memory, list *memory.Reservation
	revoked      atomic.Bool
	file         *spill.File

	share             int64
	tapes, guaranteed int
	resident          []*page
	hand              int
	listed, charged   int
}

// reserve is called once all tapes have been made.
func (p *pager) reserve(env driver.Env, space exchange.Space) {
	p.space, p.spilled, p.file = space, &env.Stats.Spilled, space.Disk.NewFile()
	p.guaranteed = min(p.tapes*pagesPerTape, mostGuaranteedPages)
	p.memory = env.Reserve(memory.Spec{
		Name: name, Budget: memory.Sort, Minimum: int64(p.guaranteed) * memory.PageSize, Revoke: func() { p.revoked.Store(true) },
	})
	p.list = env.Reserve(memory.Spec{Name: name, Budget: memory.Bundles})
}

func (p *pager) newPage() *page {
	if p.listed++; p.listed > p.charged+listStep {
		must(p.list.Grow(listStep * listBytesPerPage))
		p.charged += listStep
	}
	return &page{}
}

// load brings a page into memory, and may send any other to disk.
func (p *pager) load(pg *page) {
	data := p.take()
	if pg.saved {
		must(p.file.Read(data, pg.place))
	} else {
		clear(data)
	}
	pg.data, pg.slot, p.resident = data, len(p.resident), append(p.resident, pg)
}

func (p *pager) take() []byte {
	held := len(p.resident)
	if held < p.guaranteed || int64(held)*memory.PageSize < p.space.Pool.Capacity()/p.share {
		data, err := p.memory.Alloc(memory.PageSize)
		if held == 0 || !errors.Is(err, memory.ErrShort) {
			must(err)
			return data
		}
	}
	return p.evict()
}

// evict takes the memory of a page that has not been used since the hand last passed it.
func (p *pager) evict() []byte {
	for {
		p.hand = (p.hand + 1) % len(p.resident)
		pg := p.resident[p.hand]
		if pg.touched {
			pg.touched = false
			continue
		}
		if pg.dirty {
			p.unsave(pg)
			place, err := p.file.Append(pg.data, nil)
			must(err)
			p.spilled.Add(memory.PageSize)
			pg.place, pg.saved, pg.dirty = place, true, false
		}
		return p.unload(pg)
	}
}

func (p *pager) unload(pg *page) (data []byte) {
	last := p.resident[len(p.resident)-1]
	p.resident[pg.slot], last.slot = last, pg.slot
	p.resident = p.resident[:len(p.resident)-1]
	data, pg.data = pg.data, nil
	return data
}

func (p *pager) unsave(pg *page) {
	if pg.saved {
		p.file.Discard(pg.place.Offset, memory.PageSize)
		pg.saved = false
	}
}

func (p *pager) drop(pg *page) {
	p.listed--
	if p.unsave(pg); pg.data != nil {
		p.memory.Free(p.unload(pg))
	}
}

// giveBack frees some of what is borrowed, if the pool has asked for it.
func (p *pager) giveBack() {
	const pagesPerStep = 128
	for i := 0; i < pagesPerStep && p.revoked.Load(); i++ {
		if len(p.resident) <= p.guaranteed {
			p.revoked.Store(false)
			return
		}
		p.memory.Free(p.evict())
	}
}

func (p *pager) close() {
	p.memory.Close()
	p.list.Close()
	p.file.Close()
}

// A tape is an array of any length, whose values start as zero. T holds no pointers, and its size is a power of two.
// Values are only ever copied in and out, so no page is pinned and one page of memory is enough.
type tape[T any] struct {
	pager *pager
	shift uint8
	mask  int64
	// pages[0] is page number first. Those before it have been forgotten.
	pages []*page
	first int64
}

func newTape[T any](p *pager) *tape[T] {
	var zero T
	perPage := memory.PageSize / uint64(unsafe.Sizeof(zero))
	p.tapes++
	return &tape[T]{pager: p, shift: uint8(bits.TrailingZeros64(perPage)), mask: int64(perPage - 1)}
}

func (t *tape[T]) pageOf(i int64) *page {
	number := i>>(t.shift&63) - t.first
	for number >= int64(len(t.pages)) {
		t.pages = append(t.pages, t.pager.newPage())
	}
	pg := t.pages[number]
	if pg.data == nil {
		t.pager.load(pg)
	}
	pg.touched = true
	return pg
}

// from returns the values from i to the end of their page. They are valid until any tape is used again.
func (t *tape[T]) from(i int64) []T { return kernel.As[T](t.pageOf(i).data)[i&t.mask:] }

func (t *tape[T]) at(i int64) T { return t.from(i)[0] }

func (t *tape[T]) set(i int64, value T) {
	pg := t.pageOf(i)
	kernel.As[T](pg.data)[i&t.mask], pg.dirty = value, true
}

func (t *tape[T]) read(dst []T, start int64) {
	for len(dst) > 0 {
		n := copy(dst, t.from(start))
		dst, start = dst[n:], start+int64(n)
	}
}

func (t *tape[T]) write(start int64, values []T) {
	for len(values) > 0 {
		pg := t.pageOf(start)
		n := copy(kernel.As[T](pg.data)[start&t.mask:], values)
		values, start, pg.dirty = values[n:], start+int64(n), true
	}
}

// gather sets dst[i] to the value at places[i] + shift, or to zero where the place is nowhere.
func (t *tape[T]) gather(dst []T, places []int64, shift int64) {
	var values []T
	var start int64
	var zero T
	for i, place := range places {
		if place == nowhere {
			dst[i] = zero
			continue
		}
		if place += shift; uint64(place-start) >= uint64(len(values)) {
			start = place &^ t.mask
			values = t.from(start)
		}
		dst[i] = values[place-start]
	}
}

// forget frees the pages that lie wholly before i.
func (t *tape[T]) forget(i int64) {
	for ; t.first < i>>(t.shift&63); t.first++ {
		if len(t.pages) > 0 {
			t.pager.drop(t.pages[0])
			t.pages[0], t.pages = nil, t.pages[1:]
		}
	}
}
