package httpapi

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/spool"
	"github.com/weirdb/weir/internal/sqlerr"
)

// recordBytes is what the history takes for a query, besides its status and its result's index.
const recordBytes = 512

// A result is spooled rows, which stay until the history and every download have let go of them.
type result struct {
	// rows is nil for a statement that gives none.
	rows    *spool.Rows
	holders atomic.Int32
}

func (r *result) release() {
	if r != nil && r.holders.Add(-1) == 0 && r.rows != nil {
		r.rows.Stream.Close()
	}
}

type record struct {
	*query
	number  int64
	result  *result
	expires time.Time
	bytes   int
}

// A shelf is queries that have ended, oldest first.
type shelf struct {
	limit   historyLimit
	records []*record
	bytes   int
}

// history knows the active queries and the recent ones. Those that were answered in their request have a
// shelf of their own, so that they never push out a result that somebody has yet to fetch.
type history struct {
	limits limits

	mu                  sync.Mutex
	byID, active        map[string]*record
	submitted, answered shelf
	added               int64
	// drained is made when the server starts to shut down, and closed once no query is active.
	drained chan struct{}
}

func newHistory(limits limits) *history {
	return &history{
		limits: limits, byID: map[string]*record{}, active: map[string]*record{},
		submitted: shelf{limit: limits.submitted}, answered: shelf{limit: limits.answered},
	}
}

func (h *history) add(q *query) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.drained != nil {
		return errShuttingDown
	}
	if len(h.active) >= h.limits.activeQueries {
		return busy("%d queries are already queued or running", len(h.active))
	}
	h.added++
	r := &record{query: q, number: h.added}
	h.byID[q.id], h.active[q.id] = r, r
	return nil
}

// shelve ends a query and takes over its result, if it has one. Whoever sees it ended finds the result.
func (h *history) shelve(q *query, on *shelf, outcome state, p *problem, kept *result) statusJSON {
	h.mu.Lock()
	r := h.active[q.id]
	r.result, r.expires = kept, time.Now().Add(h.limits.keepTime)
	status, size := q.end(outcome, p, r.expires)
	if r.bytes = recordBytes + size; kept != nil {
		kept.holders.Store(1)
		if kept.rows != nil {
			r.bytes += kept.rows.Stream.IndexBytes() + size // the columns take no more than their part of the status
		}
	}
	on.records, on.bytes = append(on.records, r), on.bytes+r.bytes
	dropped := h.trim(on, func(oldest *record) bool {
		return oldest != r && (len(on.records) > on.limit.queries || on.bytes > on.limit.bytes)
	})
	if delete(h.active, q.id); h.drained != nil && len(h.active) == 0 {
		close(h.drained)
	}
	h.mu.Unlock()
	releaseAll(dropped)
	return status
}

// trim returns the results of the records that it drops, to be released outside the lock: freeing a large file is slow.
func (h *history) trim(s *shelf, drop func(oldest *record) bool) (results []*result) {
	for len(s.records) > 0 && drop(s.records[0]) {
		oldest := s.records[0]
		s.records[0] = nil
		s.records, s.bytes = s.records[1:], s.bytes-oldest.bytes
		delete(h.byID, oldest.id)
		results = append(results, oldest.result)
	}
	return results
}

func releaseAll(results []*result) {
	for _, r := range results {
		r.release()
	}
}

// expire drops the queries whose time is up at now.
func (h *history) expire(now time.Time) {
	expired := func(r *record) bool { return !r.expires.After(now) }
	h.mu.Lock()
	dropped := append(h.trim(&h.submitted, expired), h.trim(&h.answered, expired)...)
	h.mu.Unlock()
	releaseAll(dropped)
}

func (h *history) lookUp(id string) (*record, error) {
	if r := h.byID[id]; r != nil {
		return r, nil
	}
	return nil, refusal(http.StatusNotFound, sqlerr.UndefinedObject, "there is no such query").
		hint("a query is kept for up to " + h.limits.keepTime.String() + " after its end, and not across a restart")
}

func (h *history) find(id string) (*query, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r, err := h.lookUp(id)
	if err != nil {
		return nil, err
	}
	return r.query, nil
}

// result returns a query's result, for the caller to release. With take, the history lets go of it.
func (h *history) result(id string, take bool) (*result, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	r, err := h.lookUp(id)
	if err != nil {
		return nil, err
	}
	found := r.result
	switch state, p := r.state(); {
	case p != nil:
		conflict := *p
		conflict.status = http.StatusConflict
		return nil, &conflict
	case state != succeeded:
		return nil, refusal(http.StatusConflict, codeWrongState, "the query is still %s", state).hint("wait until its state is succeeded")
	case found == nil:
		return nil, refusal(http.StatusGone, codeWrongState, "the query's rows are no longer kept").
			hint("they were deleted, or sent as the answer of POST /v1/sql")
	case take:
		r.result = nil
	default:
		found.holders.Add(1)
	}
	return found, nil
}

// list returns the active queries, and then with ended the others, each newest first.
func (h *history) list(ended bool) (queries []*query) {
	h.mu.Lock()
	groups := [][]*record{slices.Collect(maps.Values(h.active))}
	if ended {
		groups = append(groups, slices.Concat(h.submitted.records, h.answered.records))
	}
	h.mu.Unlock()
	for _, records := range groups {
		slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(b.number, a.number) })
		for _, r := range records {
			queries = append(queries, r.query)
		}
	}
	return queries
}

// drain refuses further queries, and returns a channel that is closed when none is active.
func (h *history) drain() <-chan struct{} {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.drained == nil {
		if h.drained = make(chan struct{}); len(h.active) == 0 {
			close(h.drained)
		}
	}
	return h.drained
}
