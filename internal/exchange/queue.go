package exchange

import (
	"math"
	"slices"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	// AnyLane reads a queue's lanes together, in the order of their morsels.
	AnyLane = -1
	// ended is the morsel of a producer that has finished.
	ended = math.MaxInt64
	// framePages is by how much a producer may overfill its lane: it looks for room once a frame.
	framePages = 2 * frame.MaxBytes / memory.PageSize
)

// QueueSpec describes a queue.
type QueueSpec struct {
	Layout  *row.Layout
	Account Account
	// Lanes is the number of producers, and Depth the pages by which each may be ahead.
	Lanes, Depth int
	// Spills lets producers go on while the consumer is stuck: it has not begun, or waits for another lane.
	Spills bool
}

// A Queue streams blocks from producers, each with a first-in, first-out lane, to a consumer.
//
// A producer whose lane is full waits, with two exceptions. In a queue that Spills, the excess borrows memory
// and then goes to disk. In any queue it goes to disk while work waits for admission: a consumer that has
// stopped reading must not keep memory from others for ever. No I/O is done under the queue's lock.
type Queue struct {
	store     *Store
	depth     int
	spills    bool
	abandoned chan struct{}

	mu                 sync.Mutex
	lanes              []lane
	turn               int
	reading, gone      bool
	readable, writable work.Signal
}

// A lane's blocks lie in the store's partition of the same number.
type lane struct {
	morsel  int64
	spans   []span
	pages   int
	blocked bool
}

// A span is consecutive blocks of one morsel.
type span struct {
	morsel int64
	blocks int
}

// Item is a block with the morsel that its rows came from.
type Item struct {
	Block  row.Block
	Morsel int64
}

// NewQueue reserves a queue's full lanes from grant.
func (s Space) NewQueue(grant *memory.Grant, spec QueueSpec) *Queue {
	q := &Queue{depth: spec.Depth, spills: spec.Spills, lanes: make([]lane, spec.Lanes), abandoned: make(chan struct{})}
	blocks := memory.Spec{Budget: memory.Bundles, Minimum: int64(spec.Lanes*spec.Depth) * memory.PageSize}
	if spec.Spills {
		blocks.Budget = memory.Stored
	}
	q.store = s.newStore(spec.Layout, spec.Lanes, spec.Account, grant.Reserve, blocks)
	grant.Reserve(memory.Spec{Name: spec.Account.Name, OnContention: func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.writable.Broadcast()
	}})
	return q
}

// Layout returns the layout of the queue's rows.
func (q *Queue) Layout() *row.Layout { return q.store.Layout }

// Lanes returns the number of producers.
func (q *Queue) Lanes() int { return len(q.lanes) }

// Add takes a block from owner, as Store.Add does, without waiting. An abandoned queue drops it.
func (q *Queue) Add(producer int, block row.Block, owner *memory.Reservation) error {
	q.mu.Lock()
	gone, excess := q.gone, q.lanes[producer].pages-q.depth
	q.mu.Unlock()
	if gone {
		owner.Free(block)
		return nil
	}
	pages := pagesOf(block)
	mayBorrow := q.spills || excess < 0 || excess < framePages && !q.store.space.Pool.Contended()
	if err := q.store.add(producer, block, owner, mayBorrow); err != nil {
		return err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lanes[producer]
	if len(l.spans) == 0 || l.spans[len(l.spans)-1].morsel != l.morsel {
		l.spans = append(l.spans, span{morsel: l.morsel})
	}
	l.spans[len(l.spans)-1].blocks++
	l.pages += pages
	q.readable.Broadcast()
	return nil
}

func pagesOf(block row.Block) int { return (len(block) + memory.PageSize - 1) / memory.PageSize }

// Full returns what a producer should wait on before it makes more rows, or nil if it may go on.
func (q *Queue) Full(producer int) <-chan struct{} {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lanes[producer]
	l.blocked = l.pages >= q.depth && !q.gone && (q.reading || !q.spills) && !q.store.space.Pool.Contended()
	if !l.blocked {
		return nil
	}
	q.store.space.Traffic.Waits.Add(1)
	return q.writable.Wait()
}

// Blocking reports whether a producer is waiting for room.
func (q *Queue) Blocking() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.ContainsFunc(q.lanes, func(l lane) bool { return l.blocked })
}

