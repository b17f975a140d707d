// Package program has the operators that send rows through a user's program. Each thread has a child of its own,
// and gives it one frame as one batch. The next is not pulled before that is acknowledged, which keeps the rows'
// order, and keeps the frame valid for the columns that pass by the program.
package program

import (
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// Children are the processes of one operator.
type Children struct {
	Program protocol.Program
	Resolve func(program string) (path string, err error)
	// Awaited counts the threads that are blocked on a child, which is no deadlock however long it takes.
	Awaited *atomic.Int64
	all     []*external.Child
}

// Close waits for the children, whose streams have been closed, for the grace period at most.
func (c *Children) Close() {
	for _, child := range c.all {
		child.Close()
	}
}

// A conversation is one thread's dealings with its child. It is the part of a Transformation that both operators share.
type conversation struct {
	*Children
	child  *external.Child
	stats  *driver.Stats
	pieces *driver.Pieces
	// batches counts those offered. The child is started for the first.
	batches, peakBytes int64
	blocked, leaving   bool
	// offerErr is kept from pieces, which would try again what has been half written.
	offerErr error
}

func (c *Children) converse(env driver.Env, columns []types.Type) (*conversation, error) {
	p := c.Program
	child, err := external.New(external.Spec{
		Program: p.Path, Args: p.Args, Protocol: p.Protocol, Input: p.Input, Output: p.Output, Grace: p.Grace,
	}, env.Bundle, env.Reserve)
	if err != nil {
		return nil, err
	}
	c.all = append(c.all, child)
	return &conversation{Children: c, child: child, stats: env.Stats, pieces: driver.NewPieces(env.Bundle, columns)}, nil
}

func (c *conversation) Push(f *frame.Frame) error {
	c.pieces.Reset(f)
	return nil
}

// advance gives begin the next piece of the input, and yields no step if that worked. After the last it sees the child out.
func (c *conversation) advance(turn *work.Turn, ended bool, begin func(*frame.Frame) error) (step driver.Step, begun bool, err error) {
	switch {
	case c.pieces.More():
		wait, err := c.pieces.Next(turn, begin)
		if err == nil {
			err = c.offerErr
		}
		return work.Await[*frame.Frame](wait), err == nil && wait == nil, err
	case !ended || c.batches == 0:
		return work.More[*frame.Frame](), false, nil
	case !c.leaving:
		c.leaving = true
		c.child.Leave()
	}
	step, err = c.next(turn)
	return step, false, err
}

// offer sends a frame as a batch, unless it gives frame.ErrFull.
func (c *conversation) offer(turn *work.Turn, f *frame.Frame) error {
	if err := f.Load(); err != nil {
		return err
	}
	if !c.child.Fits(f) {
		return frame.ErrFull
	}
	if c.batches == 0 {
		path, err := c.Resolve(c.Program.Path)
		if err != nil {
			return err
		}
		if err := c.child.Launch(turn.Context(), path); err != nil {
			return err
		}
	}
	c.batches++
	c.offerErr = c.child.Offer(turn.Context(), c.batches, f)
	return nil
}

func (c *conversation) next(turn *work.Turn) (driver.Step, error) {
	step, err := c.child.Next(turn)
	c.setBlocked(step.Outcome == work.Blocked)
	if peak := c.child.PeakBytes(); peak > c.peakBytes {
		c.stats.ProgramBytes.Add(peak - c.peakBytes)
		c.peakBytes = peak
	}
	return step, err
}

func (c *conversation) setBlocked(blocked bool) {
	if blocked && !c.blocked {
		c.Awaited.Add(1)
	} else if c.blocked && !blocked {
		c.Awaited.Add(-1)
	}
	c.blocked = blocked
}

// Close runs on a processing thread, so it leaves the waiting to Children.Close.
func (c *conversation) Close() {
	c.setBlocked(false)
	c.child.Stop()
}

// Transform gives what the program returns for one thread's input, which has the given columns.
func (c *Children) Transform(env driver.Env, columns []types.Type, input driver.Stream) (driver.Stream, error) {
	talk, err := c.converse(env, columns)
	if err != nil {
		return nil, err
	}
	return work.Transform(input, &transformer{conversation: talk}), nil
}

type transformer struct {
	*conversation
	inBatch bool
}

func (t *transformer) Pull(turn *work.Turn, ended bool) (step driver.Step, err error) {
	for {
		if !t.inBatch {
			if step, t.inBatch, err = t.advance(turn, ended, func(f *frame.Frame) error { return t.offer(turn, f) }); !t.inBatch {
				return step, err
			}
		}
		if step, err = t.next(turn); err != nil || step.Outcome != work.Finished {
			return step, err
		}
		t.inBatch = false
	}
}
