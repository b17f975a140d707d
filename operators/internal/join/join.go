// Package join is the hash join. Without keys all rows share one chain, which makes it the nested-loop join.
//
// An earlier stage has stored the build side in hash partitions. The threads load and index those
// that fit, and probe them together; probe rows of the other partitions are deferred to a store. If the
// pool wants its memory back the whole table is evicted, and all further rows are deferred.
// Afterwards each deferred partition is joined by one thread: split again if that helps, and otherwise
// (one hot key, or no key) a chunk of build rows at a time.
package join

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const name = "hash join"

// Build is the stored build side.
type Build struct {
	// Store has a linked layout.
	Store        *exchange.Store
	Partitioning row.Partitioning
	// Keys returns the range of each key that is integral, once the store is complete.
	Keys func() []keyset.Range
	// BroadcastBytes is the budget to guarantee for a build side that is expected to be small.
	BroadcastBytes int64
}

// Join is the part that the threads share.
type Join struct {
	op      *protocol.Join
	shape   shape
	build   Build
	threads int
	budget  int64

	// kept says that the table is to outlast the probe side.
	kept         bool
	buildIsEmpty bool
	table        *table
	overflow     *driver.Overflow
	deferred     *exchange.Store
	before       *driver.Agenda[*thread]
	after        *driver.Agenda[*thread]
	taskBudget   int64

	revoked atomic.Bool
	mu      sync.Mutex
	// users counts the threads that may still probe the table; evicting is set once one has given it up.
	users    int
	evicting bool
}

// New prepares a join for a number of threads. wanted says which output columns anyone reads.
// It uses env's grant and statistics only.
func New(env driver.Env, op *protocol.Join, probe []types.Type, wanted []bool, build Build, threads int) *Join {
	j := &Join{op: op, build: build, threads: threads, users: threads}
	j.shape = newShape(op, probe, build.Store.Layout, wanted)
	spec := memory.Spec{Name: name, Budget: memory.Sort, Revoke: func() { j.revoked.Store(true) }}
	if build.BroadcastBytes > 0 {
		spec.Budget, spec.Minimum = memory.Broadcast, build.BroadcastBytes
	}
	j.table = newTable(op, build.Store.Layout, build.Partitioning, env.Reserve(spec))
	j.overflow = driver.NewOverflow(build.Store.Space(), name, env.Stats)
	j.deferred = j.overflow.NewStore(j.shape.layout, build.Partitioning)
	j.before = driver.NewAgenda(0, j.loadRound, j.denseRound, j.indexRound)
	j.after = driver.NewAgenda(threads, j.leftoverRound, j.deferredRound)
	return j
}

// ProbeColumns says which columns of the probe side the join reads or passes on.
func ProbeColumns(op *protocol.Join, probeWidth int, wanted []bool) []bool {
	used := make([]bool, probeWidth)
	if givesProbeRows(op.Kind) {
		copy(used, wanted)
	}
	for _, key := range op.ProbeKeys {
		used[key] = true
	}
	if op.Residual != nil {
		for _, c := range expr.Columns(op.Residual) {
			if c < probeWidth {
				used[c] = true
			}
		}
	}
	return used
}

// Demand returns the memory with which the whole build side would be held.
func (j *Join) Demand() int64 {
	var total int64
	for part := range j.build.Partitioning.Count() {
		total += tableBytes(j.build.Store.Size(part))
	}
	return total + denseBytes(j.op, j.build)
}

// SetBudget says how much memory the table may take. It is called before any thread starts.
func (j *Join) SetBudget(bytes int64) { j.budget = max(bytes, j.build.BroadcastBytes) }

// Keep asks a join that does not keep build rows to hold on to its table, for Rewind.
func (j *Join) Keep() { j.kept = true }

// Rewind readies a kept join for another probe side, once the threads have stopped. It reports false if
// the table did not fit or has been revoked; the join can then only be closed.
func (j *Join) Rewind() bool {
	j.users, j.after = j.threads, driver.NewAgenda(j.threads, j.leftoverRound, j.deferredRound)
	return j.reusable()
}

