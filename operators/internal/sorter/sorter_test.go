package sorter

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

func (r *rig) compare(a, b []types.Value) int {
	for _, key := range r.op.Keys {
		x, y := a[key.Column], b[key.Column]
		order, reversed := kernel.Bit(x.Null)-kernel.Bit(y.Null), key.NullsFirst
		if !x.Null && !y.Null {
			order, reversed = types.Compare(r.columns[key.Column], x, y), key.Descending
		}
		if order != 0 {
			return order * (1 - 2*kernel.Bit(reversed))
		}
	}
	return 0
}

// verify allows rows that tie in any order. The last column of an input row is its index.
func (r *rig) verify(input, got rows) error {
	want := slices.Clone(input)
	slices.SortFunc(want, r.compare)
	if want = want[:min(int64(len(want)), wantedRows(&r.op))]; len(got) != len(want) {
		return fmt.Errorf("got %d rows, want %d", len(got), len(want))
	}
	seen := make([]bool, len(input))
	for i, row := range got {
		index := row[len(row)-1].Int()
		if r.compare(row, want[i]) != 0 || seen[index] || !slices.Equal(row, input[index]) {
			return fmt.Errorf("row %d is %.200v, want %.200v", i, row, want[i])
		}
		seen[index] = true
	}
	return nil
}

var (
	textAndIndex = []types.Type{types.Text, types.Int64}
	byFirst      = protocol.SortKey{}
)

func textRows(n int, text func(i int) string) (input rows) {
	for i := range n {
		input = append(input, []types.Value{types.TextValue(text(i)), types.IntValue(int64(i))})
	}
	return input
}

func randomText(n, padding int) rows {
	random := rand.New(rand.NewPCG(1, 2))
	return textRows(n, func(int) string { return strconv.Itoa(random.IntN(n)) + strings.Repeat("-", padding) })
}

// drawSort draws a sort and its input, which has many ties.
func drawSort(t *rapid.T, dir string) (*rig, rows) {
	columns := rapid.SliceOfN(rapid.SampledFrom(frametest.Types), 1, 4).Draw(t, "columns")
	var keys []protocol.SortKey
	var choices rows
	for i, column := range columns {
		keys = append(keys, protocol.SortKey{Column: i, Descending: rapid.Bool().Draw(t, "desc"), NullsFirst: rapid.Bool().Draw(t, "first")})
		n := rapid.SampledFrom([]int{1, 3, 10, 100}).Draw(t, "distinct")
		choices = append(choices, rapid.SliceOfN(frametest.Value(column), n, n).Draw(t, "values"))
	}
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	input := make(rows, rapid.SampledFrom([]int{0, 1, 5, 100, 1500, 14_000}).Draw(t, "rows"))
	for i := range input {
		for _, values := range choices {
			input[i] = append(input[i], values[random.IntN(len(values))])
		}
		input[i] = append(input[i], types.IntValue(int64(i)))
	}
	top := rapid.SampledFrom([]int64{0, 0, 0, 1, 7, 300, 2500, math.MaxInt64}).Draw(t, "top")
	return newRig(dir, append(columns, types.Int64), top, rapid.Permutation(keys).Draw(t, "keys")...), input
}

