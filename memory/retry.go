package memory

import (
	"context"
	"errors"
	"time"
)

// Retry calls try again whenever memory comes back, until its error is not ErrShort, ctx ends or patience
// runs out. It is for a borrower that cannot spill: a refusal asks others to spill, which takes them a moment.
// A try that is refused part of the way gives back what it took with Withdraw.
func (p *Pool) Retry(ctx context.Context, patience time.Duration, try func() error) error {
	if err := try(); !errors.Is(err, ErrShort) {
		return err
	}
	for giveUp := time.After(patience); ; {
		released := p.Released()
		if err := try(); !errors.Is(err, ErrShort) {
			return err
		}
		select {
		case <-released:
		case <-giveUp:
			return try()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Withdraw is Close, but does not signal Released: refused borrowers would wake themselves, and each other, without end.
func (r *Reservation) Withdraw() {
	p := r.pool
	p.mu.Lock()
	defer p.mu.Unlock()
	r.close()
	released := p.released
	p.released = nil
	p.wakeFirst()
	p.released = released
}