func (j *Join) reusable() bool { return j.kept && j.table.whole && !j.revoked.Load() }

// Close frees everything, once the threads have stopped.
func (j *Join) Close() {
	j.table.memory.Close()
	j.overflow.Close()
}

func (j *Join) loadRound() (tasks []driver.Task[*thread], err error) {
	store, t := j.build.Store, j.table
	j.buildIsEmpty = store.Total().Rows == 0
	if j.budget >= j.Demand() && denseBytes(j.op, j.build) > 0 {
		t.dense = newDenseIndex(j.build.Keys()[0], store.Total().Rows, t.memory)
	}
	left := j.budget
	t.whole = true
	// Partitions that are still in memory go first, since they cost no reading.
	for _, part := range store.ByResidence() {
		size := store.Size(part)
		if tableBytes(size) > left || t.open(part, size.Rows) != nil {
			t.whole = false
			continue
		}
		left -= tableBytes(size)
		tasks = append(tasks, func(*thread) (driver.Stream, error) { return j.load(part), nil })
	}
	slices.Reverse(tasks)
	return tasks, nil
}

// load moves a partition into the table. If the pool refuses after all, the table is evicted before any probe.
func (j *Join) load(part int) driver.Stream {
	return driver.Repeat(func() (bool, error) {
		loaded, err := j.table.take(part, j.build.Store, part)
		if isShort(err) {
			j.revoked.Store(true)
			return true, nil
		}
		return !loaded, err
	})
}

// denseRound readies a dense index. One thread fills its bitmap while the others clear its heads,
// which in fresh pages takes longer still.
func (j *Join) denseRound() (tasks []driver.Task[*thread], err error) {
	d := j.table.dense
	if d == nil || j.revoked.Load() {
		return nil, nil
	}
	const headsPerTask = 1 << 19
	for heads := range slices.Chunk(d.heads, headsPerTask) {
		tasks = append(tasks, func(*thread) (driver.Stream, error) {
			return driver.Do(func() error {
				clear(heads)
				return nil
			}), nil
		})
	}
	if d.ranked() {
		tasks = append(tasks, func(th *thread) (driver.Stream, error) { return th.indexer.rank(j.table), nil })
	}
	return tasks, nil
}

func (j *Join) indexRound() (tasks []driver.Task[*thread], err error) {
	j.table.seal()
	if j.revoked.Load() {
		return nil, nil
	}
	for part := range j.table.parts {
		if len(j.table.parts[part].blocks) > 0 {
			tasks = append(tasks, func(th *thread) (driver.Stream, error) { return th.indexer.index(j.table, part), nil })
		}
	}
	return tasks, nil
}

// leave ends a thread's use of the table. The last to leave an evicted table puts its rows back in the store.
func (j *Join) leave(evict bool) error {
	j.mu.Lock()
	j.users--
	j.evicting = j.evicting || evict
	last := j.users == 0 && j.evicting
	j.mu.Unlock()
	if last {
		return j.table.evict(j.build.Store)
	}
	return nil
}

func (j *Join) leftoverRound() (tasks []driver.Task[*thread], err error) {
	if !j.op.Kind.KeepsBuildRows() {
		return nil, nil
	}
	const blocksPerTask = 16
	for part := range j.table.parts {
		for blocks := range slices.Chunk(j.table.parts[part].blocks, blocksPerTask) {
			tasks = append(tasks, func(th *thread) (driver.Stream, error) { return th.prober.leftovers(blocks), nil })
		}
	}
	return tasks, nil
}

func (j *Join) deferredRound() (tasks []driver.Task[*thread], err error) {
	if j.reusable() {
		return nil, nil
	}
	for part := range j.table.parts {
		if !j.table.parts[part].resident {
			tasks = append(tasks, pending{build: j.build.Store, probe: j.deferred, partitioning: j.build.Partitioning, part: part}.run)
		}
	}
	j.table.memory.Close()
	j.taskBudget = j.build.Store.Space().Pool.Lendable() / 4 * 3 / int64(j.threads)
	return tasks, nil
}
