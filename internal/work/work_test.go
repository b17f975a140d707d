package work_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/work"
)

// script plays its steps, then fails with err or finishes.
type script struct {
	steps  []work.Step[int]
	err    error
	closes int
}

func (s *script) Next(*work.Turn) (work.Step[int], error) {
	if len(s.steps) == 0 {
		return work.Done[int](), s.err
	}
	step := s.steps[0]
	s.steps = s.steps[1:]
	return step, nil
}

func (s *script) Close() { s.closes++ }

// pairSums adds up inputs two at a time.
type pairSums struct{ held []int }

func (p *pairSums) Push(n int) error {
	p.held = append(p.held, n)
	return nil
}

func (p *pairSums) Pull(_ *work.Turn, ended bool) (work.Step[int], error) {
	if len(p.held) == 0 || len(p.held) == 1 && !ended {
		return work.More[int](), nil
	}
	sum := 0
	for _, n := range p.held {
		sum += n
	}
	p.held = nil
	return work.Emit(sum), nil
}

func (*pairSums) Close() {}

func collect(ctx context.Context, p work.Processor[int]) (values []int, err error) {
	it := work.Iterate(ctx, p)
	defer it.Close()
	for n, ok := it.Next(); ok; n, ok = it.Next() {
		values = append(values, n)
	}
	return values, it.Err()
}

var combinators = map[string]struct {
	wrap func(work.Processor[int]) work.Processor[int]
	want []int
}{
	"transform": {func(p work.Processor[int]) work.Processor[int] { return work.Transform(p, &pairSums{}) }, []int{3, 4}},
	"concat":    {func(p work.Processor[int]) work.Processor[int] { return work.Concat(p, work.Of(9)) }, []int{1, 2, 4, 9}},
	"flat-map": {func(p work.Processor[int]) work.Processor[int] {
		return work.FlatMap(p, func(n int) (work.Processor[int], error) { return work.Of(slices.Repeat([]int{n}, n/2)...), nil })
	}, []int{2, 4, 4}},
}

func TestCombinatorsCarryResultsPastYieldsAndWaits(t *testing.T) {
	ready := make(chan struct{})
	close(ready)
	for name, c := range combinators {
		source := &script{steps: []work.Step[int]{work.Emit(1), work.Pause[int](), work.Emit(2), work.Await[int](ready), work.Emit(4)}}
		if got, err := collect(t.Context(), c.wrap(source)); err != nil || !slices.Equal(got, c.want) || source.closes != 1 {
			t.Errorf("%s: got %v, %v, closed %d times", name, got, err, source.closes)
		}
	}
}

func TestCombinatorsCarryErrors(t *testing.T) {
	for name, c := range combinators {
		source := &script{steps: []work.Step[int]{work.Emit(1)}, err: errors.New("broken")}
		if _, err := collect(t.Context(), c.wrap(source)); !errors.Is(err, source.err) || source.closes != 1 {
			t.Errorf("%s: got %v, closed %d times", name, err, source.closes)
		}
	}
}

func TestCancelEndsAWait(t *testing.T) {
	for name, c := range combinators {
		ctx, cancel := context.WithCancel(t.Context())
		closed := false
		stuck := work.Func[int]{OnClose: func() { closed = true }, OnNext: func(*work.Turn) (work.Step[int], error) {
			go cancel()
			return work.Await[int](make(chan struct{})), nil
		}}
		if _, err := collect(ctx, c.wrap(stuck)); !errors.Is(err, context.Canceled) || !closed {
			t.Errorf("%s: got %v, closed %t", name, err, closed)
		}
		cancel()
	}
}

func TestAnEndlessInputWithoutOutputYields(t *testing.T) {
	endless := work.Func[int]{OnNext: func(*work.Turn) (work.Step[int], error) { return work.Emit(0), nil }}
	step, err := combinators["flat-map"].wrap(endless).Next(work.NewTurn(t.Context(), 0))
	if err != nil || step.Outcome != work.Yield {
		t.Errorf("got %+v, %v", step, err)
	}
}

func TestClosingEarlyClosesEverySourceOnce(t *testing.T) {
	first, second := &script{steps: []work.Step[int]{work.Emit(1), work.Emit(2)}}, &script{}
	it := work.Iterate(t.Context(), work.Concat[int](first, second))
	it.Next()
	it.Close()
	it.Close()
	if first.closes != 1 || second.closes != 1 {
		t.Errorf("closed %d and %d times", first.closes, second.closes)
	}
}
