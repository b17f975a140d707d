package dedupjoin

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	roomy = 1 << 30
	// positionAt is the stored row's position in a pair.
	positionAt = 4
)

type tuple = []types.Value

// Incoming rows have a key, a rank and a text; stored ones a key, a position and a text.
var storedTypes = []types.Type{types.Int64, types.Int64, types.Text}

func incomingRow(key, rank int, text string) tuple {
	return tuple{types.IntValue(int64(key)), types.IntValue(int64(rank)), types.TextValue(text)}
}

func storedRow(key, position int) tuple {
	return incomingRow(key, position, "the old value at "+strconv.Itoa(position))
}

func rowsOf(n int, one func(i int) tuple) []tuple {
	rows := make([]tuple, n)
	for i := range rows {
		rows[i] = one(i)
	}
	return rows
}

func inOrder(pairs []tuple) []tuple {
	slices.SortFunc(pairs, func(a, b tuple) int {
		return cmp.Or(cmp.Compare(a[0].Int(), b[0].Int()), cmp.Compare(a[positionAt].Int(), b[positionAt].Int()))
	})
	return pairs
}

// A rig is a pool and a spill folder, which must be empty when its test ends.
type rig struct {
	t     testing.TB
	space exchange.Space
	grant *memory.Grant
	stats driver.Stats
}

func newRig(t testing.TB, poolBytes int64) *rig {
	r := &rig{t: t}
	pool, err := memory.NewPool(poolBytes)
	r.check(err)
	r.space = exchange.Space{Pool: pool, Disk: spill.NewDir(storage.Local{}, t.TempDir(), 0)}
	r.grant, err = pool.Admit(t.Context(), memory.Need{Bundles: min(poolBytes/2, 32<<20), Sort: min(poolBytes/4, 8<<20)})
	r.check(err)
	t.Cleanup(func() {
		r.grant.Close()
		if r.check(pool.Close()); r.space.Disk.Used() != 0 {
			t.Errorf("%d bytes are left on disk", r.space.Disk.Used())
		}
	})
	return r
}

func (r *rig) check(err error) {
	if err != nil {
		r.t.Helper()
		r.t.Error(err)
	}
}

func (r *rig) env() driver.Env {
	return driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows), Grant: r.grant, Stats: &r.stats}
}

// join stores incoming rows as a stage would, and prepares a join on their first column that may use the whole pool.
func (r *rig) join(op *protocol.DedupJoin, incoming []tuple, bits, threads int) *Join {
	return r.joinStream(op, frametest.Stream(storedTypes, incoming, frame.MaxRows), bits, threads)
}

func (r *rig) joinStream(op *protocol.DedupJoin, incoming driver.Stream, bits, threads int) *Join {
	op.ProbeKeys, op.BuildKeys, op.Position, op.KeyNames, op.Table = []int{0}, []int{0}, 1, []string{"k"}, "t"
	store := r.space.NewStore(row.NewLayout(storedTypes, true), 1<<bits, exchange.Account{Name: "incoming"})
	buffers := r.space.Pool.Reserve(memory.Spec{Name: "test"})
	defer buffers.Close()
	writer, hashes := exchange.NewWriter(r.env().Bundle, buffers), make([]uint64, frame.MaxRows)
	writer.Start(store.Layout, row.Partitioning{Bits: bits}, store.Add)
	r.drain(driver.Consume(incoming, func(f *frame.Frame) error {
		r.check(f.Load())
		row.Hash(f.Columns[:1], hashes[:f.Len])
		return writer.Append(f, hashes)
	}))
	r.check(writer.Flush())
	j := New(r.env(), op, storedTypes, store, protocol.Exchange{Bits: bits}, threads)
	j.SetBudget(r.space.Pool.Lendable() / 4 * 3)
	r.t.Cleanup(func() {
		j.Close()
		store.Close()
	})
	return j
}

func (r *rig) drain(stream driver.Stream) []tuple {
	rows, err := collect(r.t.Context(), stream)
	r.check(err)
	return rows
}

func collect(ctx context.Context, stream driver.Stream) (all []tuple, err error) {
	frames := work.Iterate(ctx, stream)
	defer frames.Close()
	for f, ok := frames.Next(); ok; f, ok = frames.Next() {
		rows, err := frametest.Rows(f)
		if err != nil {
			return nil, err
		}
		all = append(all, rows...)
	}
	return all, frames.Err()
}

// run gives each probe side to a thread, and returns their output, or the first error.
func (r *rig) run(j *Join, probes ...driver.Stream) ([]tuple, error) {
	ctx, cancel := context.WithCancelCause(r.t.Context())
	defer cancel(nil)
	var threads sync.WaitGroup
	outputs := make([][]tuple, len(probes))
	for i, probe := range probes {
		stream, err := j.Stream(r.env(), probe)
		r.check(err)
		threads.Go(func() {
			var err error
			if outputs[i], err = collect(ctx, stream); err != nil {
				cancel(err)
			}
		})
	}
	threads.Wait()
	return slices.Concat(outputs...), context.Cause(ctx)
}
