package expr

import (
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// filter compiles the search for the rows in which e is want.
func (c *compiler) filter(e *Expr, want bool) filter {
	c.bundle.Charge(bytesPerStep)
	defer c.release(c.mark())
	if e.Is(And) {
		e = mergeRanges(e)
	}
	if f := c.filterPerCode(e, want); f != nil {
		return f
	}
	switch {
	case e.Is(Not):
		return c.filter(e.Args[0], !want)
	case e.Is(And) && want, e.Is(Or) && !want:
		return c.filterAll(cheapFirst(e.Args), want)
	case e.Is(And), e.Is(Or):
		return c.filterAny(cheapFirst(e.Args), want)
	}
	operands, t := []*Expr{e}, test(isTrue)
	if f := overloadOf(e); f.test != nil && c.scope.shared[e] == nil {
		operands, t = f.test(c, e)
	}
	inv := c.invocation(operands, 0)
	return func(out []int32) ([]int32, error) {
		if err := inv.load(); err != nil {
			return nil, err
		}
		rows, err := t(inv, out, want)
		if inv.valid != nil {
			rows = kernel.KeepSet(rows, inv.valid)
		}
		return rows, err
	}
}

func isTrue(c *invocation, out []int32, want bool) ([]int32, error) {
	return kernel.SelectRange(out, frame.Values[uint8](c.args[0]), 0, 0, !want), nil
}

func isCheap(e *Expr) bool { return !e.uses(costly|builds|volatile) && !CanFail(e) }

// cheapFirst moves the terms that are quick and safe to the front. One that can fail still follows all that it followed.
func cheapFirst(terms []*Expr) []*Expr {
	var cheap, rest []*Expr
	for _, term := range terms {
		if isCheap(term) {
			cheap = append(cheap, term)
		} else {
			rest = append(rest, term)
		}
	}
	return append(cheap, rest...)
}

// filterAll finds the rows in which every term is want. Each term sees only the rows that are left.
func (c *compiler) filterAll(terms []*Expr, want bool) filter {
	first, buffer := c.filter(terms[0], want), c.rowBuffer()
	var rest []part
	for _, term := range terms[1:] {
		rest = append(rest, c.filterPart(term, want, false))
	}
	return func(out []int32) ([]int32, error) {
		left, err := first(out)
		for i := 0; i < len(rest) && len(left) > 0 && err == nil; i++ {
			var passed []int32
			if passed, err = rest[i].on(left).filter(buffer); len(passed) < len(left) {
				kernel.Gather(left, left, passed)
				left = left[:len(passed)]
			}
		}
		return left, err
	}
}

// filterAny finds the rows in which some term is want. A cheap term runs on all rows, which costs less than picking out the undecided.
func (c *compiler) filterAny(terms []*Expr, want bool) filter {
	s, buffer, markBytes := c.scope, c.rowBuffer(), kernel.Bytes(c.rowBuffer())
	parts := make([]part, len(terms))
	for i, term := range terms {
		parts[i] = c.filterPart(term, want, i == 0 || isCheap(term))
	}
	return func(out []int32) ([]int32, error) {
		marks := markBytes[:s.n]
		clear(marks)
		for i := range parts {
			p, undecided := &parts[i], s.all()
			if p.scope != nil {
				if undecided = kernel.SelectRange(out, marks, 0, 0, true); len(undecided) == 0 {
					break
				}
			}
			passed, err := p.on(undecided).filter(buffer)
			if err != nil {
				return nil, err
			}
			if p.scope != nil {
				kernel.Gather(passed, undecided, passed)
			}
			kernel.PlaceOne(marks, 1, passed)
		}
		return kernel.SelectRange(out, marks, 0, 0, false), nil
	}
}

// mergeRanges makes one test of the terms of an AND that bound the same integer-like expression by constants.
func mergeRanges(and *Expr) *Expr {
	var terms []*Expr
	firstBound := map[*Expr]int{}
	for _, term := range and.Args {
		low, high, ok := boundsOf(term)
		if !ok {
			terms = append(terms, term)
			continue
		}
		operand := term.Args[0]
		i, ok := firstBound[operand]
		if !ok {
			firstBound[operand], terms = len(terms), append(terms, term)
			continue
		}
		otherLow, otherHigh, _ := boundsOf(terms[i])
		low, high = slices.MaxFunc([]types.Int128{low, otherLow}, types.Int128.Cmp), slices.MinFunc([]types.Int128{high, otherHigh}, types.Int128.Cmp)
		terms[i] = call(between, types.Bool, operand, Const(types.WideValue(low), operand.Type), Const(types.WideValue(high), operand.Type))
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return call(And, types.Bool, terms...)
}
