package stream

import (
	"context"
	"slices"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/memory"
)

// A program gets a stream's batches. Its child starts with the first, and again when the columns change.
type program struct {
	spec  external.Spec
	pool  *memory.Pool
	child *external.Child
	// begun says that the child has been sent some of the current batch, and ended that it may have all of it.
	begun, ended bool
}

// deliver returns the number of rows once the child has acknowledged them, or the watchdog has ended it.
func (p *program) deliver(active context.Context, id int64, rows *coordinator.Result) (_ int64, err error) {
	if !slices.Equal(p.spec.Input, rows.Columns) {
		p.close()
	}
	if p.child == nil {
		if active.Err() != nil { // a new child would get a grace period of its own
			return 0, context.Cause(active)
		}
		p.spec.Input = rows.Columns
		if p.child, err = external.Start(active, p.spec, p.pool); err != nil {
			return 0, err
		}
	}
	var count int64
	err = rows.Each(func(f *frame.Frame) error {
		count += int64(f.Len)
		return p.call(id, func() error { return p.child.Send(f) })
	})
	if err == nil {
		p.ended, err = true, p.call(id, p.child.Await)
	}
	if err == nil {
		p.begun, p.ended = false, false
	}
	return count, err
}

// call opens the batch as late as it can, so that a child hears nothing of one whose files cannot be read.
func (p *program) call(id int64, do func() error) (err error) {
	if !p.begun {
		p.begun, err = true, p.child.Begin(id)
	}
	if err == nil {
		err = do()
	}
	return err
}

func (p *program) close() {
	if p != nil && p.child != nil {
		p.child.Close()
		p.child = nil
	}
}
