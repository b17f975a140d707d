// Package prune decides from statistics that some rows need not be read.
package prune

import (
	"math"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// MayPass reports false only if none of the rows passes all the conditions.
// Values are looked up, which may cost a read, only once the bounds have failed to decide.
func MayPass(stats format.Statistics, conditions []*expr.Expr) bool {
	return judge{stats, false}.mayPass(conditions) && judge{stats, true}.mayPass(conditions)
}

// Overlaps reports false only if no value within b lies from low to high.
func Overlaps(t types.Type, b protocol.Bounds, low, high types.Value) bool {
	return orders(t, b, low)&(equal|above) != 0 && orders(t, b, high)&(equal|below) != 0
}

// Exactly returns the bounds of rows that all hold one value.
func Exactly(value types.Value) protocol.Bounds {
	return protocol.Bounds{Min: value, Max: value, Nulls: value.Null, Values: !value.Null}
}

type judge struct {
	format.Statistics
	lookUp bool
}

func (s judge) mayPass(conditions []*expr.Expr) bool {
	return !slices.ContainsFunc(conditions, func(e *expr.Expr) bool { return !s.mayBe(e, true) })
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
func orders(t types.Type, b protocol.Bounds, constant types.Value) (o ordering) {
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
func (s judge) mayBe(e *expr.Expr, want bool) bool {
	switch {
	case e.Kind == expr.KindConst:
		return !e.Value.Null && e.Value.Bool() == want
	case e.Kind == expr.KindColumn:
		return orders(e.Type, s.Bounds(e.Column), types.BoolValue(want))&equal != 0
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
	return !ok || testMayBe(e, b, want) && (!want || s.mayFind(e, b))
}

// mayFind looks up the constants of column = constant or column IN (constants), and lets other tests pass.
func (s judge) mayFind(e *expr.Expr, b protocol.Bounds) bool {
	column := e.Args[0]
	// Equal floats or intervals need not have the same bits.
	if !s.lookUp || !e.Is(expr.Equal) && !e.Is(expr.In) || column.Kind != expr.KindColumn || column.Type.IsFloat() || column.Type == types.Interval {
		return true
	}
	return slices.ContainsFunc(e.Args[1:], func(item *expr.Expr) bool {
		return orders(column.Type, b, item.Value)&equal != 0 && s.MayContain(column.Column, item.Value)
	})
}

// testMayBe is mayBe for a call whose first argument lies within b, and whose others are constants.
func testMayBe(e *expr.Expr, b protocol.Bounds, want bool) bool {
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
func (s judge) boundsOf(e *expr.Expr) (b protocol.Bounds, ok bool) {
	if e.Kind == expr.KindColumn {
		return s.Bounds(e.Column), true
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
