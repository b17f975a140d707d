package dedupjoin

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

var lastWins = []protocol.SortKey{{Column: 1, Descending: true}}

func model(incoming, stored []tuple) (pairs []tuple) {
	last, matches := map[int64]tuple{}, map[int64][]tuple{}
	for _, r := range incoming {
		if held := last[r[0].Int()]; held == nil || r[1].Int() > held[1].Int() {
			last[r[0].Int()] = r
		}
	}
	for _, r := range stored {
		matches[r[0].Int()] = append(matches[r[0].Int()], r)
	}
	for key, r := range last {
		if matches[key] == nil {
			matches[key] = []tuple{{types.Null, types.Null, types.Null}}
		}
		for i, match := range matches[key] {
			pairs = append(pairs, slices.Concat(r, match, tuple{types.BoolValue(i > 0)}))
		}
	}
	return inOrder(pairs)
}

// deal shares rows out, in frames, and calls halfway once the first thread has taken half of its own.
func deal(stored []tuple, threads int, halfway func()) (probes []driver.Stream) {
	for i := range threads {
		own := stored[i*len(stored)/threads : (i+1)*len(stored)/threads]
		probes = append(probes, work.Concat(frametest.Stream(storedTypes, own[:len(own)/2], 500), driver.Do(func() error {
			if i == 0 && halfway != nil {
				halfway()
			}
			return nil
		}), frametest.Stream(storedTypes, own[len(own)/2:], 500)))
	}
	return probes
}

func TestJoinAgreesWithAModel(t *testing.T) {
	const tight = 12 << 20
	for name, c := range map[string]struct {
		pool                       int64
		rows, keys, text, bits     int
		hot, revoked, thin, spills bool
	}{
		"broadcast":          {pool: roomy, rows: 5000, keys: 3000, text: 30},
		"nothing comes in":   {pool: roomy, keys: 10},
		"partitioned":        {pool: roomy, rows: 30_000, keys: 20_000, text: 30, bits: 3},
		"thinned":            {pool: roomy, rows: 30_000, keys: 20_000, text: 200, bits: 1, hot: true, thin: true},
		"revoked":            {pool: roomy, rows: 10_000, keys: 8000, text: 30, bits: 2, revoked: true},
		"spilled":            {pool: tight, rows: 30_000, keys: 25_000, text: 1000, bits: 3, spills: true},
		"broadcast, too big": {pool: tight, rows: 30_000, keys: 25_000, text: 1000, spills: true},
		"hot key, too big":   {pool: tight, rows: 30_000, keys: 25_000, text: 1000, bits: 2, hot: true, spills: true},
		"long rows":          {pool: tight, rows: 150, keys: 100, text: 200_000, bits: 1, spills: true},
	} {
		t.Run(name, func(t *testing.T) {
			random, text := rand.New(rand.NewPCG(1, uint64(len(name)))), strings.Repeat("x", c.text+1)
			ranks := random.Perm(c.rows)
			incoming := rowsOf(c.rows, func(i int) tuple {
				key := random.IntN(c.keys)
				if c.hot && random.IntN(10) > 0 {
					key %= 3
				}
				return incomingRow(key, ranks[i], text[:random.IntN(len(text))])
			})
			stored := rowsOf(c.keys, func(i int) tuple { return storedRow(random.IntN(2*c.keys), i) })
			r, op, threads := newRig(t, c.pool), &protocol.DedupJoin{BuildKeys: []int{0}, Order: lastWins}, 3
			source := frametest.Stream(storedTypes, incoming, frame.MaxRows)
			if c.thin {
				source = Thin(r.env(), &protocol.Thin{Join: op}, storedTypes, source)
			}
			j := r.joinStream(op, source, c.bits, threads)
			if kept := j.incoming.Total().Rows; c.thin && kept > int64(c.rows)/4 {
				t.Errorf("thinning left %d rows of %d", kept, c.rows)
			}
			got, err := r.run(j, deal(stored, threads, func() { j.revoked.CompareAndSwap(false, c.revoked) })...)
			r.check(err)
			if want := model(incoming, stored); !slices.EqualFunc(inOrder(got), want, slices.Equal) {
				t.Errorf("got %d pairs, which are not the model's %d", len(got), len(want))
			}
			if spilled := r.space.Disk.Written() > 0; spilled != c.spills || c.revoked && !j.evicting {
				t.Errorf("spilled: %v, evicted: %v", spilled, j.evicting)
			}
		})
	}
}

func TestRefusalsNameTheKey(t *testing.T) {
	distinct := rowsOf(3000, func(i int) tuple { return incomingRow(i, 0, "") })
	for want, c := range map[string]struct {
		op       protocol.DedupJoin
		incoming []tuple
	}{
		`duplicate key (k)=(77) in table "t": the statement`: {protocol.DedupJoin{Repeats: protocol.RefuseDuplicate}, append(distinct[:100:100], distinct[77])},
		`the row with the key (k)=(5) of table "t" a second`: {protocol.DedupJoin{Repeats: protocol.RefuseSecondChange}, append(distinct[:100:100], distinct[5])},
		`duplicate key (k)=(2999) in table "t": it already`:  {protocol.DedupJoin{Gives: protocol.NoConflict}, distinct},
	} {
		r := newRig(t, roomy)
		_, err := r.run(r.join(&c.op, c.incoming, 1, 2), deal([]tuple{storedRow(2999, 0), storedRow(3000, 1)}, 2, nil)...)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// sequence streams n rows from first on, whose keys are their positions times step.
func sequence(first, n, step int) driver.Stream {
	f := frame.New(frame.NewBundle(nil, frame.MaxRows), storedTypes)
	return work.Func[*frame.Frame]{OnNext: func(*work.Turn) (driver.Step, error) {
		if f.Len = min(n, frame.MaxRows); n == 0 {
			return work.Done[*frame.Frame](), nil
		}
		keys, positions := frame.Write[int](f.Columns[0], f.Len), frame.Write[int](f.Columns[1], f.Len)
		for i := range keys {
			keys[i], positions[i] = (first+i)*step, first+i
		}
		f.Columns[2].SetConstant(types.TextValue("an old value of some length"), f.Len)
		first, n = first+f.Len, n-f.Len
		return work.Emit(f), nil
	}}
}

// BenchmarkCapturingProbe probes 8 million stored rows against a million incoming ones, all of which match. It times
// the probe, the capture of three columns and the merge.
func BenchmarkCapturingProbe(b *testing.B) {
	const stored, incoming = 8 << 20, 1 << 20
	for _, threads := range []int{1, 2} {
		b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) {
			r := newRig(b, roomy)
			j := r.joinStream(&protocol.DedupJoin{}, sequence(0, incoming, stored/incoming), 3, threads)
			var all []*thread
			for range threads {
				all = append(all, j.newThread(r.env()))
			}
			r.drain(j.before.Work(all[0]))
			for b.Loop() {
				m := newMerger(threads, j.overflow)
				var probing sync.WaitGroup
				for i, th := range all {
					probing.Go(func() {
						r.drain(driver.Consume(sequence(i*stored/threads, stored/threads, 1), th.probeShared))
						r.check(th.handOver(m))
					})
				}
				r.check(m.receive(b.Context()))
				probing.Wait()
				var captured int64
				for _, store := range m.captured {
					captured += store.Total().Rows
				}
				if m.close(); captured != incoming {
					b.Fatalf("captured %d rows", captured)
				}
			}
			b.ReportMetric(float64(b.N)*stored/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
