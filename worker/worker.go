// Package worker runs work orders on a fixed set of threads, inside one memory limit.
// A Worker is safe for concurrent use.
package worker

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/machine"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/work"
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
	// Streams, if set, lets statements read standard input and pipes. It is only for a worker that runs alone.
	Streams source.OpenStream
	// FS is the local files. Buckets lists the s3:// prefixes that may be reached besides.
	FS      storage.FS
	Buckets []string
	// FunctionsDir holds the programs that statements may run. With AnyProgram they may run others too.
	FunctionsDir string
	AnyProgram   bool
	// Network reaches the other nodes of a cluster. Log may be nil.
	Network remote.Network
	Log     *slog.Logger
}

// Worker owns a pool, a spill folder and threads.
type Worker struct {
	resources operators.Resources
	cache     *cache.Cache
	files     *s3.FS
	limit     int64
	threads   int
	scheduler *scheduler

	mu        sync.Mutex
	tables    map[int64]*table
	lastTable int64
	attempts  map[protocol.Attempt]*Attempt
	readings  []protocol.Reading
	draining  bool
	// ended is broadcast when an attempt ends.
	ended work.Signal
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
	kept, disk := cache.New(pool), spill.NewDir(config.FS, config.SpillDir, config.SpillLimit)
	files, err := s3.Over(config.FS, s3.Config{Allowed: config.Buckets, Pool: pool, Cache: kept, Spool: disk})
	if err != nil {
		kept.Close()
		return nil, errors.Join(err, pool.Close())
	}
	w := &Worker{
		cache: kept, files: files,
		resources: operators.Resources{
			Space: exchange.Space{Pool: pool, Disk: disk, Traffic: &exchange.Traffic{}},
			FS:    files, Formats: source.New(files, pool, kept),
			Network: config.Network, Log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)),
		},
		limit: config.MemoryLimit, threads: config.Threads, scheduler: newScheduler(config.Threads),
		tables: map[int64]*table{}, attempts: map[protocol.Attempt]*Attempt{},
	}
	w.resources.Table = w.table
	w.resources.ResolveProgram = func(program string) (string, error) {
		return external.Resolve(config.FunctionsDir, !config.AnyProgram, program)
	}
	w.resources.Formats.AllowStreams(config.Streams, w.resources.Space.Disk)
	return w, nil
}

// ResolveProgram returns the path of a program, if this worker may run it.
func (w *Worker) ResolveProgram(program string) (string, error) {
	return w.resources.ResolveProgram(program)
}

// Pool returns the worker's memory.
func (w *Worker) Pool() *memory.Pool { return w.resources.Space.Pool }

// SpillDir returns the worker's spill folder, for others in the process whose files count against its limit.
func (w *Worker) SpillDir() *spill.Dir { return w.resources.Space.Disk }

// Formats returns the worker's file formats and what they cache, for a planner in the same process to share.
func (w *Worker) Formats() *source.Formats { return w.resources.Formats }

// Cache returns the worker's cache.
func (w *Worker) Cache() *cache.Cache { return w.cache }

// FS returns the files that the worker may reach, those in buckets included.
func (w *Worker) FS() storage.FS { return w.files }

// Threads returns the number of processing threads.
func (w *Worker) Threads() int { return w.threads }

// Load returns what the worker holds, and its running totals.
func (w *Worker) Load() protocol.Load {
	pool, disk, traffic := w.Pool(), w.resources.Space.Disk, w.resources.Space.Traffic
	w.mu.Lock()
	queries := len(w.attempts)
	w.mu.Unlock()
	lookups := make([]protocol.Lookups, cache.Kinds)
	for kind := range cache.Kinds {
		hits, misses := w.cache.Counts(kind)
		lookups[kind] = protocol.Lookups{Kind: kind.String(), Hits: hits, Misses: misses}
	}
	programs, programBytes := external.Usage()
	return protocol.Load{
		MemoryLimit: w.limit, PoolBytes: pool.Capacity(), FreeBytes: pool.Capacity() - pool.Reserved(),
		Reserved: protocol.Budgets{
			Bundles: pool.ReservedFor(memory.Bundles), Broadcast: pool.ReservedFor(memory.Broadcast),
			Sort: pool.ReservedFor(memory.Sort), Stored: pool.ReservedFor(memory.Stored), Cache: pool.ReservedFor(memory.Cache),
		},
		Threads: w.threads, SpillLimit: disk.Limit(), SpillBytes: disk.Used(), SpillWrittenBytes: disk.Written(), Queries: queries,
		ExchangeSentBytes: traffic.Sent.Load(), ExchangeReceivedBytes: traffic.Received.Load(), ExchangeWaits: traffic.Waits.Load(),
		Cache: lookups, Programs: int64(programs), ProgramBytes: programBytes,
		ResidentBytes: machine.Resident(), BusyNanos: w.scheduler.busyNanos.Load(),
	}
}

// Measure returns the least memory in which an order can run in a slot, and with how many threads for each
// stage: as many as fit in target bytes, or else one. It does not depend on this worker's own size.
func (w *Worker) Measure(order *protocol.Order, slot int, target int64) (need memory.Need, threads int, err error) {
	measured, err := operators.NewQuery(w.resources, protocol.Attempt{}, slot).Need(context.Background(), order, order.Phase.Threads, target)
	return measured.Need, measured.Threads, err
}

// Drain refuses new attempts from other nodes, and waits until those that it has are over.
func (w *Worker) Drain(ctx context.Context) error {
	for {
		w.mu.Lock()
		w.draining = true
		left, ended := len(w.attempts), w.ended.Wait()
		w.mu.Unlock()
		if left == 0 {
			return nil
		}
		select {
		case <-ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// Close ends the attempts that are left, stops the threads and drops registered tables.
// No result may still be being read. It reports memory that is still held.
func (w *Worker) Close() error {
	w.mu.Lock()
	w.draining = true
	left := slices.Collect(maps.Values(w.attempts))
	w.mu.Unlock()
	for _, a := range left {
		a.Close()
	}
	w.scheduler.stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	for id, t := range w.tables {
		t.store.Close()
		delete(w.tables, id)
	}
	w.resources.Formats.Close()
	w.files.Close()
	w.cache.Close()
	return w.Pool().Close()
}
