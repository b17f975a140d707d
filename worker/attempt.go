package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/operators"
)

const (
	// reportInterval is the longest time between two statuses.
	reportInterval = 200 * time.Millisecond
	// maxAttempts bounds the attempts that other nodes may have open on a worker.
	maxAttempts = 4096
)

var errClosed = fmt.Errorf("%w: the attempt is over", remote.ErrLost)

// Attempt is one try at a query on this worker, and the coordinator's control of it.
type Attempt struct {
	worker *Worker
	id     protocol.Attempt
	ctx    context.Context
	cancel context.CancelCauseFunc
	// changed has a token if there is news for Recv.
	changed chan struct{}
	closing sync.Once

	mu        sync.Mutex
	resources operators.Resources
	slots     map[int]*operators.Query
	run       *run
}

// Open implements remote.Host.
func (w *Worker) Open(id protocol.Attempt) (remote.Control, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case w.draining:
		return nil, fmt.Errorf("%w: the worker is shutting down", remote.ErrLost)
	case len(w.attempts) >= maxAttempts:
		return nil, sqlerr.New(sqlerr.LimitExceeded, "a worker already has %d queries", maxAttempts)
	case w.attempts[id] != nil:
		return nil, fmt.Errorf("%w: the worker already has this attempt", remote.ErrLost)
	}
	return w.open(context.Background(), id), nil
}

// OpenHere is Open for the coordinator in this process. The attempt's work stops when ctx ends.
func (w *Worker) OpenHere(ctx context.Context, id protocol.Attempt) *Attempt {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.open(ctx, id)
}

func (w *Worker) open(ctx context.Context, id protocol.Attempt) *Attempt {
	a := &Attempt{worker: w, id: id, changed: make(chan struct{}, 1), resources: w.resources, slots: map[int]*operators.Query{}}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.resources.Log = w.resources.Log.With("query", id.Query, "attempt", id.Number)
	w.attempts[id] = a
	return a
}

// Serve implements remote.Host.
func (w *Worker) Serve(ctx context.Context, pull protocol.Pull, send func(remote.Parcel) error) (_ protocol.Summary, err error) {
	defer recoverInto(&err)
	if err := pull.Check(); err != nil {
		return protocol.Summary{}, err
	}
	w.mu.Lock()
	a := w.attempts[pull.Attempt]
	w.mu.Unlock()
	var slot *operators.Query
	if a != nil {
		a.mu.Lock()
		slot = a.slots[pull.Slot]
		a.mu.Unlock()
	}
	if slot == nil {
		return protocol.Summary{}, errClosed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(a.ctx, func() { cancel(errClosed) })()
	return slot.Serve(ctx, pull, send)
}

// Send implements remote.Control.
func (a *Attempt) Send(command protocol.Command) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		return context.Cause(a.ctx)
	}
	if order := command.Order; order != nil && (a.run == nil || order.Number > a.run.order.Number) {
		if a.run == nil && order.SpillLimit > 0 {
			a.resources.Space.Disk = a.resources.Space.Disk.Part(order.SpillLimit)
		}
		var slots []*operators.Query
		for _, slot := range order.Slots {
			if a.slots[slot] == nil {
				a.slots[slot] = operators.NewQuery(a.resources, a.id, slot)
			}
			slots = append(slots, a.slots[slot])
		}
		a.run = newRun(a, order, slots, a.run)
	}
	if command.Start && a.run != nil {
		a.run.start()
	}
	return nil
}

// Recv implements remote.Control.
func (a *Attempt) Recv() (protocol.Status, error) {
	timer := time.NewTimer(reportInterval)
	defer timer.Stop()
	select {
	case <-a.changed:
		return a.status(true), nil
	case <-timer.C:
		return a.Status(), nil
	case <-a.ctx.Done():
		return protocol.Status{}, context.Cause(a.ctx)
	}
}

// Status returns the attempt's state now. Its figures stay readable after Close.
func (a *Attempt) Status() protocol.Status { return a.status(false) }

func (a *Attempt) status(brief bool) (status protocol.Status) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.run != nil {
		status = a.run.status()
	}
	status.Stats = map[int]protocol.OperatorStats{}
	for _, slot := range a.slots {
		slot.AddStats(status.Stats, brief)
	}
	return status
}

func (a *Attempt) announce() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

func (a *Attempt) release(stages []int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, slot := range a.slots {
		slot.Release(stages)
	}
}

// Next waits for the next frame of the query's result, once the last phase is running on the coordinator's
// worker. It returns nil at the end. The frame is valid until the next call, or Close.
func (a *Attempt) Next() (*frame.Frame, error) {
	a.mu.Lock()
	r := a.run
	a.mu.Unlock()
	if r == nil || r.result == nil {
		return nil, errors.New("worker: the attempt has no result")
	}
	return r.next()
}

// Close implements remote.Control. It returns once all is freed.
func (a *Attempt) Close() {
	a.closing.Do(func() {
		a.mu.Lock()
		a.cancel(errClosed)
		r := a.run
		a.mu.Unlock()
		if r != nil {
			r.stop()
		}
		for _, slot := range a.slots {
			slot.Close()
		}
		w := a.worker
		w.Pool().Trim()
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.attempts, a.id)
		w.ended.Broadcast()
	})
}
