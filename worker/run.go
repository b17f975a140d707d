package worker

import (
	"context"
	"errors"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators"
)

// spareShare is the part of an order's minimum that its pool must have besides, when there are several slots.
const spareShare = 8

// A run takes one order through its life: it is admitted and built, waits for the coordinator's
// word that all other workers have done the same, runs, and gives its memory back.
type run struct {
	attempt *Attempt
	order   *protocol.Order
	ctx     context.Context
	cancel  context.CancelCauseFunc

	start, letGo func()
	// started is closed by start, unread by letGo, and over once nothing is held.
	started, unread, over chan struct{}

	group  group
	tasks  sync.WaitGroup
	result *work.Iterator[*frame.Frame]

	mu     sync.Mutex
	state  protocol.State
	err    error
	phases []*operators.Phase
}

// newRun stops the previous run, if there is one, and then carries out the order.
func newRun(a *Attempt, order *protocol.Order, slots []*operators.Query, previous *run) *run {
	r := &run{attempt: a, order: order, started: make(chan struct{}), unread: make(chan struct{}), over: make(chan struct{})}
	r.ctx, r.cancel = context.WithCancelCause(a.ctx)
	r.start, r.letGo = sync.OnceFunc(func() { close(r.started) }), sync.OnceFunc(func() { close(r.unread) })
	go func() {
		defer close(r.over)
		if previous != nil {
			previous.stop()
		}
		a.release(order.Release)
		if err := r.carryOut(slots); err != nil {
			r.cancel(err)
			r.enter(protocol.Failed, err)
		} else {
			r.enter(protocol.Done, nil)
		}
	}()
	return r
}

// stop ends the run, and waits until it holds nothing. Its result must no longer be in use.
func (r *run) stop() {
	r.cancel(nil)
	r.letGo()
	<-r.over
}

func (r *run) enter(state protocol.State, err error) {
	r.mu.Lock()
	r.state, r.err = state, err
	r.mu.Unlock()
	r.attempt.announce()
}

func (r *run) status() protocol.Status {
	r.mu.Lock()
	defer r.mu.Unlock()
	status := protocol.Status{Order: r.order.Number, State: r.state, Idle: r.group.awake.Load() == 0, Moves: r.group.turns.Load()}
	if r.err != nil {
		status.Err = sqlerr.From(r.err, sqlerr.Internal)
	}
	if lost, ok := errors.AsType[*operators.UnreachableError](r.err); ok {
		status.Unreachable = lost.Address
	}
	for _, phase := range r.phases {
		phase.AddStatus(&status)
	}
	return status
}

func (r *run) carryOut(slots []*operators.Query) (err error) {
	defer recoverInto(&err)
	if err := r.order.Check(); err != nil {
		return err
	}
	grant, needs, err := r.admit(slots)
	if err != nil {
		return err
	}
	defer grant.Close()
	var phases []*operators.Phase
	finish := (*operators.Phase).Discard
	defer func() {
		for _, phase := range phases {
			finish(phase)
		}
	}()
	for i, slot := range slots {
		phase, err := slot.Build(r.ctx, r.order, needs[i], grant)
		if err != nil {
			return err
		}
		phases = append(phases, phase)
	}
	r.mu.Lock()
	r.phases = phases
	r.mu.Unlock()
	r.enter(protocol.Admitted, nil)
	select {
	case <-r.started:
	case <-r.ctx.Done():
		return context.Cause(r.ctx)
	}
	finish = (*operators.Phase).Close
	return r.execute(phases)
}

// admit lowers the threads until the order leaves half the pool to borrow, and waits for its turn.
func (r *run) admit(slots []*operators.Query) (*memory.Grant, []operators.Need, error) {
	w := r.attempt.worker
	var total memory.Need
	needs := make([]operators.Need, len(slots))
	for i, slot := range slots {
		need, err := slot.Need(r.ctx, r.order, min(r.order.Phase.Threads, w.threads), w.Pool().Capacity()/2/int64(len(slots)))
		if err != nil {
			return nil, nil, err
		}
		needs[i] = need
		total = memory.Need{Bundles: total.Bundles + need.Bundles, Broadcast: total.Broadcast + need.Broadcast, Sort: total.Sort + need.Sort}
	}
	if total.Total() == 0 {
		return memory.Tally(), needs, nil // none of the stages runs here, so there is nothing to wait for
	}
	// What other slots pull is sent from borrowed memory. The coordinator has allowed for that,
	// but not for a lost worker's slots, or for a plan that has been cut again.
	if withSpare := total.Total() + total.Total()/spareShare; len(r.order.Placement.Working) > 1 && withSpare > w.Pool().Capacity() {
		return nil, nil, memory.TooSmall("this statement", withSpare)
	}
	grant, err := w.Pool().Admit(r.ctx, total)
	return grant, needs, err
}

func (r *run) execute(phases []*operators.Phase) error {
	for _, phase := range phases {
		if phase.Result != nil {
			r.result = work.Iterate(r.ctx, phase.Result)
		}
		for _, thread := range phase.Threads {
			r.launch(thread)
		}
		for _, transfer := range phase.Transfers {
			r.tasks.Go(func() {
				var err error
				defer func() { r.failOn(err) }()
				defer recoverInto(&err)
				err = transfer(r.ctx)
			})
		}
	}
	r.enter(protocol.Running, nil)
	r.tasks.Wait()
	if r.result != nil {
		<-r.unread // its reader may be holding a frame, even after a cancel
		r.result.Close()
	}
	return context.Cause(r.ctx)
}

func (r *run) failOn(err error) {
	if err != nil {
		r.cancel(err)
	}
}

func (r *run) launch(thread operators.Thread) {
	ctx, stop := context.WithCancel(r.ctx)
	if thread.Unwanted != nil {
		r.tasks.Go(func() {
			defer stop()
			for _, unwanted := range thread.Unwanted {
				select {
				case <-unwanted:
				case <-ctx.Done():
				}
			}
		})
	}
	r.tasks.Add(1)
	r.attempt.worker.scheduler.submit(&task{ctx: ctx, work: thread.Work, group: &r.group, done: func(err error) {
		r.failOn(err)
		stop()
		r.tasks.Done()
	}})
}

func (r *run) next() (*frame.Frame, error) {
	if f, ok := r.result.Next(); ok {
		return f, nil
	}
	if err := r.result.Err(); err != nil {
		return nil, err
	}
	r.tasks.Wait()
	return nil, context.Cause(r.ctx)
}
