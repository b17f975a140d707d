package external

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// ErrStopped is in the chain of the error of a batch that the watchdog cut short after a stop.
var ErrStopped = errors.New("it was stopped before it had finished its batch")

// measureEvery is how often a busy child's memory is looked up.
const measureEvery = 250 * time.Millisecond

// A Child is a program and the channel to it. One goroutine at a time uses it. After an error only Stop and Close may be called.
type Child struct {
	active  context.Context
	process *process
	out     encoder
	in      replies
	// ended says that all of the last batch has been written, and leaving that no other will follow.
	ended, leaving bool
	// failure is reported once the child is over, when its exit status is known.
	failure  error
	measured time.Time
	// sideline has the goroutines that see a child out.
	sideline sync.WaitGroup
	// released is made by Stop, and closed once nothing is held.
	released chan struct{}
	sender   *sender
}

// New declares a child's buffers, as an operator's constructor does, and starts nothing. Its frames lie in the bundle.
func New(spec Spec, b *frame.Bundle, reserve func(memory.Spec) *memory.Reservation) (*Child, error) {
	if err := CheckProtocol(spec.Protocol); err != nil {
		return nil, err
	}
	c, shared := &Child{}, &errands{}
	c.out.spec, c.out.errands, c.in.errands = spec, shared, shared
	c.out.size, c.in.size = bufferBytes[spec.Protocol], bufferBytes[spec.Protocol]
	if err := c.out.prepare(b, reserve); err != nil {
		return nil, err
	}
	c.in.prepare(spec, b, reserve)
	c.out.memory = reserve(memory.Spec{Name: "buffers of program " + spec.Program, Budget: memory.Bundles, Minimum: int64(c.out.size + c.in.size)})
	c.in.memory = c.out.memory
	return c, nil
}

// Launch starts the program. The end of active is a stop: calls go on working for the grace period, and then fail.
func (c *Child) Launch(active context.Context, program string) error {
	c.out.spec.Program = program
	p, err := startProcess(active, c.out.spec)
	if err == nil {
		c.active, c.process, c.in.source = active, p, &p.stdout
	}
	return err
}

// Fits reports whether a loaded frame is small enough to be written at once. A single row always is.
func (c *Child) Fits(f *frame.Frame) bool { return c.out.fits(f) }

// Offer starts to send a frame that Fits as a whole batch, and keeps nothing of it. Next must have finished the batch before.
func (c *Child) Offer(ctx context.Context, id int64, f *frame.Frame) error {
	if err := c.begin(ctx, id); err != nil {
		return err
	}
	if err := c.out.rows(ctx, f); err != nil {
		return err
	}
	return c.end(ctx)
}

func (c *Child) begin(ctx context.Context, id int64) error {
	c.in.batch, c.in.owed, c.ended = id, true, false
	return c.out.begin(ctx, id)
}

func (c *Child) end(ctx context.Context) error {
	err := c.out.end(ctx, c.in.batch)
	if c.ended = true; err == nil {
		c.flush()
	}
	return err
}

// flush gives up on a child that has closed its standard input. What it has to say first is still read.
func (c *Child) flush() { c.out.flush(c.process.stdin, c.process.stop) }

// Next steps through the rows of the reply, and finishes once the batch is acknowledged. After Leave it finishes once the child has ended.
func (c *Child) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	if c.failure == nil {
		moved := c.in.next()
		step, err := c.in.step(turn)
		switch settled := !c.in.owed && !c.out.isBusy(); {
		case err != nil:
			c.Fail(err)
		case step.Outcome == work.Result || step.Outcome == work.Yield:
			return step, nil
		case !c.in.owed && !c.ended && c.out.greeted:
			c.Fail(fmt.Errorf("it acknowledged batch %d before the end of it", c.in.batch))
		case settled && c.out.err != nil:
			c.Fail(fmt.Errorf("it did not read all of batch %d", c.in.batch))
		case settled && !c.leaving:
			c.measure(measureEvery)
			return work.Done[*frame.Frame](), nil
		case step.Outcome == work.NeedsMore || !c.in.owed && !settled:
			return work.Await[*frame.Frame](moved), nil
		case c.in.owed:
			c.Fail(io.ErrUnexpectedEOF)
		}
	}
	select {
	case <-c.process.over:
		return work.Done[*frame.Frame](), c.verdict()
	default:
		return work.Await[*frame.Frame](c.process.over), nil
	}
}

