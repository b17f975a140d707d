package writer

import (
	"context"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/memory"
)

const (
	// A value of largeValue bytes ends its row group: a writer cannot give memory back while its thread
	// is in another operator, which needs blocks of that size too.
	largeValue = 4 << 20
	// patience is how long a row waits for others to spill, and pause the least time between its tries.
	patience = 2 * time.Second
	pause    = 5 * time.Millisecond
)

// metLargeValue also has the pool keep room for the next one, and for its compressed form.
func (w *Writer) metLargeValue() bool {
	large := w.arena.largest >= largeValue
	if large {
		w.memory.KeepFree(2 * int64(w.arena.largest))
	}
	return large
}

// writeAlone makes a row group of one row that was refused. That cannot get smaller, so it borrows as
// the footer does, for whom others spill.
func (w *Writer) writeAlone(ctx context.Context, f *frame.Frame, row int) error {
	if err := w.Flush(ctx); err != nil {
		return err
	}
	w.arena.memory, w.encoder.memory = w.footer.memory, w.footer.memory
	defer func() { w.arena.memory, w.encoder.memory = w.memory, w.memory }()
	err := memory.Retry(ctx, patience, func() error {
		err := w.gather(f, row, row+1)
		if err != nil {
			_ = w.Flush(ctx)  // with no row it only frees
			time.Sleep(pause) // that release ends the wait at once
		}
		return err
	})
	if err != nil {
		return err
	}
	w.metLargeValue()
	return w.Flush(ctx)
}
