package coordinator

import (
	"context"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/sqlerr"
)

// maxQueued bounds the queries that wait to run.
const maxQueued = 10_000

// A runQueue lets queries run in the order in which they came, each once fewer than its limit are running.
type runQueue struct {
	mu      sync.Mutex
	running int
	waiting []*queued
}

type queued struct {
	limit int // 0 is none
	turn  chan struct{}
}

// enter waits for a query's turn, which lasts until leave.
func (q *runQueue) enter(ctx context.Context, limit int) error {
	entry := &queued{limit: limit, turn: make(chan struct{})}
	q.mu.Lock()
	if len(q.waiting) >= maxQueued {
		q.mu.Unlock()
		return sqlerr.New(sqlerr.LimitExceeded, "%d queries are already waiting to run", maxQueued)
	}
	q.waiting = append(q.waiting, entry)
	q.advance()
	q.mu.Unlock()
	select {
	case <-entry.turn:
		return nil
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if i := slices.Index(q.waiting, entry); i >= 0 {
		q.waiting = slices.Delete(q.waiting, i, i+1)
	} else {
		q.running--
		q.advance()
	}
	return context.Cause(ctx)
}

func (q *runQueue) leave() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.running--
	q.advance()
}

// advance passes over a query that has lowered its own limit, so that it holds up no other.
func (q *runQueue) advance() {
	q.waiting = slices.DeleteFunc(q.waiting, func(entry *queued) bool {
		if entry.limit > 0 && q.running >= entry.limit {
			return false
		}
		q.running++
		close(entry.turn)
		return true
	})
}
