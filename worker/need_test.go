package worker_test

import (
	"errors"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

const threads = 3

func newWorker(t testing.TB) *worker.Worker {
	w, err := worker.New(worker.Config{MemoryLimit: 256 << 20, Threads: threads, SpillDir: t.TempDir(), FS: storage.Local{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
	return w
}

// smallJoin returns the orders that store a small build side, and that probe it.
func smallJoin(w *worker.Worker) (build, probe protocol.Order) {
	numbers := &protocol.Node{Op: &protocol.Series{Start: 1, Stop: 10, Step: 1}, Types: []types.Type{types.Int64}, Rows: 10}
	join := &protocol.Node{
		Op:     &protocol.Join{Kind: protocol.SemiJoin, ProbeKeys: []int{0}, BuildKeys: []int{0}, NullsMatch: []bool{false}},
		Inputs: []*protocol.Node{numbers, numbers}, Types: numbers.Types,
	}
	phases := stage.Cut(join, stage.Shapes(stage.Setting{Slots: 1, PoolBytes: w.Pool().Capacity(), Threads: threads})[0], stage.Facts{}).Phases
	return protocol.Order{Phase: phases[0], Placement: protocol.Alone()}, protocol.Order{Phase: phases[1], Placement: protocol.Alone()}
}

func TestAnOrderIsBudgetedOnlyForWhatItUses(t *testing.T) {
	w := newWorker(t)
	measure := func(order protocol.Order, target int64) (memory.Need, int) {
		need, threads, err := w.Measure(&order, protocol.HomeSlot, target)
		if err != nil {
			t.Fatal(err)
		}
		return need, threads
	}
	build, probe := smallJoin(w)
	plain, _ := measure(build, 1<<30)
	if plain.Bundles == 0 || plain.Broadcast != 0 || plain.Sort != 0 {
		t.Errorf("a stage that only stores rows needs %+v", plain)
	}
	joining, used := measure(probe, 1<<30)
	if joining.Broadcast == 0 || used != threads {
		t.Errorf("a stage that reads a broadcast needs %+v on %d threads", joining, used)
	}
	if less, used := measure(probe, joining.Total()-1); used >= threads || less.Total() >= joining.Total() {
		t.Errorf("with less memory it needs %+v on %d threads", less, used)
	}
	build.Retain = true
	if retained, _ := measure(build, 1<<30); retained.Total()-plain.Total() != threads*memory.PageSize {
		t.Errorf("retaining its output takes it from %+v to %+v", plain, retained)
	}
}

func TestAnAttemptThatIsOverIsRefused(t *testing.T) {
	w, id := newWorker(t), protocol.Attempt{Query: "q", Number: 1}
	control, err := w.Open(id)
	if err != nil {
		t.Fatal(err)
	}
	order, _ := smallJoin(w)
	order.Number, order.Slots = 1, []int{protocol.HomeSlot}
	err = control.Send(protocol.Command{Order: &order, Start: true})
	for status := (protocol.Status{}); err == nil && status.State != protocol.Done; {
		status, err = control.Recv()
	}
	rows := 0
	pull := func(attempt protocol.Attempt) error {
		_, err := w.Serve(t.Context(), protocol.Pull{Attempt: attempt, Stage: 1, Whole: true}, func(parcel remote.Parcel) error {
			rows += parcel.Block.Rows()
			return nil
		})
		return err
	}
	if err := errors.Join(err, pull(id)); err != nil || rows != 10 {
		t.Fatalf("pulled %d rows, %v", rows, err)
	}
	other := pull(protocol.Attempt{Query: "q", Number: 2})
	control.Close()
	if stale := pull(id); !errors.Is(other, remote.ErrLost) || !errors.Is(stale, remote.ErrLost) || rows != 10 || w.Pool().Reserved() != 0 {
		t.Errorf("got %v and %v, with %d rows", other, stale, rows)
	}
}
