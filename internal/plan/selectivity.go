package plan

import "github.com/weirdb/weir/internal/expr"

// Guesses at the share of rows that pass a condition, where statistics say nothing.
const (
	shareEqual   = 0.01
	shareLike    = 0.05
	shareRange   = 1.0 / 3
	shareUnknown = 0.5
	// shareHaving is low because a bound on an aggregate mostly looks for outliers.
	shareHaving = 0.05
	leastShare  = 1e-12
)

// narrow returns the share of rows that pass the conditions, and narrows the statistics of the columns
// that they compare with constants. So the two ends of a range are not taken as independent.
func (t *Tree) narrow(conditions []*expr.Expr, rows float64) float64 {
	share := 1.0
	for _, e := range conditions {
		passing := t.selectivity(e, rows)
		share *= passing
		if !comparesWithConstants(e) {
			continue
		}
		s := &t.columns[e.Args[0].Column].stats
		s.distinct, s.nullShare = max(1, s.distinct*passing), 0
		at, ok := position(e.Args[1].Type, e.Args[1].Value)
		switch {
		case e.Is(expr.Equal) || e.Is(expr.In):
			s.distinct, s.guessed = min(s.distinct, float64(len(e.Args)-1)), false
		case ok && s.ranged && (e.Is(expr.Less) || e.Is(expr.LessEq)):
			s.high = max(s.low, min(s.high, at))
		case ok && s.ranged && (e.Is(expr.Greater) || e.Is(expr.GreaterEq)):
			s.low = min(s.high, max(s.low, at))
		}
	}
	return share
}

// selectivity returns the share of that many rows for which e is true.
func (t *Tree) selectivity(e *expr.Expr, rows float64) float64 {
	share := shareUnknown
	switch e.Func {
	case expr.And:
		share = 1
		for _, term := range e.Args {
			share *= t.selectivity(term, rows)
		}
	case expr.Or:
		share = 0
		for _, branch := range e.Args {
			share += (1 - share) * t.selectivity(branch, rows)
		}
	case expr.Not:
		share = max(shareEqual, 1-t.selectivity(e.Args[0], rows))
	case expr.IsNull:
		share = max(shareEqual, t.statsOf(e.Args[0], rows).nullShare)
	case expr.IsNotNull:
		share = 1 - t.statsOf(e.Args[0], rows).nullShare
	case expr.Like, expr.ILike:
		share = shareLike
	case expr.Equal, expr.NotDistinct:
		share = t.equalShare(e.Args[0], e.Args[1], rows)
	case expr.NotEqual:
		share = max(shareUnknown, 1-t.equalShare(e.Args[0], e.Args[1], rows))
	case expr.In:
		share = float64(len(e.Args)-1) * t.equalShare(e.Args[0], e.Args[1], rows)
	case expr.Less, expr.LessEq, expr.Greater, expr.GreaterEq:
		share = t.rangeShare(e, rows)
	}
	return min(1, max(leastShare, share))
}

func (t *Tree) equalShare(a, b *expr.Expr, rows float64) float64 {
	x, y := t.statsOf(a, rows), t.statsOf(b, rows)
	if !isConst(a) && !isConst(b) {
		return 1 / max(x.distinctBeside(y), y.distinctBeside(x))
	}
	if isConst(a) {
		x = y
	}
	if x.guessed && !x.ranged {
		return max(shareEqual, 1/x.distinct)
	}
	return 1 / x.distinct
}

func (t *Tree) rangeShare(e *expr.Expr, rows float64) float64 {
	s, bound := t.statsOf(e.Args[0], rows), e.Args[1]
	at, ok := position(bound.Type, bound.Value)
	switch {
	case s.aggregated && isConst(bound):
		return shareHaving
	case !isConst(bound):
		return shareUnknown
	case !ok || !s.ranged:
		return shareRange
	}
	// The bound itself takes the room of one value.
	step := 1 / s.distinct
	below := (1 - step) * (at - s.low) / max(s.high-s.low, leastShare)
	if e.Is(expr.LessEq) || e.Is(expr.Greater) {
		below += step
	}
	if e.Is(expr.Greater) || e.Is(expr.GreaterEq) {
		below = 1 - below
	}
	if !(below > 0) { // NaN too, from a range as wide as the floats
		return 0
	}
	return below
}
