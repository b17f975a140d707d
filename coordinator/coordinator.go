// Package coordinator takes statements through their life: it plans them, cuts the plan into phases
// that fit the memory, has a worker run those in order, and streams the result.
package coordinator

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// Coordinator runs the statements of its sessions. It is safe for concurrent use.
type Coordinator struct {
	worker  *worker.Worker
	footers *parquet.Footers
	pool    *memory.Pool
}

// New returns a coordinator for a worker in the same process, whose pool it shares.
func New(w *worker.Worker) *Coordinator {
	return &Coordinator{worker: w, footers: w.Footers(), pool: w.Pool()}
}

func (c *Coordinator) store(ctx context.Context, columns []types.Type, source func(*frame.Bundle) work.Processor[*frame.Frame]) (id, rows int64, err error) {
	return c.worker.StoreTable(ctx, columns, source)
}

func (c *Coordinator) drop(id int64) { c.worker.DropTable(id) }
