package sorter

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/memory"
)

// The clock is synctest's, and moves only while every goroutine is blocked. A sink that spun would hang.
func TestALargeRowWaitsForMemory(t *testing.T) {
	const capacity, step = 16 << 20, 2 * time.Second
	for name, c := range map[string]struct {
		// other is what the holder of most of the pool does at each step.
		other func(r *memory.Reservation, cancel func())
		want  error
		after time.Duration
	}{
		"that comes back":    {func(r *memory.Reservation, _ func()) { r.Close() }, nil, step},
		"that is kept":       {func(*memory.Reservation, func()) {}, memory.ErrShort, 3 * time.Second},
		"that only trickles": {func(r *memory.Reservation, _ func()) { r.Shrink(1) }, memory.ErrShort, time.Minute},
		"until a cancel":     {func(_ *memory.Reservation, cancel func()) { cancel() }, context.Canceled, step},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				input, r, began := randomText(1, 6<<20), newRig(t.TempDir(), textAndIndex, 0, byFirst), time.Now()
				source := &hoarder{Stream: r.split(input, 1, 1)[0]}
				err := r.run(ctx, t, capacity, watch(source, func(*frame.Frame) {
					source.held = r.pool.Reserve(memory.Spec{Name: "other", Budget: memory.Bundles})
					if err := source.held.Grow(capacity - 4<<20); err != nil {
						t.Error(err)
					}
					go func() {
						for ctx.Err() == nil {
							select {
							case <-time.After(step):
								c.other(source.held, cancel)
							case <-ctx.Done():
							}
						}
					}()
				}), collect(new(rows)))
				if !errors.Is(err, c.want) || time.Since(began) != c.after {
					t.Errorf("got %v after %v", err, time.Since(began))
				}
			})
		})
	}
}

// A hoarder is an input that holds memory until it is closed.
type hoarder struct {
	driver.Stream
	held *memory.Reservation
}

func (h *hoarder) Close() {
	h.held.Close()
	h.Stream.Close()
}
