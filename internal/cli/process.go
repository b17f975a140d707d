package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/memory"
)

// gcPercent keeps collections rare. The live heap is small, and the soft limit bounds the garbage.
const gcPercent = 800

// grace is how long the process outlives a signal in a call that cannot be cancelled, such as the parse of
// a huge statement or an fsync. Leaving then is safe: spill files and unfinished output die with it.
const grace = 800 * time.Millisecond

// FirstSignal returns a context that the first Ctrl-C or SIGTERM ends; a second kills the process.
// From now on a write to a closed pipe is an error and not a signal.
func FirstSignal() context.Context {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx
}

// WatchSignals is FirstSignal for a command that must be gone within a second of it.
func WatchSignals() context.Context {
	ctx := FirstSignal()
	context.AfterFunc(ctx, func() {
		time.Sleep(grace)
		os.Exit(Report(os.Stderr, fmt.Errorf("%w; leaving without waiting for the statement", context.Cause(ctx))))
	})
	return ctx
}

// WarmUp readies the parser on another processor, while flags are read and the engine opens.
func WarmUp() {
	debug.SetGCPercent(gcPercent)
	go sql.WarmUp()
}

// LimitHeap holds the Go runtime to its share of the memory limit, plus what is charged to the pool for it.
func LimitHeap(limit int64, pool *memory.Pool) {
	share := heapShare(max(limit, memory.LimitFor(0)), imageBytes())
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

// heapShare returns what the runtime reserve leaves to the Go runtime beside an executable of the given size. One that is
// larger than planned takes the difference from the heap, but not more than half: the collector would never rest.
func heapShare(limit, image int64) int64 {
	const threadStacksAndMalloc = 2 << 20
	planned, reserve := memory.HeapShare(limit), limit-memory.PoolSize(limit)
	return max(min(planned, reserve-image-threadStacksAndMalloc), planned/2)
}

// KeepResponsive gives the Go runtime more processors than there are processing threads. Otherwise, while those are
// busy, a request, a plan or a heartbeat waits 10 ms or more at each step for the runtime to preempt one of them.
func KeepResponsive(threads int) {
	const spare = 2
	if runtime.GOMAXPROCS(0) < threads+spare {
		runtime.GOMAXPROCS(threads + spare)
	}
}
