package sorter

import (
	"context"
	"time"
)

// The pool cannot tell whether a holder will give memory back: it may itself be waiting for this sort.
// So a row is given up once nothing has come back for maxQuiet, or not enough for maxWait.
const (
	maxQuiet = 3 * time.Second
	maxWait  = time.Minute
)

// patience is the wait of one row for memory that others hold. The zero value has not begun.
type patience struct {
	began, lastRelease time.Time
	released           <-chan struct{}
}

// wait returns a channel that is closed when it is worth asking again, or nil if it is time to give up.
// released is from Pool.Released, before the refusal.
func (p *patience) wait(ctx context.Context, released <-chan struct{}) <-chan struct{} {
	now := time.Now()
	if p.began.IsZero() {
		p.began = now
	}
	if released != p.released { // the pool has a new channel after each release
		p.released, p.lastRelease = released, now
	}
	left := min(maxQuiet-now.Sub(p.lastRelease), maxWait-now.Sub(p.began))
	if left <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, left)
	go func() {
		defer cancel()
		select {
		case <-released:
		case <-ctx.Done():
		}
	}()
	return ctx.Done()
}
