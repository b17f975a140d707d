package memory

import (
	"context"
	"time"
)

// The pool cannot tell whether a holder will give memory back: it may itself be waiting for this thread.
// So a row is given up once nothing has come back for maxQuiet, or not enough for maxWait.
const (
	maxQuiet = 3 * time.Second
	maxWait  = time.Minute
)

// Patience is the wait of one large row for memory that others hold. The zero value has not begun.
type Patience struct {
	began, lastRelease time.Time
	released           <-chan struct{}
}

// Wait takes the error of an attempt at the row. It returns a channel that is closed when it is
// worth trying again, or nil if the attempt has succeeded or its error is final.
func (p *Patience) Wait(ctx context.Context, err error) <-chan struct{} {
	released := WorthWaiting(err)
	if released == nil {
		*p = Patience{}
		return nil
	}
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
