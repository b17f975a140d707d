package sorter

import (
	"context"
	"errors"
	"sync"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	roomy = 512 << 20
	// tight is the minimum of two threads, and little more.
	tight = 5 << 19
)

type rows = [][]types.Value

// A rig runs both stages of a sort, as a worker would.
type rig struct {
	op      protocol.Sort
	columns []types.Type
	fs      *faultfs.FS
	dir     string
	pool    *memory.Pool
	stats   driver.Stats
	// runs is how many partitions the first stage made, and merges how many the second added.
	runs, merges int
}

func newRig(dir string, columns []types.Type, top int64, keys ...protocol.SortKey) *rig {
	return &rig{op: protocol.Sort{Keys: keys, Top: top}, columns: columns, fs: faultfs.New(storage.Local{}), dir: dir}
}

// run fails if a page or a file is left, whatever else happens.
func (r *rig) run(ctx context.Context, t interface{ Fatalf(string, ...any) }, capacity int64, inputs []driver.Stream, emit func(*frame.Frame) error) (err error) {
	if r.pool, err = memory.NewPool(capacity); err != nil {
		return err
	}
	r.stats.Spilled.Store(0)
	space := exchange.Space{Pool: r.pool, Disk: spill.NewDir(r.fs, r.dir, 0)}
	store := space.NewStore(Layout(&r.op, r.columns), 0, exchange.Account{Name: "runs", Spilled: &r.stats.Spilled})
	err = r.stage(ctx, len(inputs), nil, func(env driver.Env, thread int) driver.Stream {
		return Sink(env, &r.op, r.columns, len(inputs), inputs[thread], store)
	})
	if r.runs = store.Partitions(); err == nil {
		merge := NewMerge(&r.op, r.columns, store)
		err = r.stage(ctx, len(inputs), emit, func(env driver.Env, _ int) driver.Stream { return merge.Stream(env) })
		merge.Close()
	}
	r.merges = store.Partitions() - r.runs
	store.Close()
	if leak := r.pool.Close(); leak != nil || r.fs.OpenFiles() > 0 {
		t.Fatalf("%d files are open, and closing the pool gave %v", r.fs.OpenFiles(), leak)
	}
	return err
}

func (r *rig) stage(ctx context.Context, threads int, emit func(*frame.Frame) error, open func(driver.Env, int) driver.Stream) error {
	grant, err := r.pool.Admit(ctx, memory.Need{Sort: int64(threads) * (minimumBytes + memory.PageSize)})
	if err != nil {
		return err
	}
	defer grant.Close()
	var streams []driver.Stream
	for thread := range threads {
		streams = append(streams, open(driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows), Grant: grant, Stats: &r.stats}, thread))
	}
	failures := make([]error, threads)
	var group sync.WaitGroup
	for thread, stream := range streams {
		group.Go(func() {
			it := work.Iterate(ctx, stream)
			defer it.Close()
			for f, ok := it.Next(); ok && failures[thread] == nil; f, ok = it.Next() {
				failures[thread] = emit(f)
			}
			failures[thread] = errors.Join(failures[thread], it.Err())
		})
	}
	group.Wait()
	return errors.Join(failures...)
}

// split deals input out to threads.
func (r *rig) split(input rows, threads, frameRows int) (inputs []driver.Stream) {
	for i := range threads {
		inputs = append(inputs, frametest.Stream(r.columns, input[len(input)*i/threads:len(input)*(i+1)/threads], frameRows))
	}
	return inputs
}

func collect(into *rows) func(*frame.Frame) error {
	return func(f *frame.Frame) error {
		more, err := frametest.Rows(f)
		*into = append(*into, more...)
		return err
	}
}

// check sorts input on two threads and holds the result against slices.SortFunc.
func (r *rig) check(t *testing.T, capacity int64, input rows) {
	t.Helper()
	var got rows
	if err := r.run(t.Context(), t, capacity, r.split(input, 2, frame.MaxRows), collect(&got)); err != nil {
		t.Fatal(err)
	}
	if err := r.verify(input, got); err != nil {
		t.Fatal(err)
	}
}