// Fail ends the child for a fault that the caller has found. Next then reports it.
func (c *Child) Fail(cause error) {
	c.failure = cause
	c.hangUp()
}

// Leave tells a child that has acknowledged its last batch to end. Next then reports a bad exit status.
func (c *Child) Leave() {
	c.measure(0)
	c.leaving = true
	closeAll(c.process.stdin)
	c.process.stop()
}

// hangUp starts the grace period, in which the child gets the rest of what was sent, and may write what it likes.
func (c *Child) hangUp() {
	c.process.stop()
	if c.in.source == nil {
		return
	}
	c.in.source = nil
	c.sideline.Go(func() {
		c.out.wait()
		closeAll(c.process.stdin)
	})
	c.sideline.Go(func() {
		c.in.wait()
		_, _ = io.Copy(io.Discard, struct{ io.Reader }{&c.process.stdout}) // any error is the end
		closeAll(c.process.stdout.File)
	})
}

// verdict judges a child that is over. One that only lingered after its last batch has done its work.
func (c *Child) verdict() error {
	p, cause := c.process, c.failure
	switch cutShort := errors.Is(cause, io.ErrUnexpectedEOF); {
	case cutShort && p.killed && c.active.Err() != nil:
		cause = sqlerr.New(sqlerr.Canceled, "%w", ErrStopped)
	case cutShort && len(c.in.unread) > 0:
		cause = fmt.Errorf("its output ended in mid-message, at %s, in batch %d", excerpt(c.in.unread), c.in.batch)
	case cutShort:
		cause = fmt.Errorf("it ended without acknowledging batch %d", c.in.batch)
	case cause != nil:
	case len(c.in.unread) > 0:
		cause = stray(c.in.unread)
	case p.killed || p.state == nil || p.state.Success():
		return nil
	default:
		cause = errors.New("it failed after its last batch")
	}
	known := *sqlerr.From(cause, sqlerr.ProgramFailed)
	code, hint := known.Code, known.Hint
	if known.Hint = ""; code != sqlerr.Canceled && code != sqlerr.OutOfMemory {
		code = sqlerr.ProgramFailed
	}
	return sqlerr.New(code, "program %s: %w (%s)", c.out.spec.Program, &known, p.ending()).WithHint("%s", hint)
}

func (c *Child) measure(unlessWithin time.Duration) {
	if now := time.Now(); now.Sub(c.measured) >= unlessWithin {
		c.measured = now
		c.process.measure()
	}
}

// PeakBytes returns the most resident memory that the program and its descendants have been seen to have.
func (c *Child) PeakBytes() int64 { return c.process.peakBytes }

// Stop is Close for a caller that must not wait. Its bundle is free at once. The channel is closed once the child is gone.
func (c *Child) Stop() <-chan struct{} {
	if c.released != nil {
		return c.released
	}
	if c.in.rows != nil {
		c.in.rows.Close()
	}
	if c.out.arrow != nil {
		c.out.arrow.Close()
	}
	c.released = make(chan struct{})
	if c.process == nil {
		c.out.memory.Close()
		close(c.released)
		return c.released
	}
	c.hangUp()
	go func() {
		defer close(c.released)
		<-c.process.over
		c.sideline.Wait()
		c.out.memory.Close()
	}()
	return c.released
}

// Close ends the child's standard input, and waits for it to exit. After the grace period it is killed. It may be called again.
func (c *Child) Close() {
	if <-c.Stop(); c.sender != nil {
		c.sender.memory.Close()
	}
}
