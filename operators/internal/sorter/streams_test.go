package sorter

import (
	"context"
	"errors"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A haltingSource is Blocked before each of its blocks, and ends with failure if that is set.
type haltingSource struct {
	layout  *row.Layout
	owner   *memory.Reservation
	rows    rows
	failure error
	halted  bool
	closes  int
}

func (s *haltingSource) Next(*work.Turn) (work.Step[row.Block], error) {
	if s.halted = !s.halted; s.halted {
		ready := make(chan struct{})
		close(ready)
		return work.Await[row.Block](ready), nil
	}
	if len(s.rows) == 0 {
		return work.Done[row.Block](), s.failure
	}
	f := frametest.Frame(s.layout.Types, s.rows[:min(len(s.rows), 300)])
	sizes := make([]int, f.Len)
	s.layout.Sizes(f.Columns, sizes)
	page, err := s.owner.Alloc(row.HeaderSize + sizes[0])
	if err != nil {
		return work.Done[row.Block](), err
	}
	block := row.NewBlock(page)
	for i := 0; i < f.Len && len(block)+sizes[i] <= len(page); i++ {
		block = block.Extend(sizes[i], 1, s.layout.Encode(f.Columns, i, []row.Ref{block.End()}))
	}
	s.rows = s.rows[block.Rows():]
	return work.Emit(block), nil
}

func (s *haltingSource) Close() { s.closes++ }

// mergeStreams deals input out to sources, and merges them in a pool of the measured minimum and spare bytes.
func (r *rig) mergeStreams(t rapid.TB, input rows, count int, spare int64, failure error) (got rows, err error) {
	layout, sources := Layout(&r.op, r.columns), make([]haltingSource, count)
	open := func(grant *memory.Grant) driver.Stream {
		env := driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows), Grant: grant, Stats: &r.stats}
		return MergeStreams(env, &r.op, layout, func(owner *memory.Reservation) (all []exchange.Blocks) {
			for i := range sources {
				share := slices.SortedFunc(slices.Values(input[len(input)*i/count:len(input)*(i+1)/count]), r.compare)
				sources[i] = haltingSource{layout: layout, owner: owner, rows: share, failure: failure}
				all = append(all, &sources[i])
			}
			return all
		}, count)
	}
	tally := memory.Tally()
	open(tally).Close()
	pool, err := memory.NewPool(memory.RoundUp(tally.Tallied().Total()) + spare)
	if err != nil {
		return nil, err
	}
	grant, err := pool.Admit(context.Background(), tally.Tallied())
	if err != nil {
		return nil, err
	}
	it := work.Iterate(context.Background(), open(grant))
	for f, ok := it.Next(); ok && err == nil; f, ok = it.Next() {
		err = collect(&got)(f)
	}
	it.Close()
	grant.Close()
	if slices.ContainsFunc(sources, func(s haltingSource) bool { return s.closes != 1 }) {
		t.Errorf("a source was not closed exactly once")
	}
	return got, errors.Join(err, it.Err(), pool.Close())
}

func TestMergedStreamsAgreeWithSortFunc(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, input := drawSort(t, "")
		got, err := r.mergeStreams(t, input, rapid.IntRange(1, 9).Draw(t, "sources"), 0, nil)
		if err = errors.Join(err, r.verify(input, got)); err != nil {
			t.Fatal(err)
		}
	})
}

func TestMergedStreamsBorrowForLargeRows(t *testing.T) {
	input, r := randomText(40, 200_000), newRig("", textAndIndex, 0, byFirst)
	got, err := r.mergeStreams(t, input, 3, 1<<20, nil)
	if err = errors.Join(err, r.verify(input, got)); err != nil {
		t.Error(err)
	}
	if _, err := r.mergeStreams(t, input, 3, 0, nil); !errors.Is(err, memory.ErrShort) {
		t.Errorf("with nothing to borrow it gave %v", err)
	}
}

func TestAFailingSourceFailsTheMerge(t *testing.T) {
	fault := errors.New("injected")
	if _, err := newRig("", textAndIndex, 0, byFirst).mergeStreams(t, randomText(5000, 10), 3, 0, fault); !errors.Is(err, fault) {
		t.Errorf("got %v", err)
	}
}
