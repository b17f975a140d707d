package memory

import (
	"context"
	"errors"
	"time"
)

// The pool cannot tell whether a holder will give memory back: it may itself be waiting for this thread.
// So a row is given up once nothing has come back for maxQuiet, or not enough for maxWait.
const (
	maxQuiet = 3 * time.Second
	maxWait  = time.Minute
)

var errQuiet = errors.New("no memory has come back")

// Patience is the wait of one large row for memory that others hold. The zero value has not begun.
type Patience struct {
	began time.Time
	// last is the latest wait. Only a release that ends one counts: an attempt may itself free what the one before it took.
	last context.Context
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
	left := min(maxQuiet, maxWait-now.Sub(p.began))
	if left <= 0 || p.last != nil && errors.Is(context.Cause(p.last), errQuiet) {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, left, errQuiet)
	p.last = ctx
	go func() {
		defer cancel()
		select {
		case <-released:
		case <-ctx.Done():
		}
	}()
	return ctx.Done()
}
