package coordinator

import (
	"context"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/table"
)

const (
	// groupTime is how long after a group's start further writes may hold up its commit. One that
	// takes longer is stopped, and starts the next group.
	groupTime = 250 * time.Millisecond
	// A group has at most maxGroupRuns plans, each of which adds files; one plan has at most maxFusedRows constant rows.
	maxGroupRuns = 16
	maxFusedRows = 4096
	// maxConflicts bounds how often a statement runs again because another process has committed first.
	maxConflicts  = 100
	commitTimeout = 2 * time.Minute
)

var errGroupIsDue = errors.New("the writes before it are due to commit")

// A group is writes that share a commit. Each sees those before it.
type group struct {
	*writeQueue
	change *table.Change
	due    time.Time
	staged []*request
}

// commitGroup runs a write, and as many after it as are waiting and quick.
func (q *writeQueue) commitGroup(first *request) {
	g := &group{writeQueue: q}
	if err := safely(first.result.ctx, func() (err error) {
		g.change, err = q.begin(first)
		return err
	}); err != nil {
		first.done <- first.excuse(err)
		return
	}
	g.due = time.Now().Add(groupTime)
	for r, runs := first, 1; r != nil; runs++ {
		if g.add(r) && runs < maxGroupRuns && time.Now().Before(g.due) {
			r = g.follower()
		} else {
			r = nil
		}
	}
	err := g.commit()
	writers := len(g.staged) + q.length()
	g.answer(err)
	q.linger(writers)
}

func (q *writeQueue) begin(first *request) (*table.Change, error) {
	if first.bound.Create != nil {
		return q.cluster.Tables.Create(first.result.ctx, *first.bound.Create)
	} else if first.redefines() {
		return q.cluster.Tables.Begin(first.result.ctx, q.table)
	}
	return q.beginCompacted(first.statement)
}

func (g *group) follower() *request {
	next := g.take(func(r *request, taken []*request) bool { return taken == nil && r.write != nil && !r.redefines() })
	if next == nil {
		return nil
	}
	return next[0]
}

// add runs a request, with those after it that can run as one with it. It reports whether the group may go on.
func (g *group) add(r *request) bool {
	members := append([]*request{r}, g.fusible(r)...)
	ctx, cancel := context.WithCancelCause(r.result.ctx)
	for _, other := range members[1:] {
		defer context.AfterFunc(other.result.ctx, func() { cancel(nil) })()
	}
	inTime := func() bool { return true }
	if len(g.staged) > 0 {
		inTime = time.AfterFunc(time.Until(g.due), func() { cancel(errGroupIsDue) }).Stop
	}
	err := safely(ctx, func() error { return g.stage(ctx, members, inTime) })
	if inTime(); err == nil {
		g.staged = append(g.staged, members...)
		if r.result.source != nil { // it holds memory, which the next might wait for
			context.AfterFunc(r.result.ctx, func() { cancel(nil) })
			return false
		}
		cancel(nil)
		return !r.redefines()
	}
	alone := len(g.staged) == 0
	// The change's waits for memory end with the statement that began it, which is no fault of those after it.
	late := errors.Is(err, errGroupIsDue) || errors.Is(context.Cause(ctx), errGroupIsDue) || !alone && g.staged[0].result.ctx.Err() != nil
	cancel(nil)
	r.closeResult()
	if alone { // with nobody left waiting, the engine may be closed at any moment
		g.change.Close()
	}
	if !late && len(members) == 1 {
		r.done <- err
		return !alone
	}
	for _, member := range members {
		member.apart = member.apart || !late // one of them is at fault, and must not fail the others
	}
	g.putBack(members...)
	return !late && !alone
}

// fusible takes the requests whose constant rows can join r's.
func (g *group) fusible(r *request) []*request {
	suits := func(r *request) bool {
		return r.write != nil && !r.apart && r.batch == nil && r.bound.Batch != nil && r.bound.Batch.Suits(g.change.Table().Table)
	}
	if !suits(r) {
		return nil
	}
	rows := len(r.bound.Batch.Rows)
	return g.take(func(next *request, _ []*request) bool {
		if !suits(next) || next.bound.Batch.Replaces != r.bound.Batch.Replaces {
			return false
		}
		rows += len(next.bound.Batch.Rows)
		return rows <= maxFusedRows
	})
}

// stage runs the members as one plan. If it fails, the change is as it was, unless the statement redefines the table.
func (g *group) stage(ctx context.Context, members []*request, inTime func() bool) error {
	r := members[0]
	if len(members) == 1 {
		return r.stage(ctx, g.change, inTime)
	}
	var batches []*sql.Batch
	for _, member := range members {
		batches, member.result.Written = append(batches, member.bound.Batch), int64(len(member.bound.Batch.Rows))
	}
	fused, err := sql.BindBatches(ctx, g.change.Table().Table, batches)
	if err != nil {
		return err
	}
	return g.writeTree(ctx, g.change, fused.Tree, r.settings, func(w *writing) error { return w.add(inTime) })
}

// commit ends the change.
func (g *group) commit() error {
	defer g.change.Close()
	if len(g.staged) == 0 {
		return nil
	}
	// Nobody else is harmed if the only writer gives up before the commit has begun.
	if err := context.Cause(g.staged[0].result.ctx); err != nil && len(g.staged) == 1 {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	return safely(ctx, func() error { return g.change.Commit(ctx) })
}

// answer tells the staged requests their outcome, or has them run again.
func (g *group) answer(err error) {
	var again []*request
	for _, r := range g.staged {
		if err != nil {
			r.closeResult()
		}
		if r.conflicts++; !errors.Is(err, table.ErrConflict) {
			r.done <- r.excuse(err)
		} else if r.conflicts < maxConflicts {
			again = append(again, r)
		} else {
			r.done <- sqlerr.New(sqlerr.Conflict, "other writers changed table %q first, %d times in a row", g.table, maxConflicts)
		}
	}
	g.putBack(again...)
}
