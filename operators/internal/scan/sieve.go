package scan

import (
	"cmp"
	"slices"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

const (
	// A filter's cost is taken in a trial, in which it runs first, since a place further on would inflate it.
	// Each has earlyTrials in quick succession; from then on there is a trial every trialGap frames.
	earlyTrials = 3
	trialGap    = 64
	// memoryRows is about how many of its last input rows a filter's pass rate is taken over.
	memoryRows = 1 << 16
	// A key filter that passes more than uselessRate of judgedRows sits out restFrames. It then gets
	// another chance, because data is often clustered.
	uselessRate = 0.8
	judgedRows  = 1 << 13
	restFrames  = 256
)

// A sieve applies a scan's filters to one thread's frames, each to the rows that those before it left.
// It puts first the filters that drop the most rows for their cost.
type sieve struct {
	// filters are in the order in which they run. The first movable ones cannot fail; the others stay last, in the plan's order.
	filters []*filter
	movable int
	// contenders are the movable filters in the order of their trials.
	contenders []*filter

	selector *frame.Selector
	rows     []int32
	pageTime func() time.Duration

	frames, nextTrial, trials int
	// productive says that rows of the last frame passed, so that a trial is unlikely to read a page in vain.
	productive bool
}

type filter struct {
	selectRows func(*frame.Frame) ([]int32, error)
	// optional is set for a key filter, which rests until frame restUntil.
	optional  bool
	restUntil int
	// Of seen rows, passed were kept.
	seen, passed float64
	// cost is in nanoseconds for a row, and zero before the first trial.
	cost float64
}

func newSieve(b *frame.Bundle, scan *Shared, pageTime func() time.Duration) (*sieve, error) {
	s := &sieve{selector: frame.NewSelector(b, scan.types), rows: frame.Scratch[int32](b, b.Rows()), pageTime: pageTime}
	safe, fallible := groupTerms(scan.terms)
	if err := s.addPredicates(b, safe); err != nil {
		return nil, err
	}
	hashes, out := frame.Scratch[uint64](b, b.Rows()), frame.Scratch[int32](b, b.Rows())
	for _, key := range scan.keys {
		s.filters = append(s.filters, &filter{optional: true, selectRows: func(f *frame.Frame) ([]int32, error) {
			if err := f.Columns[key.column].Load(); err != nil {
				return nil, err
			}
			return key.set.Select(f.Columns[key.column], hashes, out), nil
		}})
	}
	s.movable, s.contenders = len(s.filters), slices.Clone(s.filters)
	return s, s.addPredicates(b, fallible)
}

// groupTerms joins the safe terms that use the same columns, so that bounds fuse into ranges.
func groupTerms(terms []*expr.Expr) (safe, fallible []*expr.Expr) {
	var columns [][]int
	for _, term := range terms {
		if expr.CanFail(term) {
			fallible = append(fallible, term)
			continue
		}
		used := expr.Columns(term)
		i := slices.IndexFunc(columns, func(other []int) bool { return slices.Equal(used, other) })
		switch {
		case i < 0:
			safe, columns = append(safe, term), append(columns, used)
		case safe[i].Is(expr.And):
			safe[i].Args = append(safe[i].Args, term) // made below, since no term is an AND
		default:
			safe[i] = &expr.Expr{Kind: expr.KindCall, Type: types.Bool, Func: expr.And, Args: []*expr.Expr{safe[i], term}}
		}
	}
	return safe, fallible
}

func (s *sieve) addPredicates(b *frame.Bundle, conditions []*expr.Expr) error {
	for _, condition := range conditions {
		predicate, err := expr.CompilePredicate(b, condition)
		if err != nil {
			return err
		}
		s.filters = append(s.filters, &filter{selectRows: predicate.Select})
	}
	return nil
}

// apply returns the rows of base that pass, or nil if none does.
func (s *sieve) apply(base *frame.Frame) (_ *frame.Frame, err error) {
	s.frames++
	left, contender := base, s.contender()
	if contender != nil {
		if left, err = s.try(contender, base); err != nil {
			return nil, err
		}
	}
	for i := 0; i < len(s.filters) && left != nil; i++ {
		f := s.filters[i]
		if f == contender || s.frames < f.restUntil {
			continue
		}
		passed, err := f.selectRows(left)
		if err != nil {
			return nil, err
		}
		f.record(left.Len, len(passed), s.frames)
		left = s.narrow(base, left, passed)
	}
	s.productive = left != nil
	return left, nil
}

// narrow keeps the passed rows of left, as one selection of base.
func (s *sieve) narrow(base, left *frame.Frame, passed []int32) *frame.Frame {
	switch {
	case len(passed) == left.Len:
		return left
	case len(passed) == 0:
		return nil
	case left == base:
		copy(s.rows, passed)
	default:
		kernel.Gather(s.rows, s.rows, passed) // passed ascends, so no row is overwritten before it is read
	}
	return s.selector.Select(base.Columns, s.rows[:len(passed)])
}

// contender returns the filter whose trial is due, if there is one.
func (s *sieve) contender() *filter {
	// Even where nothing passes, a dear filter must not stay first for ever.
	overdue := s.frames >= s.nextTrial+trialGap
	if s.movable < 2 || s.frames < s.nextTrial || !s.productive && !overdue {
		return nil
	}
	f := s.contenders[s.trials%s.movable]
	s.trials++
	if s.nextTrial = s.frames + trialGap; s.trials < earlyTrials*s.movable {
		s.nextTrial = s.frames + 2
	}
	if s.frames < f.restUntil || !s.productive && f.seen == 0 {
		return nil
	}
	return f
}

// try runs a filter first and times it. Reading pages does not count: that is paid for whichever row needs them.
func (s *sieve) try(f *filter, base *frame.Frame) (*frame.Frame, error) {
	start, paging := time.Now(), s.pageTime()
	passed, err := f.selectRows(base)
	if err != nil {
		return nil, err
	}
	cost := float64(max(1, time.Since(start)-(s.pageTime()-paging))) / float64(base.Len)
	if f.cost > 0 {
		cost = min(cost, 1.25*f.cost) // noise only ever adds
	}
	f.cost = cost
	if s.trials >= s.movable {
		slices.SortStableFunc(s.filters[:s.movable], func(a, b *filter) int { return cmp.Compare(a.rank(), b.rank()) })
	}
	return s.narrow(base, base, passed), nil
}

func (f *filter) record(seen, passed, frames int) {
	f.seen, f.passed = f.seen+float64(seen), f.passed+float64(passed)
	switch {
	case f.optional && f.seen >= judgedRows && f.passed > uselessRate*f.seen:
		f.restUntil, f.passed, f.seen = frames+restFrames, f.passed/f.seen, 1
	case f.seen > memoryRows:
		f.seen, f.passed = f.seen/2, f.passed/2
	}
}

// rank is the cost of dropping one row. A filter that has had no trial comes last.
func (f *filter) rank() float64 {
	const untried = 1e18
	if f.cost == 0 {
		return untried
	}
	return f.cost * (f.seen + 1) / (f.seen - f.passed + 0.5)
}
