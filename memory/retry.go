package memory

import (
	"context"
	"time"
)

// ShortWait is how long a buffer that cannot spill usually waits for others to give memory back.
const ShortWait = 3 * time.Second

// Retry calls try again whenever memory comes back, until its error is not WorthWaiting for, ctx ends or patience
// runs out. It is for a borrower that cannot spill: a refusal asks others to spill, which takes them a moment.
// A try that is refused part of the way gives back what it took with Withdraw.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		err := try()
		released := WorthWaiting(err)
		if released == nil {
			return err
		}
		select {
		case <-released:
		case <-time.After(time.Until(deadline)):
			return try()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Withdraw is Close, but is not announced as a release: refused borrowers would wake themselves, and each other, without end.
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
