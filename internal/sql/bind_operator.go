package sql

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
)

// maxOrderedRow bounds the fields of rows that are compared for order, each of which nests the result further.
const maxOrderedRow = 100

func (q *block) operation(e *pg.A_Expr) *expr.Expr {
	op, at := builtinName(e.Name), e.Location
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP:
		if e.Lexpr == nil {
			return call(op, at, q.expr(e.Rexpr))
		}
		refuse(len(e.Lexpr.GetRowExpr().GetArgs()) > 1 && e.Rexpr.GetSubLink() != nil, "comparing a row with a subquery, other than by IN, ANY or ALL,", at)
		return q.operator(op, q.row(e.Lexpr), q.row(e.Rexpr), at)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negatedIf(e.Kind == pg.A_Expr_Kind_AEXPR_DISTINCT, q.operator(expr.NotDistinct, q.row(e.Lexpr), q.row(e.Rexpr), at))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return call("nullif", at, q.expr(e.Lexpr), q.expr(e.Rexpr))
	case pg.A_Expr_Kind_AEXPR_IN:
		return q.quantified(op, op == expr.NotEqual, e.Lexpr, e.Rexpr.GetList().Items, at)
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		list := e.Rexpr.GetAArrayExpr()
		refuse(list == nil, "ANY or ALL over anything but a subquery or ARRAY[...]", at)
		return q.quantified(op, e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL, e.Lexpr, list.Elements, at)
	case pg.A_Expr_Kind_AEXPR_LIKE, pg.A_Expr_Kind_AEXPR_ILIKE:
		pattern := []*pg.Node{e.Rexpr}
		if f := e.Rexpr.GetFuncCall(); f != nil && builtinName(f.Funcname) == "like_escape" {
			pattern = f.Args
		}
		return operatorCall(op, at, append([]*expr.Expr{q.expr(e.Lexpr)}, q.exprs(pattern)...)...)
	case pg.A_Expr_Kind_AEXPR_SIMILAR:
		refuse(true, "SIMILAR TO", at)
	}
	return q.between(e)
}

// operatorCall is call for an operator, which may be one of those that stand for LIKE.
func operatorCall(op string, at int32, args ...*expr.Expr) *expr.Expr {
	positive, negate := strings.CutPrefix(op, "!")
	if name, ok := map[string]string{"~~": expr.Like, "~~*": expr.ILike}[positive]; ok {
		return negatedIf(negate, call(name, at, args...))
	}
	return call(op, at, args...)
}

// row binds the fields of a row constructor, or a single value as a row of one.
func (q *block) row(n *pg.Node) []*expr.Expr {
	if row := n.GetRowExpr(); len(row.GetArgs()) > 0 {
		return q.exprs(row.Args)
	}
	return []*expr.Expr{q.expr(n)}
}

// operator applies an operator to two values, or compares two rows.
func (q *block) operator(op string, left, right []*expr.Expr, at int32) *expr.Expr {
	if len(left) != len(right) {
		failf(at, sqlerr.Syntax, "cannot compare rows of %d and %d columns", len(left), len(right))
	}
	if len(left) == 1 {
		return operatorCall(op, at, left[0], right[0])
	}
	switch op {
	case expr.NotEqual:
		return negatedIf(true, q.operator(expr.Equal, left, right, at))
	case expr.Equal, expr.NotDistinct:
		terms := make([]*expr.Expr, len(left))
		for i := range left {
			terms[i] = call(op, at, left[i], right[i])
		}
		return junction(expr.And, terms)
	case expr.Less, expr.LessEq, expr.Greater, expr.GreaterEq:
		refuse(len(left) > maxOrderedRow, "ordering rows of so many columns", at)
		a, b := q.repeated(left[0], 2, at), q.repeated(right[0], 2, at)
		tied := call(expr.And, at, call(expr.Equal, at, a, b), q.operator(op, left[1:], right[1:], at))
		return call(expr.Or, at, call(op[:1], at, a, b), tied)
	}
	refuse(true, "the operator "+op+" on rows", at)
	return nil
}

// quantified compares a value or a row with any or all of a list.
func (q *block) quantified(op string, all bool, subject *pg.Node, list []*pg.Node, at int32) *expr.Expr {
	left := q.row(subject)
	if len(list) == 0 {
		return boolean(all)
	}
	if len(left) == 1 && (op == expr.Equal && !all || op == expr.NotEqual && all) {
		return negatedIf(all, call(expr.In, at, append(left, q.exprs(list)...)...))
	}
	for i, e := range left {
		left[i] = q.repeated(e, len(list), at)
	}
	q.expand(len(list)*len(left), at)
	terms := make([]*expr.Expr, len(list))
	for i, n := range list {
		terms[i] = condition(q.operator(op, left, q.row(n), at), "ANY or ALL", at)
	}
	if all {
		return junction(expr.And, terms)
	}
	return junction(expr.Or, terms)
}

func (q *block) between(e *pg.A_Expr) *expr.Expr {
	at, bounds := e.Location, e.Rexpr.GetList().Items
	value, low, high := q.repeated(q.expr(e.Lexpr), 2, at), q.expr(bounds[0]), q.expr(bounds[1])
	within := func(low, high *expr.Expr) *expr.Expr {
		return call(expr.And, at, call(expr.GreaterEq, at, value, low), call(expr.LessEq, at, value, high))
	}
	negate := e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	if e.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN {
		return negatedIf(negate, within(low, high))
	}
	value, low, high = q.repeated(value, 3, at), q.repeated(low, 2, at), q.repeated(high, 2, at)
	return negatedIf(negate, call(expr.Or, at, within(low, high), within(high, low)))
}
