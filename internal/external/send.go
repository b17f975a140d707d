package external

import (
	"context"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A sender is what a Child needs besides for batches of any size.
type sender struct {
	// ctx does not end with a stop, which only the watchdog may act on.
	ctx    context.Context
	memory *memory.Reservation
	pieces *driver.Pieces
}

// Start runs a program for a caller that may block. A batch is Begin, any number of Sends, and Await.
// The end of active is a stop: they go on working for the grace period, and then fail with ErrStopped.
func Start(active context.Context, spec Spec, pool *memory.Pool) (*Child, error) {
	s := &sender{ctx: context.WithoutCancel(active)}
	columns := make([]types.Type, len(spec.Input))
	for i, column := range spec.Input {
		columns[i] = column.Type
	}
	// Nothing admits this work, so it has no minimums, and borrows what it uses.
	reserve := func(spec memory.Spec) *memory.Reservation {
		spec.Minimum = 0
		return pool.Reserve(spec)
	}
	s.memory = reserve(memory.Spec{Name: "frames of program " + spec.Program, Budget: memory.Bundles})
	b := frame.NewBundle(s.memory, frame.MaxRows)
	s.pieces = driver.NewPieces(b, columns)
	c, err := New(spec, b, reserve)
	if err != nil {
		s.memory.Close()
		return nil, err
	}
	if c.sender, err = s, b.Err(); err == nil {
		err = c.Launch(active, spec.Program)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Begin opens a batch.
func (c *Child) Begin(id int64) error { return c.begin(c.sender.ctx, id) }

// Send adds a frame to the batch, and waits until the child's pipe has taken it. Rows that the child returns are dropped.
func (c *Child) Send(f *frame.Frame) error {
	s := c.sender
	for s.pieces.Reset(f); f.Len > 0 && s.pieces.More(); {
		var writeErr error // which cannot be tried again
		wait, err := s.pieces.Next(work.NewTurn(s.ctx, 0), func(piece *frame.Frame) error {
			if err := piece.Load(); err != nil {
				return err
			}
			if !c.Fits(piece) {
				return frame.ErrFull
			}
			writeErr = c.out.rows(s.ctx, piece)
			return nil
		})
		switch {
		case err != nil:
			return err
		case writeErr != nil:
			return writeErr
		case wait != nil:
			<-wait
		default:
			c.flush()
			if err := c.runUntil(func() bool { return c.failure == nil && !c.out.isBusy() && c.out.err == nil }); err != nil {
				return err
			}
		}
	}
	return nil
}

// Await ends the batch, and waits for its acknowledgement.
func (c *Child) Await() error {
	if err := c.end(c.sender.ctx); err != nil {
		return err
	}
	return c.runUntil(func() bool { return false })
}

// runUntil steps the child until the batch is finished, or it would have to wait and has done enough.
func (c *Child) runUntil(enough func() bool) error {
	for {
		step, err := c.Next(work.NewTurn(c.sender.ctx, time.Second))
		if err != nil || step.Outcome == work.Finished {
			return err
		}
		if step.Outcome == work.Blocked {
			if enough() {
				return nil
			}
			<-step.Wait
		}
	}
}
