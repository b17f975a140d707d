package memory

import (
	"context"
	"errors"
	"time"
)

// Retry calls try until its error is not ErrShort, ctx ends or patience runs out. It is for a borrower
// that cannot spill and has no grant: a refusal asks others to spill, which takes them a moment.
// It polls, because a try that frees what it took would wake itself through Released.
func Retry(ctx context.Context, patience time.Duration, try func() error) error {
	const pause = 10 * time.Millisecond
	for deadline := time.Now().Add(patience); ; {
		if err := try(); !errors.Is(err, ErrShort) || time.Now().After(deadline) {
			return err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
