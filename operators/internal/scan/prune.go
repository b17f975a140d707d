package scan

import (
	"math"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/types"
)

// statistics gives the bounds of each column in one row group.
type statistics func(column int) parquet.Bounds

func (s *Shared) matchesNothing() bool {
	return slices.ContainsFunc(s.keys, func(key keyFilter) bool { return key.set.Empty() })
}

// mayMatch reports false only if no row of the group can pass the filters.
func (s *Shared) mayMatch(stats statistics) bool {
	for _, term := range s.terms {
		if !stats.mayBe(term, true) {
			return false
		}
	}
	for _, key := range s.keys {
		b, t := stats(key.column), s.types[key.column]
		low, high, ok := key.set.Bounds()
		if !b.Values || ok && (orders(t, b, low)&(equal|above) == 0 || orders(t, b, high)&(equal|below) == 0) {
			return false
		}
	}
	return true
}

// An ordering is a set of the ways in which a value can compare with a constant.
type ordering uint8

const (
	below ordering = 1 << iota
	equal
	above
	anyOrder = below | equal | above
)

var comparisons = map[string]ordering{
	expr.Less: below, expr.LessEq: below | equal, expr.Equal: equal,
	expr.NotEqual: below | above, expr.GreaterEq: equal | above, expr.Greater: above,
}

// orders returns how values within b may compare with a constant.
func orders(t types.Type, b parquet.Bounds, constant types.Value) (o ordering) {
	switch {
	case !b.Values || constant.Null:
		return 0
	case b.Min.Null || t.IsFloat() && math.IsNaN(constant.Float()):
		return anyOrder
	}
	low, high := types.Compare(t, b.Min, constant), types.Compare(t, b.Max, constant)
	if low < 0 {
		o |= below
	}
	if low <= 0 && high >= 0 {
		o |= equal
	}
	if high > 0 || t.IsFloat() { // statistics leave out NaN, which is above all else
		o |= above
	}
	return o
}

// mayBe reports false only if the condition is want in no row. A NULL is neither true nor false.
func (s statistics) mayBe(e *expr.Expr, want bool) bool {
	switch {
	case e.Kind == expr.KindConst:
		return !e.Value.Null && e.Value.Bool() == want
	case e.Kind == expr.KindColumn:
		return orders(e.Type, s(e.Column), types.BoolValue(want))&equal != 0
	case e.Is(expr.Not):
		return s.mayBe(e.Args[0], !want)
	case e.Is(expr.And) && want, e.Is(expr.Or) && !want:
		return !slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return !s.mayBe(arg, want) })
	case e.Is(expr.And), e.Is(expr.Or):
		return slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return s.mayBe(arg, want) })
	case len(e.Args) == 0 || slices.ContainsFunc(e.Args[1:], func(arg *expr.Expr) bool { return arg.Kind != expr.KindConst }):
		return true
	}
	b, ok := s.boundsOf(e.Args[0])
	return !ok || testMayBe(e, b, want)
}

// testMayBe is mayBe for a call whose first argument lies within b, and whose others are constants.
func testMayBe(e *expr.Expr, b parquet.Bounds, want bool) bool {
	t, constants := e.Args[0].Type, e.Args[1:]
	if passing, ok := comparisons[e.Func]; ok {
		if !want {
			passing ^= anyOrder
		}
		return orders(t, b, constants[0].Value)&passing != 0
	}
	switch {
	case e.Is(expr.IsNull) && want, e.Is(expr.IsNotNull) && !want:
		return b.Nulls
	case e.Is(expr.IsNull), e.Is(expr.IsNotNull):
		return b.Values
	case e.Is(expr.In) && want:
		return slices.ContainsFunc(constants, func(item *expr.Expr) bool { return orders(t, b, item.Value)&equal != 0 })
	case e.Is(expr.Like) && want && len(constants) == 1 && !b.Min.Null:
		prefix := constants[0].Value.Text
		if end := strings.IndexAny(prefix, `%_\`); end >= 0 {
			prefix = prefix[:end]
		}
		return b.Max.Text >= prefix && b.Min.Text[:min(len(b.Min.Text), len(prefix))] <= prefix
	default:
		return b.Values || !expr.Strict(e)
	}
}

// boundsOf returns the bounds of a column, or of a cast of one that keeps its order.
func (s statistics) boundsOf(e *expr.Expr) (b parquet.Bounds, ok bool) {
	if e.Kind == expr.KindColumn {
		return s(e.Column), true
	}
	if !e.Is(expr.CastFunc) || !keepsOrder(e.Args[0].Type, e.Type) {
		return b, false
	}
	if b, ok = s.boundsOf(e.Args[0]); !ok {
		return b, false
	}
	for _, bound := range []*types.Value{&b.Min, &b.Max} {
		cast := *e
		cast.Args = []*expr.Expr{expr.Const(*bound, e.Args[0].Type)}
		value, err := expr.Eval(&cast)
		if err != nil {
			return b, false
		}
		*bound = value
	}
	return b, true
}

func keepsOrder(from, to types.Type) bool {
	isTime := func(t types.Type) bool { return t == types.Date || t == types.Timestamp || t == types.TimestampTZ }
	return from.IsNumeric() && to.IsNumeric() && (to.IsFloat() || !from.IsFloat()) || isTime(from) && isTime(to)
}
