package cli

import (
	"context"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/weirdb/weir/memory"
)

// gcPercent keeps collections rare. The live heap is small, and the soft limit bounds the garbage.
const gcPercent = 800

// WatchSignals returns a context that the first Ctrl-C or SIGTERM ends; a second kills the process.
// From now on a write to a closed pipe is an error and not a signal.
func WatchSignals() context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// limitHeap holds the Go runtime to its share of the memory limit, plus what is charged to the pool for it.
func limitHeap(limit int64, pool *memory.Pool) {
	share := max(memory.HeapShare(limit), memory.HeapShare(memory.LimitFor(0)))
	debug.SetGCPercent(gcPercent)
	debug.SetMemoryLimit(share)
	var last int64
	pool.WatchHeap(func(charged int64) {
		// Setting the limit stops the world, so it moves only in whole mebibytes.
		if charged = charged >> 20 << 20; charged != last {
			last = charged
			debug.SetMemoryLimit(share + charged)
		}
	})
}
