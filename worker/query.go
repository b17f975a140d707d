package worker

import (
	"context"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators"
)

// Query is one query's presence on the worker. One goroutine at a time uses it, for one phase at a time.
type Query struct {
	worker *Worker
	state  *operators.Query
	tables map[int64]*exchange.Store
}

// NewQuery starts a query that reads the given registered tables, which stay until it is closed.
func (w *Worker) NewQuery(tables []int64) *Query {
	held := w.holdTables(tables)
	return &Query{worker: w, state: operators.NewQuery(w.resources, held), tables: held}
}

// Need returns the least memory in which a phase can run.
func (q *Query) Need(phase *protocol.Phase) (memory.Need, error) {
	need, err := q.state.Need(phase)
	return need.Need, err
}

// Stats returns the figures of the phases that are closed, by node.
func (q *Query) Stats() map[int]protocol.OperatorStats { return q.state.Stats() }

// Close frees all that the query holds, once its last Run is closed. It may be called again.
func (q *Query) Close() {
	q.state.Close()
	for id := range q.tables {
		q.worker.DropTable(id)
	}
	q.tables = nil
	q.worker.Pool().Trim()
}

// Run is a phase that has been admitted.
type Run struct {
	ctx    context.Context
	cancel context.CancelCauseFunc
	grant  *memory.Grant
	phase  *operators.Phase
	tasks  sync.WaitGroup
	result *work.Iterator[*frame.Frame]
}

// Start waits until the phase is admitted, and sets its threads going. They stop when ctx ends.
func (q *Query) Start(ctx context.Context, order *protocol.Phase) (*Run, error) {
	need, err := q.state.Need(order)
	if err != nil {
		return nil, err
	}
	r := &Run{}
	if r.grant, err = q.worker.Pool().Admit(ctx, need.Need); err != nil {
		return nil, err
	}
	if r.phase, err = q.state.Build(order, need, r.grant); err != nil {
		r.grant.Close()
		return nil, err
	}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	if r.phase.Result != nil {
		r.result = work.Iterate(r.ctx, r.phase.Result)
	}
	g := &group{}
	for _, thread := range r.phase.Threads {
		r.launch(q.worker.scheduler, g, thread)
	}
	return r, nil
}

func (r *Run) launch(s *scheduler, g *group, thread operators.Thread) {
	ctx, stop := context.WithCancel(r.ctx)
	if thread.Unwanted != nil {
		r.tasks.Go(func() {
			select {
			case <-thread.Unwanted:
				stop()
			case <-ctx.Done():
			}
		})
	}
	r.tasks.Add(1)
	s.submit(&task{ctx: ctx, work: thread.Work, group: g, done: func(err error) {
		if err != nil {
			r.cancel(err)
		}
		stop()
		r.tasks.Done()
	}})
}

// Next waits for the next frame of the query's result. It returns nil once the phase has ended,
// which for any phase but the last is all that it does.
func (r *Run) Next() (*frame.Frame, error) {
	if r.result != nil {
		if f, ok := r.result.Next(); ok {
			return f, nil
		}
		if err := r.result.Err(); err != nil {
			return nil, err
		}
	}
	r.tasks.Wait()
	return nil, context.Cause(r.ctx)
}

// Close stops the phase if it is still running, and frees what it held.
func (r *Run) Close() {
	r.cancel(nil)
	r.tasks.Wait()
	if r.result != nil {
		r.result.Close()
	}
	r.phase.Close()
	r.grant.Close()
}
