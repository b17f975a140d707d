package coordinator

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// maxQueuedWrites bounds the statements that wait for one table.
	maxQueuedWrites = 10_000
	// lingerTime bounds the wait for writers that have just been answered to come back.
	lingerTime = 4 * time.Millisecond
)

// A request is a statement's wait for its turn at a table.
type request struct {
	*statement
	// Either action, which runs by itself, or write is set.
	action func() error
	*write
	done chan error
}

// writeQueues has a queue for each table that is being written. A table's goroutine runs while its queue has requests.
type writeQueues struct {
	mu      sync.Mutex
	byTable map[string]*writeQueue
	// noCompactionUntil spares a table's writes a compaction that has just failed.
	noCompactionUntil map[string]time.Time
}

// A writeQueue is a table's requests in the order in which they came.
type writeQueue struct {
	*Coordinator
	table   string
	waiting []*request
	// joined is signalled when a request is added.
	joined chan struct{}
}

// alone runs an action when no write to a table is under way.
func (st *statement) alone(table string, action func() error) error {
	return st.session.coordinator.enqueue(table, &request{statement: st, action: action})
}

// enqueue returns the request's outcome. A cancel ends its wait, or the work that is being done for it, but not a commit.
func (c *Coordinator) enqueue(table string, r *request) error {
	r.done = make(chan error, 1)
	ctx, all := r.result.ctx, &c.writes
	all.mu.Lock()
	q := all.byTable[table]
	if q == nil {
		q = &writeQueue{Coordinator: c, table: table, joined: make(chan struct{}, 1)}
		all.byTable[table] = q
		go q.serve()
	} else if len(q.waiting) >= maxQueuedWrites {
		all.mu.Unlock()
		return sqlerr.New(sqlerr.LimitExceeded, "%d statements are waiting to write table %q", maxQueuedWrites, table)
	}
	q.waiting = append(q.waiting, r)
	r.waitFor("earlier writes")
	all.mu.Unlock()
	select {
	case q.joined <- struct{}{}:
	default:
	}
	select {
	case err := <-r.done:
		return err
	case <-ctx.Done():
	}
	if q.withdraw(r) {
		return context.Cause(ctx)
	}
	return <-r.done
}

func (st *statement) waitFor(what string) {
	if tracker := progress.From(st.result.ctx); tracker != nil {
		tracker.Update(func(s *progress.Snapshot) { s.WaitingFor = what })
	}
}

func (q *writeQueue) withdraw(r *request) bool {
	q.writes.mu.Lock()
	defer q.writes.mu.Unlock()
	at := slices.Index(q.waiting, r)
	if at >= 0 {
		q.waiting = slices.Delete(q.waiting, at, at+1)
	}
	return at >= 0
}

// take removes the requests at the front for as long as they are wanted.
func (q *writeQueue) take(wanted func(r *request, taken []*request) bool) (taken []*request) {
	q.writes.mu.Lock()
	defer q.writes.mu.Unlock()
	for len(q.waiting) > 0 && wanted(q.waiting[0], taken) {
		taken, q.waiting = append(taken, q.waiting[0]), slices.Delete(q.waiting, 0, 1)
	}
	return taken
}

// putBack returns requests to the front, but for those that were cancelled while they could not withdraw.
func (q *writeQueue) putBack(requests ...*request) {
	q.writes.mu.Lock()
	defer q.writes.mu.Unlock()
	for _, r := range slices.Backward(requests) {
		if err := context.Cause(r.result.ctx); err != nil {
			r.done <- err
		} else {
			q.waiting = slices.Insert(q.waiting, 0, r)
		}
	}
}

// first removes the first request. If there is none, the queue has ended.
func (q *writeQueue) first() *request {
	q.writes.mu.Lock()
	defer q.writes.mu.Unlock()
	if len(q.waiting) == 0 {
		delete(q.writes.byTable, q.table)
		return nil
	}
	r := q.waiting[0]
	q.waiting = slices.Delete(q.waiting, 0, 1)
	return r
}

func (q *writeQueue) length() int {
	q.writes.mu.Lock()
	defer q.writes.mu.Unlock()
	return len(q.waiting)
}

// linger gives a number of writers a moment to be in the queue together. Clients that write in a loop would
// otherwise split into those that are being committed and those that just missed it. A lone writer never waits.
func (q *writeQueue) linger(writers int) {
	if writers < 2 {
		return
	}
	for over := time.After(lingerTime); q.length() < writers; {
		select {
		case <-q.joined:
		case <-over:
			return
		}
	}
}

func (q *writeQueue) serve() {
	for r := q.first(); r != nil; r = q.first() {
		r.waitFor("")
		if r.action != nil {
			r.done <- safely(r.result.ctx, r.action)
		} else {
			q.commitGroup(r)
		}
	}
}
