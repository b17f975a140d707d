package coordinator

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/table"
)

// compactionPause follows a compaction that failed or was cancelled, so that it cannot hold up every write.
const compactionPause = time.Minute

// beginCompacted starts a change for a statement, after the compaction that is due. So there is no work
// in the background, and a process that runs a single statement keeps its table in shape too.
func (q *writeQueue) beginCompacted(st *statement) (*table.Change, error) {
	ctx := st.result.ctx
	change, err := q.cluster.Tables.Begin(ctx, q.table)
	if err != nil || q.writes.pausesCompaction(q.table) {
		return change, err
	}
	due := change.Compaction(false)
	if due == nil {
		return change, nil
	}
	if err := q.compact(ctx, change, due, st.settings); err != nil && !errors.Is(err, table.ErrConflict) {
		q.cluster.Log.Warn("a table could not be compacted", "table", q.table, "cause", err)
		q.writes.pauseCompaction(q.table)
	}
	return q.cluster.Tables.Begin(ctx, q.table)
}

func (c *Coordinator) compactFully(ctx context.Context, name string, s settings) error {
	for conflicts := 1; ; conflicts++ {
		change, err := c.cluster.Tables.Begin(ctx, name)
		if err != nil {
			return err
		}
		if err = c.compact(ctx, change, change.Compaction(true), s); !errors.Is(err, table.ErrConflict) || conflicts == maxConflicts {
			return err
		}
	}
}

// compact commits a compaction, which may be nil, and closes the change.
func (c *Coordinator) compact(ctx context.Context, change *table.Change, compaction *table.Compaction, s settings) error {
	defer change.Close()
	if compaction == nil {
		return nil
	}
	tree := sql.Rewrite(func() error { return context.Cause(ctx) }, compaction.Input)
	if err := c.writeTree(ctx, change, tree, s, func(w *writing) error {
		return change.Replace(compaction, w.target, w.attempt.written.Files)
	}); err != nil {
		return err
	}
	return change.Commit(ctx)
}

func (w *writeQueues) pausesCompaction(name string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.noCompactionUntil, func(_ string, until time.Time) bool { return time.Now().After(until) })
	_, paused := w.noCompactionUntil[name]
	return paused
}

func (w *writeQueues) pauseCompaction(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noCompactionUntil[name] = time.Now().Add(compactionPause)
}
