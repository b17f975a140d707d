package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// maxCopiedSize bounds the expressions that a rewrite duplicates, so that rewrites cannot multiply a plan.
const maxCopiedSize = 200

var (
	trueConst  = expr.Const(types.BoolValue(true), types.Bool)
	falseConst = expr.Const(types.BoolValue(false), types.Bool)
)

func null(t types.Type) *expr.Expr { return expr.Const(types.Null, t) }

func bigint(v int64) *expr.Expr { return expr.Const(types.IntValue(v), types.Int64) }

// call builds a call whose arguments are known to have the types that it needs.
func call(name string, result types.Type, args ...*expr.Expr) *expr.Expr {
	return &expr.Expr{Kind: expr.KindCall, Type: result, Func: name, Args: args}
}

func test(name string, args ...*expr.Expr) *expr.Expr { return call(name, types.Bool, args...) }

// combine joins one or more terms with And or Or.
func combine(name string, terms []*expr.Expr) *expr.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return test(name, terms...)
}

// flatten returns the terms that the expressions join with And or Or, in order.
func flatten(name string, list ...*expr.Expr) (terms []*expr.Expr) {
	for _, e := range list {
		e.Walk(func(e *expr.Expr) bool {
			if !e.Is(name) {
				terms = append(terms, e)
			}
			return e.Is(name)
		})
	}
	return terms
}

// has reports whether any part of e passes the test.
func has(e *expr.Expr, test func(*expr.Expr) bool) bool {
	return test(e) || slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return has(arg, test) })
}

// exceeds reports whether e has more than limit parts.
func exceeds(e *expr.Expr, limit int) bool {
	return has(e, func(*expr.Expr) bool { limit--; return limit < 0 })
}

// Size returns how many parts the expressions have.
func Size(list ...*expr.Expr) (parts int) {
	for _, e := range list {
		parts += 1 + Size(e.Args...)
	}
	return parts
}

func isColumn(e *expr.Expr) bool { return e.Kind == expr.KindColumn }

func isConst(e *expr.Expr) bool { return e.Kind == expr.KindConst }

func indexOf(list []*expr.Expr, e *expr.Expr) int {
	return slices.IndexFunc(list, func(other *expr.Expr) bool { return expr.Same(other, e) })
}

// partition splits a list by a test, keeping its order.
func partition[T any](list []T, test func(T) bool) (passed, failed []T) {
	for _, item := range list {
		if test(item) {
			passed = append(passed, item)
		} else {
			failed = append(failed, item)
		}
	}
	return passed, failed
}

// needsGuard reports whether e can fail in a way that people write conditions to prevent, such as a
// division by zero or a cast of bad text. Such an expression is never moved to where it would see more
// rows. Overflow in plain arithmetic is left out, or hardly any condition could move.
func needsGuard(e *expr.Expr) bool {
	return has(e, func(e *expr.Expr) bool {
		switch {
		case e.Kind != expr.KindCall, e.Is("+"), e.Is("-"), e.Is("*"):
			return false
		case e.Is(expr.CastFunc) && e.Args[0].Type.IsNumeric() && e.Type.Precision == types.MaxPrecision:
			return e.Args[0].Type.IsFloat()
		}
		// Ask about this call alone, as if its arguments were already computed.
		alone := call(e.Func, e.Type, slices.Clone(e.Args)...)
		for i, arg := range e.Args {
			if arg.Kind == expr.KindCall {
				alone.Args[i] = expr.Col(i, arg.Type)
			}
		}
		return expr.CanFail(alone)
	})
}

// isMovable reports whether e may be evaluated on other rows, or more often, than where it stands.
func isMovable(e *expr.Expr) bool { return !expr.Volatile(e) && !needsGuard(e) }

// anyExpr reports whether an expression of op passes the test.
func anyExpr(op Op, test func(*expr.Expr) bool) (found bool) {
	visit(op, visitor{evaluates: func(e **expr.Expr) { found = found || test(*e) }})
	return found
}

// substitute replaces the columns of e that are defined in the list by their expressions.
// It reports false if that would repeat a volatile expression, or make e much larger.
func substitute(e *expr.Expr, definitions []Definition) (*expr.Expr, bool) {
	ok, grew := true, false
	replaced := expr.Rewrite(e, func(e *expr.Expr) *expr.Expr {
		if !isColumn(e) {
			return nil
		}
		value := definitionOf(e.Column, definitions)
		if value != nil && value.Kind == expr.KindCall {
			ok, grew = ok && !exceeds(value, maxCopiedSize) && !expr.Volatile(value), true
		}
		return value
	})
	return replaced, ok && (!grew || !exceeds(replaced, maxCopiedSize))
}

func definitionOf(column int, definitions []Definition) *expr.Expr {
	for _, d := range definitions {
		if d.Column == column {
			return d.Expr
		}
	}
	return nil
}

// isEquality reports whether e is a condition that a hash table can test.
func isEquality(e *expr.Expr) bool { return e.Is(expr.Equal) || e.Is(expr.NotDistinct) }

func equatesColumns(e *expr.Expr) bool {
	return isEquality(e) && isColumn(e.Args[0]) && isColumn(e.Args[1])
}

// mirrored gives, for each comparison, the one that holds when its arguments change places.
var mirrored = map[string]string{
	expr.Equal: expr.Equal, expr.NotEqual: expr.NotEqual, expr.NotDistinct: expr.NotDistinct,
	expr.Less: expr.Greater, expr.Greater: expr.Less, expr.LessEq: expr.GreaterEq, expr.GreaterEq: expr.LessEq,
}

// orient rewrites a comparison so that its first argument reads only columns of left, and its second
// reads only others. It returns nil if e is no such comparison, or either argument reads no column.
func orient(e *expr.Expr, left columnSet) *expr.Expr {
	mirror, ok := mirrored[e.Func]
	if !ok || !has(e.Args[0], isColumn) || !has(e.Args[1], isColumn) {
		return nil
	}
	switch a, b := e.Args[0], e.Args[1]; {
	case left.covers(a) && !left.touches(b):
		return e
	case left.covers(b) && !left.touches(a):
		return test(mirror, b, a)
	}
	return nil
}

// keys splits the conditions of a join into equalities to hash on, with the left input's side first,
// and the rest. A key is computed for every row of its input, so one that needs a guard is a last resort.
func keys(n *Node) (equalities, residual []*expr.Expr) {
	conditions, left := n.Op.(*Join).Conditions, outputs(n.Inputs[0])
	for _, lastResort := range []bool{false, true} {
		residual = nil
		for _, e := range conditions {
			if key := orient(e, left); key != nil && isEquality(e) && !expr.Volatile(e) && needsGuard(e) == lastResort {
				equalities = append(equalities, key)
			} else {
				residual = append(residual, e)
			}
		}
		if len(equalities) > 0 {
			break
		}
	}
	return equalities, residual
}
