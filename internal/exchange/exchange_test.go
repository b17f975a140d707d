package exchange_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

var layout = row.NewLayout([]types.Type{types.Int64, types.Text}, false)

// A rig has a small pool, and a reservation with room for one thread's blocks.
type rig struct {
	exchange.Space
	t       testing.TB
	grant   *memory.Grant
	buffers *memory.Reservation
}

func newRig(t testing.TB, poolPages int64) rig {
	pool, err := memory.NewPool(poolPages * memory.PageSize)
	check(t, err)
	grant, err := pool.Admit(t.Context(), memory.Need{Bundles: 16 * memory.PageSize})
	check(t, err)
	r := rig{t: t, grant: grant, Space: exchange.Space{Pool: pool, Disk: spill.NewDir(storage.Local{}, t.TempDir(), 0), Traffic: &exchange.Traffic{}}}
	r.buffers = grant.Reserve(memory.Spec{Minimum: 8 * memory.PageSize})
	t.Cleanup(func() {
		grant.Close()
		if check(t, pool.Close()); r.Disk.Used() != 0 {
			t.Errorf("%d bytes are left on disk", r.Disk.Used())
		}
	})
	return r
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (r rig) queue(lanes int, spills bool) *exchange.Queue {
	q := r.NewQueue(r.grant, exchange.QueueSpec{Layout: layout, Lanes: lanes, Depth: 2, Spills: spills})
	r.t.Cleanup(q.Close)
	return q
}

// block returns a full block that carries a number in place of a count of rows.
func (r rig) block(number int) row.Block {
	page, err := r.buffers.Alloc(memory.PageSize)
	check(r.t, err)
	return row.NewBlock(page).Extend(memory.PageSize-row.HeaderSize, number, 0)
}

// take returns the numbers of the blocks that can be had now, and the outcome after them.
func (r rig) take(q *exchange.Queue) (numbers []int, last work.Outcome) {
	for {
		step, err := q.Pop(exchange.AnyLane, r.buffers)
		if check(r.t, err); step.Outcome != work.Result {
			return numbers, step.Outcome
		}
		numbers = append(numbers, step.Value.Block.Rows())
		r.buffers.Free(step.Value.Block)
	}
}

func TestAStoreGivesBackEachPartitionInOrder(t *testing.T) {
	for _, poolPages := range []int64{32, 4096} {
		r, random, partitioning := newRig(t, poolPages), rand.New(rand.NewPCG(1, 1)), row.Partitioning{Bits: 2}
		store := r.NewStore(layout, partitioning.Count(), exchange.Account{})
		bundle := frame.NewBundle(nil, 256)
		f, writer, hashes := frame.New(bundle, layout.Types), exchange.NewWriter(bundle, r.buffers), make([]uint64, 256)
		writer.Start(layout, partitioning, store.Add)
		want := make([][]types.Value, partitioning.Count())
		for range 60 {
			f.Len = 1 + random.IntN(256)
			frame.Write[byte](f.Columns[0], f.Len)
			frame.Write[byte](f.Columns[1], f.Len)
			for i := range f.Len {
				number, text := types.IntValue(random.Int64()), types.TextValue(strings.Repeat("x", random.IntN(1<<random.IntN(15))))
				if random.IntN(9) == 0 {
					text = types.Null
				} else if random.IntN(2000) == 0 {
					text = types.TextValue(strings.Repeat("y", 3*memory.PageSize))
				}
				f.Columns[0].SetValue(i, number)
				f.Columns[1].SetValue(i, text)
				hashes[i] = random.Uint64()
				want[partitioning.Of(hashes[i])] = append(want[partitioning.Of(hashes[i])], number, text)
			}
			check(t, writer.Append(f, hashes))
		}
		check(t, writer.Flush())
		for part := range want {
			var got []types.Value
			frames := work.Iterate(t.Context(), exchange.NewReader(bundle, r.buffers, layout, nil).Frames(store.Drain(part, r.buffers)))
			for f, ok := frames.Next(); ok; f, ok = frames.Next() {
				check(t, f.Load())
				for i := range f.Len {
					got = append(got, f.Columns[0].Value(i), f.Columns[1].Value(i))
				}
			}
			if check(t, frames.Err()); !slices.Equal(got, want[part]) {
				t.Errorf("partition %d differs in a pool of %d pages", part, poolPages)
			}
		}
		if spilled := r.Disk.Written() > 0; spilled != (poolPages == 32) {
			t.Errorf("wrote %d bytes in a pool of %d pages", r.Disk.Written(), poolPages)
		}
		store.Close()
	}
}

func TestAQueueHoldsItsProducerBackUntilItIsRead(t *testing.T) {
	r := newRig(t, 32)
	q := r.queue(1, false)
	check(t, q.Add(0, r.block(1), r.buffers))
	check(t, q.Add(0, r.block(2), r.buffers))
	room := q.Full(0)
	if room == nil || !q.Blocking() {
		t.Fatal("a full lane did not hold its producer")
	}
	r.take(q)
	<-room
	if q.Full(0) != nil {
		t.Error("an empty lane holds its producer")
	}
}

func TestAQueueKeepsTheOrderOfMorsels(t *testing.T) {
	r := newRig(t, 32)
	q := r.queue(2, false)
	q.Advance(1, 1)
	check(t, q.Add(1, r.block(11), r.buffers))
	if got, last := r.take(q); got != nil || last != work.Blocked {
		t.Fatalf("got %v before morsel 0 had ended", got)
	}
	check(t, q.Add(0, r.block(1), r.buffers))
	q.Advance(0, 2)
	check(t, q.Add(0, r.block(21), r.buffers))
	q.Finish(0)
	q.Finish(1)
	if got, last := r.take(q); !slices.Equal(got, []int{1, 11, 21}) || last != work.Finished {
		t.Errorf("got %v, then outcome %d", got, last)
	}
}

func TestASpillingQueueNeverHoldsItsProducerWhileTheConsumerIsStuck(t *testing.T) {
	r, spills := newRig(t, 32), 0
	q := r.NewQueue(r.grant, exchange.QueueSpec{Layout: layout, Lanes: 1, Depth: 2, Spills: true, Account: exchange.Account{OnSpill: func() { spills++ }}})
	defer q.Close()
	var want []int
	for number := range 200 {
		if q.Full(0) != nil {
			t.Fatal("the producer was held")
		}
		check(t, q.Add(0, r.block(number), r.buffers))
		want = append(want, number)
	}
	first, err := q.Pop(exchange.AnyLane, r.buffers)
	if check(t, err); q.Full(0) == nil {
		t.Error("the queue is not bounded again once its consumer reads")
	}
	if rest, _ := r.take(q); first.Value.Block.Rows() != 0 || !slices.Equal(rest, want[1:]) {
		t.Errorf("got %v", rest)
	}
	if written := r.Disk.Written(); spills != 1 || written == 0 || written > 200*memory.PageSize {
		t.Errorf("announced %d spills, and wrote %d bytes", spills, written)
	}
}

func TestAnAbandonedQueueReleasesItsProducer(t *testing.T) {
	r := newRig(t, 32)
	q := r.queue(1, false)
	check(t, q.Add(0, r.block(1), r.buffers))
	check(t, q.Add(0, r.block(2), r.buffers))
	room := q.Full(0)
	q.Abandon()
	<-room
	if check(t, q.Add(0, r.block(3), r.buffers)); q.Full(0) != nil || r.buffers.Used() != 0 {
		t.Error("an abandoned queue still holds its producer, or its block")
	}
}

// BenchmarkSpillingQueue moves the same blocks through a queue that has to spill them all, and through a plain file.
func BenchmarkSpillingQueue(b *testing.B) {
	const blocks = 8192
	run := func(name string, move func(r rig)) {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(blocks * memory.PageSize)
			for r := newRig(b, 256); b.Loop(); {
				move(r)
			}
		})
	}
	run("queue", func(r rig) {
		q := r.queue(1, true)
		for number := range blocks {
			check(r.t, q.Add(0, r.block(number), r.buffers))
		}
		if got, _ := r.take(q); len(got) != blocks {
			r.t.Fatalf("got %d blocks", len(got))
		}
		q.Close()
	})
	run("file", func(r rig) {
		path, block := filepath.Join(r.t.TempDir(), "plain"), r.block(0)
		file, err := os.Create(path)
		check(r.t, err)
		for range blocks {
			_, err = file.Write(block)
			check(r.t, err)
		}
		for i := range int64(blocks) {
			_, err = file.ReadAt(block, i*memory.PageSize)
			check(r.t, err)
		}
		r.buffers.Free(block)
		check(r.t, file.Close())
		check(r.t, os.Remove(path))
	})
}
