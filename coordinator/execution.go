package coordinator

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/invariants"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/worker"
)

// An execution is a query whose last phase is running. One goroutine at a time uses it.
type execution struct {
	plan  *stage.Plan
	query *worker.Query
	run   *worker.Run
}

// start runs every phase but the last, and starts that. threads caps a stage's threads, unless it is 0.
func (c *Coordinator) start(ctx context.Context, root *protocol.Node, threads int) (_ *execution, err error) {
	e, err := c.prepare(ctx, root, threads)
	if err != nil {
		return nil, err
	}
	started := false
	defer func() {
		if !started {
			e.Close()
		}
	}()
	for _, phase := range e.plan.Phases {
		if e.run != nil {
			if _, err := e.run.Next(); err != nil {
				return nil, err
			}
			e.closeRun()
		}
		if invariants.Enabled {
			if phase, err = roundTrip(phase); err != nil {
				return nil, err
			}
		}
		if e.run, err = e.query.Start(ctx, phase); err != nil {
			return nil, err
		}
	}
	started = true
	return e, nil
}

// explain returns the stages that start would run.
func (c *Coordinator) explain(ctx context.Context, root *protocol.Node, threads int) ([]string, error) {
	e, err := c.prepare(ctx, root, threads)
	if err != nil {
		return nil, err
	}
	defer e.Close()
	return e.plan.Explain(nil), nil
}

func (c *Coordinator) prepare(ctx context.Context, root *protocol.Node, threads int) (e *execution, err error) {
	if threads == 0 || threads > c.worker.Threads() {
		threads = c.worker.Threads()
	}
	var tables []int64
	for n := range distinctNodes(root) {
		switch op := n.Op.(type) {
		case *protocol.Stored:
			tables = append(tables, op.Table)
		case *protocol.Scan:
			if op.BufferBytes, err = c.footers.BufferBytes(ctx, op); err != nil {
				return nil, err
			}
		}
	}
	e = &execution{query: c.worker.NewQuery(tables)}
	if e.plan, err = fit(ctx, root, threads, c.pool.Capacity(), e.query.Need); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// distinctNodes visits what several Shared nodes have in common only once.
func distinctNodes(root *protocol.Node) map[*protocol.Node]bool {
	seen := map[*protocol.Node]bool{}
	var visit func(*protocol.Node)
	visit = func(n *protocol.Node) {
		if !seen[n] {
			seen[n] = true
			for _, input := range n.Inputs {
				visit(input)
			}
		}
	}
	visit(root)
	return seen
}

// roundTrip makes every test show that a work order survives serialisation.
func roundTrip(phase *protocol.Phase) (*protocol.Phase, error) {
	data, err := phase.Encode()
	if err != nil {
		return nil, err
	}
	return protocol.DecodePhase(data)
}

// Next waits for the next frame of the result, whose columns are lazy. It returns nil at the end.
func (e *execution) Next() (*frame.Frame, error) {
	if e.run == nil {
		return nil, nil
	}
	f, err := e.run.Next()
	if f == nil {
		e.Close()
	}
	return f, err
}

// Explain returns the plan with what each operator did, once the result has ended.
func (e *execution) Explain() []string { return e.plan.Explain(e.query.Stats()) }

// Close stops the query and frees what it holds. It may be called again.
func (e *execution) Close() {
	e.closeRun()
	e.query.Close()
}

func (e *execution) closeRun() {
	if e.run != nil {
		e.run.Close()
		e.run = nil
	}
}