func TestAgreesWithSortFunc(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		r, input := drawSort(t, dir)
		threads := rapid.IntRange(1, 5).Draw(t, "threads")
		capacity := rapid.SampledFrom([]int64{roomy, int64(threads) * tight / 2}).Draw(t, "pool")
		var got rows
		err := r.run(t.Context(), t, capacity, r.split(input, threads, rapid.SampledFrom([]int{33, 2048}).Draw(t, "frame")), collect(&got))
		if err = errors.Join(err, r.verify(input, got)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestNumbersOfEverySpread(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	input := make(rows, 100_000)
	for i := range input {
		input[i] = []types.Value{types.IntValue(int64(random.Uint64()) >> random.IntN(64)), types.IntValue(int64(i))}
	}
	newRig(t.TempDir(), []types.Type{types.Int64, types.Int64}, 0, byFirst).check(t, roomy, input)
}

func TestTheTightRunSpillsAndTheRoomyOneDoesNot(t *testing.T) {
	const n, padding = 100_000, 400
	input, r := randomText(n, padding), newRig(t.TempDir(), textAndIndex, 0, byFirst)
	r.check(t, roomy, input)
	if r.fs.Written() > 0 || r.merges > 0 {
		t.Errorf("with room it wrote %d bytes and made %d intermediate merges", r.fs.Written(), r.merges)
	}
	r.check(t, tight, input)
	if spilled := r.stats.Spilled.Load(); spilled < n*padding*3/2 || r.merges < 2 {
		t.Errorf("without room it spilled %d bytes, in %d runs and %d intermediate merges", spilled, r.runs, r.merges)
	}
}

func TestLongCommonPrefixes(t *testing.T) {
	long := strings.Repeat("ab", 10_000)
	input := textRows(3000, func(i int) string { return long[:len(long)-i*7919%1500*(i%3)] + strconv.Itoa(i%5) })
	for _, descending := range []bool{false, true} {
		newRig(t.TempDir(), textAndIndex, 0, protocol.SortKey{Descending: descending}).check(t, 16<<20, input)
	}
}

func TestRowsLargerThanAPage(t *testing.T) {
	rows := 300
	if testing.Short() {
		rows = 100
	}
	long := strings.Repeat("x", 1<<20)
	input := textRows(rows, func(i int) string { return long[:i%3*i*7919%len(long)] + strconv.Itoa(i) })
	for _, top := range []int64{0, int64(rows) * 5 / 6} {
		r := newRig(t.TempDir(), textAndIndex, top, byFirst)
		if r.check(t, 10<<20, input); r.merges == 0 {
			t.Error("the large rows went through no intermediate merge")
		}
	}
}

func TestRowsOfAQuarterOfThePool(t *testing.T) {
	newRig(t.TempDir(), textAndIndex, 0, byFirst).check(t, 20<<20, randomText(12, 5<<20))
}

func TestARowLargerThanThePoolIsRefused(t *testing.T) {
	r, input := newRig(t.TempDir(), textAndIndex, 0, byFirst), randomText(2, tight)
	if err := r.run(t.Context(), t, tight, r.split(input, 2, 1), nil); !errors.Is(err, memory.ErrShort) {
		t.Errorf("got %v", err)
	}
}

func TestTopNKeepsOneShortRunWhileTheInputImproves(t *testing.T) {
	r := newRig(t.TempDir(), textAndIndex, 10, protocol.SortKey{Column: 1, Descending: true})
	if r.check(t, tight, randomText(100_000, 20)); r.runs != 2 || r.fs.Written() > 0 {
		t.Errorf("two threads made %d runs and wrote %d bytes", r.runs, r.fs.Written())
	}
}

func TestATopNLongerThanAnyRunStillDropsRows(t *testing.T) {
	const n, padding = 100_000, 200
	r := newRig(t.TempDir(), textAndIndex, n/15, byFirst)
	if r.check(t, tight, randomText(n, padding)); r.fs.Written() == 0 || r.fs.Written() > n*padding*3/4 {
		t.Errorf("it wrote %d bytes of %d", r.fs.Written(), n*padding)
	}
}

// countingLoader loads from a vector and counts the rows.
type countingLoader struct {
	source *frame.Vector
	loaded *int
}

func (c countingLoader) Load(dst *frame.Vector, picked []int32) error {
	if picked == nil {
		picked = frame.Range(0, c.source.Len())
	}
	*c.loaded += len(picked)
	return dst.Gather(c.source, picked)
}

// watch calls see with each frame of input before passing it on.
func watch(input driver.Stream, see func(*frame.Frame)) []driver.Stream {
	return []driver.Stream{work.FlatMap(input, func(f *frame.Frame) (driver.Stream, error) {
		see(f)
		return work.Of(f), nil
	})}
}

func TestTopNLoadsOtherColumnsForFewRows(t *testing.T) {
	input, r := randomText(100_000, 0), newRig(t.TempDir(), textAndIndex, 10, byFirst)
	loaded, lazy := 0, frame.NewVector(frame.NewBundle(nil, frame.MaxRows), types.Int64)
	var got rows
	err := r.run(t.Context(), t, roomy, watch(r.split(input, 1, frame.MaxRows)[0], func(f *frame.Frame) {
		lazy.SetLazy(countingLoader{f.Columns[1], &loaded}, f.Len)
		f.Columns[1] = lazy
	}), collect(&got))
	if err = errors.Join(err, r.verify(input, got)); err != nil || loaded > len(input)/10 {
		t.Errorf("error %v after loading %d rows", err, loaded)
	}
}

func TestARevokedSinkEndsItsRun(t *testing.T) {
	const capacity = 32 << 20
	input, r := randomText(20_000, 200), newRig(t.TempDir(), textAndIndex, 0, byFirst)
	frames := 0
	var got rows
	err := r.run(t.Context(), t, capacity, watch(r.split(input, 1, 2000)[0], func(*frame.Frame) {
		if frames++; frames == 8 {
			other := r.pool.Reserve(memory.Spec{Name: "other", Budget: memory.Bundles})
			defer other.Close()
			if other.Grow(capacity-2<<20) == nil {
				t.Error("the sink had borrowed nothing")
			}
		}
	}), collect(&got))
	if err = errors.Join(err, r.verify(input, got)); err != nil || r.runs != 2 {
		t.Errorf("error %v with %d runs", err, r.runs)
	}
}

func TestCancelLeavesNothing(t *testing.T) {
	input, r := randomText(30_000, 200), newRig(t.TempDir(), textAndIndex, 0, byFirst)
	for _, after := range []int{1, 12, 15, 16, 40} { // 15 frames go in, and the rest come out
		ctx, cancel := context.WithCancel(t.Context())
		frames := 0
		count := func(*frame.Frame) {
			if frames++; frames == after {
				cancel()
			}
		}
		err := r.run(ctx, t, tight, watch(r.split(input, 1, 2000)[0], count), func(f *frame.Frame) error { count(f); return nil })
		if cancel(); !errors.Is(err, context.Canceled) || frames != after {
			t.Errorf("a cancel after %d frames gave %v after %d", after, err, frames)
		}
	}
}

func TestAFaultIsReportedOrHarmless(t *testing.T) {
	input, r := randomText(20_000, 1000), newRig(t.TempDir(), textAndIndex, 0, byFirst)
	fault, reported := errors.New("injected"), 0
	for n := 1; ; n += 1 + n/4 {
		r.fs.FailAt(n, fault)
		var got rows
		err := r.run(t.Context(), t, tight, r.split(input, 2, 500), collect(&got))
		if errors.Is(err, fault) {
			reported++
		} else if err = errors.Join(err, r.verify(input, got)); err != nil {
			t.Fatalf("a fault in call %d gave %v", n, err)
		}
		if !r.fs.Failed() {
			break
		}
	}
	if reported == 0 {
		t.Error("no fault was reported")
	}
}
