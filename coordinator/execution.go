package coordinator

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"slices"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/types"
)

// maxRetries bounds, for one query, its restarts and the times that a lost worker's part is redone.
const maxRetries = 5

// A query is a physical plan on its way through attempts.
type query struct {
	coordinator *Coordinator
	root        *protocol.Node
	settings    settings
	tracker     *progress.Tracker
	log         *slog.Logger
	// repeatable says that any part of the plan gives the same rows when it is run again.
	repeatable bool
	retries    int
	// widest is the first of the shapes to try.
	widest int
	// release ends the query's hold on registered tables.
	release func()
}

// An execution is a query whose last phase is running. One goroutine at a time uses it.
type execution struct {
	attempt *attempt
	// leaveQueue gives up the query's running slot, and may be called from any goroutine.
	close, leaveQueue func()
	ended, copied     bool
}

// start runs every phase but the last, and starts that. It starts again from the first if a worker is lost,
// or the plan turns out not to fit.
func (c *Coordinator) start(ctx context.Context, root *protocol.Node, s settings) (*execution, error) {
	q, err := c.newQuery(ctx, root, s)
	if err != nil {
		return nil, err
	}
	q.waitFor("a running slot")
	if err := c.running.enter(ctx, s.maxRunning); err != nil {
		q.release()
		return nil, err
	}
	e, started := &execution{leaveQueue: sync.OnceFunc(c.running.leave)}, false
	e.close = sync.OnceFunc(func() {
		if e.attempt != nil {
			e.attempt.close()
		}
		q.release()
		e.leaveQueue()
	})
	defer func() {
		if !started {
			e.Close()
		}
	}()
	for n := range distinctNodes(root) {
		if scan, ok := n.Op.(*protocol.Scan); ok {
			if err := c.formats.Prepare(ctx, scan); err != nil {
				return nil, err
			}
		}
	}
	for {
		q.waitFor("a worker")
		l, err := q.layOut(ctx)
		if err != nil {
			return nil, err
		}
		e.attempt = q.newAttempt(ctx, q.tracker.NextAttempt(), l)
		if err = e.attempt.run(); err == nil {
			started = true
			return e, nil
		}
		if e.attempt.close(); e.hasCopied() {
			started = true
			return e, nil
		} else if ctx.Err() != nil {
			return nil, err
		}
		if err := q.prepareRestart(e.attempt, l.plan, err); err != nil {
			return nil, err
		}
	}
}

// prepareRestart returns nil if another attempt may do better than one that began with the given plan and failed.
// Memory was measured for that plan, and for one slot on each node, so running out of it is final only if both still held.
func (q *query) prepareRestart(a *attempt, first *stage.Plan, failure error) error {
	short := sqlerr.From(failure, sqlerr.Internal).Code == sqlerr.OutOfMemory
	switch {
	case errors.Is(failure, remote.ErrLost), short && slices.ContainsFunc(a.sites, func(s *site) bool { return len(s.slots) > 1 }):
		return q.retry("restarting the query", failure)
	case errors.Is(failure, errStalled) && q.retries == 0:
		return q.retry("restarting a stalled query", failure)
	case short && a.narrower > 0 && a.plan != first:
		q.widest = a.narrower
		q.log.Warn("restarting the query in smaller phases", "cause", failure)
		return nil
	}
	return failure
}

// explain returns the stages that start would run.
func (c *Coordinator) explain(ctx context.Context, root *protocol.Node, s settings) ([]string, error) {
	q, err := c.newQuery(ctx, root, s)
	if err != nil {
		return nil, err
	}
	defer q.release()
	l, err := q.layOut(ctx)
	if err != nil {
		return nil, err
	}
	return l.plan.Explain(nil), nil
}

func (c *Coordinator) newQuery(ctx context.Context, root *protocol.Node, s settings) (*query, error) {
	q := &query{coordinator: c, root: root, settings: s, tracker: progress.From(ctx), repeatable: repeatable(root)}
	if q.tracker == nil {
		q.tracker = &progress.Tracker{ID: rand.Text()}
	}
	q.log = c.cluster.Log.With("query", q.tracker.ID)
	var tables []int64
	for n := range distinctNodes(root) {
		switch op := n.Op.(type) {
		case *protocol.Stored:
			tables = append(tables, op.Table)
		case *protocol.Scan:
			if err := c.formats.Survey(ctx, op); err != nil {
				return nil, err
			}
		}
	}
	q.release = c.worker.HoldTables(tables)
	return q, nil
}

// retry counts a retry, or refuses one too many.
func (q *query) retry(what string, cause error) error {
	if q.retries == maxRetries {
		return sqlerr.New(sqlerr.NoWorker, "the query lost a worker %d times; the last time: %s", maxRetries+1, cause.Error())
	}
	q.retries++
	q.coordinator.retries.Add(1)
	q.log.Warn(what, "cause", cause)
	q.tracker.Update(func(s *progress.Snapshot) { s.Retries, s.RetryCause = s.Retries+1, cause.Error() })
	return nil
}

func (q *query) waitFor(what string) {
	q.tracker.Update(func(s *progress.Snapshot) { s.WaitingFor, s.WaitingOn = what, nil })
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

// Next waits for the next frame of the result, whose columns are lazy. It returns nil at the end.
func (e *execution) Next() (*frame.Frame, error) {
	if e.ended {
		return nil, nil
	}
	if !e.copied {
		f, err := e.attempt.home.Next()
		if f != nil {
			return f, err
		}
		e.attempt.succeeded = err == nil
		if e.Close(); err == nil || !e.hasCopied() {
			return nil, err
		}
	}
	e.Close()
	return countOf(e.attempt.home.Status().Copied)
}

// hasCopied reports whether an attempt that has failed and been closed was a COPY that had replaced its target.
// A cancel then came too late, and to report it would say that the target is as it was.
func (e *execution) hasCopied() bool {
	e.copied = e.attempt.home.Status().Copied != nil
	return e.copied
}

// countOf returns the frame that a COPY gives.
func countOf(copied *protocol.Copied) (*frame.Frame, error) {
	if copied.Err != nil {
		return nil, copied.Err
	}
	count := frame.New(frame.NewBundle(nil, 1), []types.Type{types.Int64})
	count.Len, frame.Write[int64](count.Columns[0], 1)[0] = 1, copied.Rows
	return count, nil
}

// Explain returns the plan with what each operator did, once the result has ended.
func (e *execution) Explain() []string { return e.attempt.plan.Explain(e.attempt.stats()) }

// Close stops the query and frees what it holds. It may be called again.
func (e *execution) Close() {
	e.ended = true
	e.close()
}
