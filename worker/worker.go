// Package worker runs work orders on a fixed set of threads, inside one memory limit.
// A Worker is safe for concurrent use.
package worker

import (
	"sync"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators"
)

// MaxThreads bounds Config.Threads.
const MaxThreads = 1024

// Config describes a worker.
type Config struct {
	// MemoryLimit is for the whole process. The worker's pool is what the runtime reserve leaves of it.
	MemoryLimit int64
	Threads     int
	SpillDir    string
	// SpillLimit bounds the bytes of all spill files together. Zero is no bound.
	SpillLimit int64
	FS         storage.FS
}

// Worker owns a pool, a spill folder and threads.
type Worker struct {
	resources operators.Resources
	limit     int64
	threads   int
	scheduler *scheduler

	mu        sync.Mutex
	tables    map[int64]*table
	lastTable int64
}

// New starts a worker's threads. A limit that leaves no pool is not an error until there is work to refuse.
func New(config Config) (*Worker, error) {
	if config.Threads < 1 || config.Threads > MaxThreads {
		return nil, sqlerr.New(sqlerr.BadParameter, "threads must be from 1 to %d, not %d", MaxThreads, config.Threads)
	}
	pool, err := memory.NewPool(memory.PoolSize(config.MemoryLimit))
	if err != nil {
		return nil, err
	}
	return &Worker{
		resources: operators.Resources{
			Space: exchange.Space{Pool: pool, Disk: spill.NewDir(config.FS, config.SpillDir, config.SpillLimit)},
			FS:    config.FS, Footers: parquet.NewFooters(config.FS, pool),
		},
		limit: config.MemoryLimit, threads: config.Threads, scheduler: newScheduler(config.Threads), tables: map[int64]*table{},
	}, nil
}

// Pool returns the worker's memory.
func (w *Worker) Pool() *memory.Pool { return w.resources.Space.Pool }

// Footers returns the worker's cache of Parquet footers, for a planner in the same process to share.
func (w *Worker) Footers() *parquet.Footers { return w.resources.Footers }

// Threads returns the number of processing threads.
func (w *Worker) Threads() int { return w.threads }

// Load returns what the worker holds, and its running totals.
func (w *Worker) Load() protocol.Load {
	pool, disk := w.Pool(), w.resources.Space.Disk
	return protocol.Load{
		MemoryLimit: w.limit, PoolBytes: pool.Capacity(), FreeBytes: pool.Capacity() - pool.Reserved(),
		Reserved: protocol.Budgets{
			Bundles: pool.ReservedFor(memory.Bundles), Broadcast: pool.ReservedFor(memory.Broadcast),
			Sort: pool.ReservedFor(memory.Sort), Stored: pool.ReservedFor(memory.Stored),
		},
		Threads: w.threads, SpillBytes: disk.Used(), SpillWrittenBytes: disk.Written(),
	}
}

// Close stops the threads and drops registered tables, once every query is closed. It reports memory that is still held.
func (w *Worker) Close() error {
	w.scheduler.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, t := range w.tables {
		t.store.Close()
		delete(w.tables, id)
	}
	return w.Pool().Close()
}
