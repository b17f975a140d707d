package exchange

import (
	"math"
	"sync"

	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// ended is the morsel of a producer that has finished.
const ended = math.MaxInt64

// A Queue gathers the blocks of a stage's threads for one consumer, in the order of their morsels.
//
// A producer that is depth blocks ahead waits. While other work waits for admission it goes on instead,
// and the excess spills: a consumer that has stopped reading must not keep memory from others for ever.
type Queue struct {
	store *Store
	depth int

	mu       sync.Mutex
	lanes    []lane
	turn     int
	readable work.Signal
	writable work.Signal
}

// A lane is one producer's blocks, which lie in the store's partition of the same number.
type lane struct {
	morsel int64
	spans  []span
	blocks int
}

// A span is consecutive blocks of one morsel.
type span struct {
	morsel int64
	blocks int
}

// NewQueue reserves depth pages for each producer from grant.
func (s Space) NewQueue(grant *memory.Grant, layout *row.Layout, producers, depth int, account Account) *Queue {
	q := &Queue{depth: depth, lanes: make([]lane, producers)}
	q.store = s.newStore(layout, producers, account, grant.Reserve, int64(producers*depth)*memory.PageSize)
	grant.Reserve(memory.Spec{Name: account.Name, OnContention: func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.writable.Broadcast()
	}})
	return q
}

// Layout returns the layout of the queue's rows.
func (q *Queue) Layout() *row.Layout { return q.store.Layout }

// Producer returns the destination for one producer's blocks. It accepts them without waiting.
func (q *Queue) Producer(producer int) Destination {
	return func(_ int, block row.Block, owner *memory.Reservation) error {
		if err := q.store.Add(producer, block, owner); err != nil {
			return err
		}
		q.mu.Lock()
		defer q.mu.Unlock()
		l := &q.lanes[producer]
		if len(l.spans) == 0 || l.spans[len(l.spans)-1].morsel != l.morsel {
			l.spans = append(l.spans, span{morsel: l.morsel})
		}
		l.spans[len(l.spans)-1].blocks++
		l.blocks++
		q.readable.Broadcast()
		return nil
	}
}

// Full returns what a producer should wait on before it makes more rows, or nil if it may go on.
func (q *Queue) Full(producer int) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lanes[producer].blocks < q.depth || q.store.space.Pool.Contended() {
		return nil
	}
	return q.writable.Wait()
}

// Starved reports whether the consumer has taken all of a producer's blocks.
func (q *Queue) Starved(producer int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes[producer].blocks == 0
}

// Advance says that a producer's further blocks belong to the given morsel or to later ones.
// Producers that never call it are all in morsel 0, and are read as their blocks arrive.
func (q *Queue) Advance(producer int, morsel int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes[producer].morsel = morsel
	q.readable.Broadcast()
}

// Finish says that a producer has no more blocks.
func (q *Queue) Finish(producer int) { q.Advance(producer, ended) }

// Blocks is the consumer's end. The blocks go to owner.
func (q *Queue) Blocks(owner *memory.Reservation) Blocks {
	return work.Func[row.Block]{OnNext: func(*work.Turn) (work.Step[row.Block], error) {
		next := q.claim()
		if next.Outcome != work.Result {
			return work.Forward[row.Block](next), nil
		}
		block, err := q.store.Pop(next.Value, owner)
		q.mu.Lock()
		defer q.mu.Unlock()
		q.lanes[next.Value].blocks--
		if q.lanes[next.Value].blocks <= q.depth/2 {
			q.writable.Broadcast()
		}
		return work.Emit(block), err
	}}
}

// claim returns the producer whose first block comes next.
func (q *Queue) claim() work.Step[int] {
	q.mu.Lock()
	defer q.mu.Unlock()
	lowest, ready := int64(ended), -1
	q.turn++
	for i := range q.lanes {
		producer := (q.turn + i) % len(q.lanes)
		switch l := &q.lanes[producer]; {
		case len(l.spans) > 0 && (l.spans[0].morsel < lowest || l.spans[0].morsel == lowest && ready < 0):
			lowest, ready = l.spans[0].morsel, producer
		case len(l.spans) == 0 && l.morsel < lowest:
			lowest, ready = l.morsel, -1
		}
	}
	if ready >= 0 {
		l := &q.lanes[ready]
		if l.spans[0].blocks--; l.spans[0].blocks == 0 {
			l.spans = l.spans[1:]
		}
		return work.Emit(ready)
	}
	if lowest == ended {
		return work.Done[int]()
	}
	return work.Await[int](q.readable.Wait())
}

// Close frees what is left, once the producers and the consumer have stopped.
func (q *Queue) Close() { q.store.Close() }
