package coordinator

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// The pools in which hand-made plans run.
const (
	tightPool = 6 << 20
	roomyPool = 1 << 30
)

type tuple = []types.Value

// A rig is an engine that must hold nothing when its test ends.
type rig struct {
	*Coordinator
	t  *testing.T
	fs *faultfs.FS
}

func newRig(t *testing.T, pool int64, threads int) rig {
	t.Helper()
	fs := faultfs.New(storage.Local{})
	w, err := worker.New(worker.Config{MemoryLimit: memory.LimitFor(pool), Threads: threads, SpillDir: t.TempDir(), FS: fs})
	if err != nil {
		t.Fatal(err)
	}
	r := rig{Coordinator: NewCluster(w, Cluster{Works: true}), t: t, fs: fs}
	t.Cleanup(func() {
		r.checkIdle()
		if err := w.Close(); err != nil {
			t.Error(err)
		}
	})
	return r
}

func (r rig) checkIdle() {
	r.t.Helper()
	if bytes, files := r.pool.Reserved(), r.fs.OpenFiles(); bytes != 0 || files != 0 {
		r.t.Errorf("%d bytes and %d files are left", bytes, files)
	}
}

// drain returns a running plan's rows as sorted text, and the bytes that it spilled.
func drain(e *execution) (rows []string, spilled int64, err error) {
	defer e.Close()
	for {
		f, err := e.Next()
		if err == nil && f != nil {
			err = f.Load()
		}
		if err != nil {
			return nil, 0, err
		}
		if f == nil {
			break
		}
		for i := range f.Len {
			values := make(tuple, len(f.Columns))
			for c, v := range f.Columns {
				values[c] = v.Value(i)
			}
			rows = append(rows, show(values))
		}
	}
	for _, stats := range e.attempt.stats() {
		spilled += stats.SpilledBytes
	}
	slices.Sort(rows)
	return rows, spilled, nil
}

func (r rig) try(ctx context.Context, plan *protocol.Node) ([]string, int64, error) {
	e, err := r.start(ctx, plan, r.defaultSettings())
	if err != nil {
		return nil, 0, err
	}
	return drain(e)
}

// expect runs a plan, compares its rows in any order, and returns the bytes that it spilled.
func (r rig) expect(plan *protocol.Node, want []tuple) int64 {
	r.t.Helper()
	got, spilled, err := r.try(r.t.Context(), plan)
	if err != nil {
		r.t.Fatal(err)
	}
	sameRows(r.t, got, want)
	r.checkIdle()
	return spilled
}

func sameRows(t *testing.T, got []string, want []tuple) {
	t.Helper()
	wanted := make([]string, len(want))
	for i, values := range want {
		wanted[i] = show(values)
	}
	slices.Sort(wanted)
	for i := range min(len(got), len(wanted)) {
		if got[i] != wanted[i] {
			t.Fatalf("row %d of %d is %.200s, want %.200s of %d", i, len(got), got[i], wanted[i], len(wanted))
		}
	}
	if len(got) != len(wanted) {
		t.Fatalf("got %d rows, want %d", len(got), len(wanted))
	}
}

// tightAndRoomy checks that a plan spills in a small pool, does not in a large one, and is right in both.
func tightAndRoomy(t *testing.T, plan *protocol.Node, want []tuple) {
	t.Helper()
	if spilled := newRig(t, tightPool, 2).expect(plan, want); spilled == 0 {
		t.Error("the tight run did not spill")
	}
	if spilled := newRig(t, roomyPool, 3).expect(plan, want); spilled != 0 {
		t.Errorf("the roomy run spilled %d bytes", spilled)
	}
}

func show(values tuple) string {
	var text []byte
	for _, v := range values {
		if v.Null {
			text = append(text, "NULL|"...)
		} else {
			text = fmt.Appendf(text, "%d,%d%s|", v.Bits.Hi, v.Int(), v.Text)
		}
	}
	return string(text)
}

func valuesNode(rows []tuple, columns ...types.Type) *protocol.Node {
	return &protocol.Node{Op: &protocol.Values{Rows: rows}, Types: columns, Rows: float64(len(rows))}
}

// A keyMaker draws a key. keyedRows makes rows of a key, a number and a text of about the given length.
type keyMaker func(*rand.Rand) types.Value

func keyedRows(seed uint64, n, length int, key keyMaker) []tuple {
	random := rand.New(rand.NewPCG(seed, 1))
	rows := make([]tuple, n)
	for i := range rows {
		text := fmt.Sprint(random.IntN(1e6)) + strings.Repeat("x", random.IntN(2*length+1))
		rows[i] = tuple{key(random), types.IntValue(random.Int64N(1000) - 500), types.TextValue(text)}
		for c := range rows[i] {
			if random.IntN(50) == 0 {
				rows[i][c] = types.Null
			}
		}
	}
	return rows
}

func integerKeys(distinct, spacing int64) keyMaker {
	return func(r *rand.Rand) types.Value { return types.IntValue((r.Int64N(distinct) - distinct/2) * spacing) }
}

func textKeys(distinct int) keyMaker {
	return func(r *rand.Rand) types.Value {
		n := r.IntN(distinct)
		return types.TextValue(strings.Repeat("k", n%20) + fmt.Sprint(n))
	}
}

// squeezeOnceLent waits until the pool has less than bytes to lend, then has that much admitted and gives it back.
func (r rig) squeezeOnceLent(bytes int64) {
	r.t.Helper()
	for deadline := time.Now().Add(20 * time.Second); r.pool.Lendable()+r.pool.Capacity()/16 >= bytes; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("the query left %d bytes to lend", r.pool.Lendable())
		}
	}
	grant, err := r.pool.Admit(r.t.Context(), memory.Need{Sort: bytes})
	if err != nil {
		r.t.Fatal(err)
	}
	grant.Close()
}