// Starved reports whether the consumer has taken all of a producer's blocks.
func (q *Queue) Starved(producer int) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lanes[producer].pages == 0
}

// Advance says that a producer's further blocks belong to the given morsel or to later ones.
// Producers that never call it are all in morsel 0, and are read as their blocks arrive.
func (q *Queue) Advance(producer int, morsel int64) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.lanes[producer].morsel, q.lanes[producer].blocked = morsel, false
	q.readable.Broadcast()
}

// Finish says that a producer has no more blocks.
func (q *Queue) Finish(producer int) { q.Advance(producer, ended) }

// Pop gives the next block of one lane, or of AnyLane, to owner. Several threads may share out AnyLane.
// If owner is refused the memory, the error is memory.ErrShort and the block stays.
// A step that is blocked has a morsel before which no block will come.
func (q *Queue) Pop(from int, owner *memory.Reservation) (work.Step[Item], error) {
	producer, step := q.claim(from)
	if step.Outcome != work.Result {
		return step, nil
	}
	var err error
	step.Value.Block, err = q.store.Pop(producer, owner)
	q.mu.Lock()
	defer q.mu.Unlock()
	l := &q.lanes[producer]
	if step.Value.Block == nil {
		l.spans = slices.Insert(l.spans, 0, span{morsel: step.Value.Morsel, blocks: 1})
		return work.Await[Item](q.readable.Wait()), err // without an error, the queue was closed under its reader
	}
	if l.pages -= pagesOf(step.Value.Block); l.pages <= q.depth/2 {
		q.writable.Broadcast()
	}
	return step, nil
}

// Blocks streams what Pop gives.
func (q *Queue) Blocks(from int, owner *memory.Reservation) Blocks {
	return work.Func[row.Block]{OnNext: func(*work.Turn) (work.Step[row.Block], error) {
		step, err := q.Pop(from, owner)
		return work.Step[row.Block]{Outcome: step.Outcome, Value: step.Value.Block, Wait: step.Wait}, err
	}}
}

// claim picks the lane whose first block comes next.
func (q *Queue) claim(from int) (producer int, step work.Step[Item]) {
	q.mu.Lock()
	defer q.mu.Unlock()
	first, count := from, 1
	if from == AnyLane {
		q.turn++
		first, count = q.turn, len(q.lanes)
	}
	lowest, ready := int64(ended), -1
	for i := range count {
		producer := (first + i) % len(q.lanes)
		switch l := &q.lanes[producer]; {
		case len(l.spans) > 0 && (l.spans[0].morsel < lowest || l.spans[0].morsel == lowest && ready < 0):
			lowest, ready = l.spans[0].morsel, producer
		case len(l.spans) == 0 && l.morsel < lowest:
			lowest, ready = l.morsel, -1
		}
	}
	switch q.reading = ready >= 0; {
	case q.reading:
		l := &q.lanes[ready]
		if l.spans[0].blocks--; l.spans[0].blocks == 0 {
			l.spans = l.spans[1:]
		}
		return ready, work.Emit(Item{Morsel: lowest})
	case lowest == ended:
		return ready, work.Done[Item]()
	case q.spills:
		q.writable.Broadcast()
	}
	step = work.Await[Item](q.readable.Wait())
	step.Value.Morsel = lowest
	return ready, step
}

// Abandon says that the consumer will read no more, at the end or before it. It may be called again.
func (q *Queue) Abandon() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.gone {
		q.gone = true
		close(q.abandoned)
		q.writable.Broadcast()
	}
}

// Abandoned is closed by Abandon.
func (q *Queue) Abandoned() <-chan struct{} { return q.abandoned }

// Close frees what is left, once the producers have stopped.
func (q *Queue) Close() { q.store.Close() }
