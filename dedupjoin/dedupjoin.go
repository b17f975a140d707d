// Package dedupjoin is the join behind keyed writes. The incoming rows are its build side, and the
// stored table, read once, its probe side.
//
// An earlier stage has stored the incoming rows in hash partitions. The threads load those that fit,
// leaving one row, a bucket, for each key, and probe them together. Each thread marks the buckets that it
// matches in a bitmap of its own, and captures the stored rows in a store of its own. At the end it sends
// both to the merger, which folds them first-wins. The threads then share out the output.
//
// Stored rows of the other partitions are deferred, and so are all of them once the pool has asked for
// its memory back. The threads then take a deferred partition each, split it until it fits, and
// load, probe, capture and merge it in the same way.
package dedupjoin

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const name = "dedup join"

// Join is the part that the threads share.
type Join struct {
	*rules
	incoming     *exchange.Store
	partitioning row.Partitioning
	// probe is the layout of captured and deferred rows: the probe side's columns, then a bucket.
	probe   *row.Layout
	threads int
	// budget is for the shared index, and taskBudget for that of one deferred partition.
	budget, taskBudget int64

	index         *index
	memory        *memory.Reservation
	merger        *merger
	overflow      *driver.Overflow
	deferred      *exchange.Store
	before, after *driver.Agenda[*thread]
	nothingToFind bool

	revoked atomic.Bool
	mu      sync.Mutex
	// users counts the threads that may still probe the index; evicting is set once one has given it up.
	users    int
	evicting bool
}

// New prepares a join of the rows in incoming, which has a linked layout and was written for from.
// It uses env's grant and statistics only.
func New(env driver.Env, op *protocol.DedupJoin, probe []types.Type, incoming *exchange.Store, from protocol.Exchange, threads int) *Join {
	j := &Join{
		rules: newRules(op, incoming.Layout), incoming: incoming, partitioning: row.Partitioning{Bits: from.Bits},
		probe: row.NewLayout(append(slices.Clone(probe), types.Int64), false), threads: threads, users: threads,
		overflow: driver.NewOverflow(incoming.Space(), name, env.Stats), budget: from.BroadcastBytes,
	}
	spec := memory.Spec{Name: name, Budget: memory.Sort, Revoke: func() { j.revoked.Store(true) }}
	if from.BroadcastBytes > 0 {
		spec.Budget, spec.Minimum = memory.Broadcast, from.BroadcastBytes
	}
	j.memory = env.Reserve(spec)
	j.index = newIndex(j.rules, j.partitioning, j.memory)
	j.merger = newMerger(threads, j.overflow)
	j.deferred = j.overflow.NewStore(j.probe, j.partitioning)
	j.before = driver.NewAgenda(0, j.loadRound, j.sealRound)
	j.after = driver.NewAgenda(threads, j.mergeRound, j.outputRound, j.deferredRound)
	return j
}

// Demand returns the memory with which all incoming rows would be held.
func (j *Join) Demand() (total int64) {
	for part := range j.partitioning.Count() {
		total += tableBytes(j.incoming.Size(part))
	}
	return total
}

// SetBudget says how much memory the index may take. It is called before any thread starts.
func (j *Join) SetBudget(bytes int64) { j.budget = max(j.budget, bytes) }

// Close frees everything, once the threads have stopped.
func (j *Join) Close() {
	j.merger.close()
	j.memory.Close()
	j.overflow.Close()
}

func (j *Join) loadRound() (tasks []driver.Task[*thread], err error) {
	j.nothingToFind = j.incoming.Total().Rows == 0
	left := j.budget
	// Partitions that are still in memory go first, since they cost no reading.
	for _, part := range j.incoming.ByResidence() {
		need := tableBytes(j.incoming.Size(part))
		if need > left {
			continue
		}
		left -= need
		tasks = append(tasks, func(th *thread) (driver.Stream, error) {
			return th.load(j.index.tables[part], j.incoming, part, unbounded, false), nil
		})
	}
	slices.Reverse(tasks)
	return tasks, nil
}

func (j *Join) sealRound() ([]driver.Task[*thread], error) {
	j.index.seal()
	return nil, nil
}

// leave ends a thread's use of the index. The last to leave an evicted index puts its rows back in the store.
func (j *Join) leave(th *thread, evict bool) error {
	j.mu.Lock()
	j.users--
	j.evicting = j.evicting || evict
	last := j.users == 0 && j.evicting
	j.mu.Unlock()
	for part := 0; last && part < len(j.index.tables); part++ {
		if err := th.unload(j.index.tables[part], j.incoming, part); err != nil {
			return err
		}
	}
	return nil
}

func (j *Join) mergeRound() ([]driver.Task[*thread], error) {
	return []driver.Task[*thread]{func(th *thread) (driver.Stream, error) { return th.merge(j.merger, j.index), nil }}, nil
}

func (j *Join) outputRound() (tasks []driver.Task[*thread], err error) {
	if !j.evicting {
		return outputTasks(j.merger, j.index), nil
	}
	// What was captured before the eviction must meet its incoming rows again.
	for _, captured := range j.merger.captured {
		tasks = append(tasks, func(th *thread) (driver.Stream, error) {
			return th.repartition(captured, 0, j.op.ProbeKeys, j.deferred, j.partitioning), nil
		})
	}
	return tasks, nil
}

func (j *Join) deferredRound() (tasks []driver.Task[*thread], err error) {
	for _, part := range slices.Backward(j.incoming.ByResidence()) {
		if !j.index.tables[part].resident {
			tasks = append(tasks, pending{incoming: j.incoming, stored: j.deferred, partitioning: j.partitioning, part: part}.run)
		}
	}
	j.merger.close()
	j.memory.Close()
	j.taskBudget = max(ownPages*memory.PageSize, j.incoming.Space().Pool.Lendable()/2/int64(j.threads))
	return tasks, nil
}
