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
	tried, err := q.compact(ctx, change, false, st.settings)
	if !tried {
		return change, nil
	}
	if change.Close(); err != nil && !errors.Is(err, table.ErrConflict) {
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
		_, err = c.compact(ctx, change, true, s)
		if change.Close(); !errors.Is(err, table.ErrConflict) || conflicts == maxConflicts {
			return err
		}
	}
}

// compact commits the compactions that are due. If there is none it reports false, and the change can still be used.
func (c *Coordinator) compact(ctx context.Context, change *table.Change, full bool, s settings) (bool, error) {
	compaction := change.Compaction(full)
	if compaction == nil {
		return false, nil
	}
	for ; compaction != nil; compaction = change.Compaction(full) {
		tree := sql.Rewrite(ctx, change.Table().Table, compaction.Input, compaction.Deletes)
		if err := c.writeTree(ctx, change, tree, s, func(w *writing) error {
			return change.Replace(compaction, w.target, w.attempt.written.Files)
		}); err != nil {
			return true, err
		}
	}
	return true, change.Commit(ctx)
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
