package sql

import (
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxOrderedRow bounds the fields of rows that are compared for order, each of which nests the result further.
const maxOrderedRow = 100

func (q *block) operation(e *pg.A_Expr, truthOnly bool) *expr.Expr {
	op, at := builtinName(e.Name), e.Location
	switch e.Kind {
	case pg.A_Expr_Kind_AEXPR_OP:
		if e.Lexpr == nil {
			return call(op, at, q.expr(e.Rexpr))
		}
		return q.binary(op, e)
	case pg.A_Expr_Kind_AEXPR_DISTINCT, pg.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return negatedIf(e.Kind == pg.A_Expr_Kind_AEXPR_DISTINCT, q.binary(expr.NotDistinct, e))
	case pg.A_Expr_Kind_AEXPR_NULLIF:
		return call("nullif", at, q.expr(e.Lexpr), q.expr(e.Rexpr))
	case pg.A_Expr_Kind_AEXPR_IN:
		return q.overItems(op, op == expr.NotEqual, e.Lexpr, e.Rexpr.GetList().Items, truthOnly, at)
	case pg.A_Expr_Kind_AEXPR_OP_ANY, pg.A_Expr_Kind_AEXPR_OP_ALL:
		all := e.Kind == pg.A_Expr_Kind_AEXPR_OP_ALL
		if list := e.Rexpr.GetAArrayExpr(); list != nil {
			return q.overItems(op, all, e.Lexpr, list.Elements, truthOnly, at)
		}
		return q.overList(op, all, e.Lexpr, e.Rexpr, at)
	case pg.A_Expr_Kind_AEXPR_LIKE, pg.A_Expr_Kind_AEXPR_ILIKE:
		pattern := []*pg.Node{e.Rexpr}
		if f := e.Rexpr.GetFuncCall(); f != nil && builtinName(f.Funcname) == "like_escape" {
			pattern = f.Args
		}
		return operatorCall(op, at, append([]*expr.Expr{q.expr(e.Lexpr)}, q.exprs(pattern)...)...)
	case pg.A_Expr_Kind_AEXPR_SIMILAR:
		return call(op, at, q.expr(e.Lexpr), q.expr(e.Rexpr)) // the parser has made it ~ or !~ with similar_to_escape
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
		return q.rowItems(row)
	}
	return []*expr.Expr{q.expr(n)}
}

// operand is row, but a subquery beside a row constructor may have several columns.
func (q *block) operand(n, other *pg.Node) []*expr.Expr {
	if link := n.GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK && other.GetRowExpr() != nil {
		return q.onlyRow(q.query(link.Subselect, q.scope))
	}
	return q.row(n)
}

// binary applies an operator to the two sides of e. A row that is written out beside a nested value is a struct.
func (q *block) binary(op string, e *pg.A_Expr) *expr.Expr {
	left, right := q.operand(e.Lexpr, e.Rexpr), q.operand(e.Rexpr, e.Lexpr)
	switch leftRow, rightRow := e.Lexpr.GetRowExpr() != nil, e.Rexpr.GetRowExpr() != nil; {
	case leftRow && !rightRow && len(right) == 1 && right[0].Type.IsNested():
		left = []*expr.Expr{structOf(nil, left, e.Location)}
	case rightRow && !leftRow && len(left) == 1 && left[0].Type.IsNested():
		right = []*expr.Expr{structOf(nil, right, e.Location)}
	}
	return q.operator(op, left, right, e.Location)
}

// isWholeValue reports whether an operand is a struct or an untyped NULL, beside which a row of several fields is a struct.
func isWholeValue(operand []*expr.Expr) bool {
	return len(operand) == 1 && (operand[0].Type.Kind == types.KindStruct || operand[0].Type == types.Unknown && isNull(operand[0]))
}

// operator applies an operator to two values, or compares two rows.
func (q *block) operator(op string, left, right []*expr.Expr, at int32) *expr.Expr {
	switch {
	case len(left) == len(right):
	case isWholeValue(left):
		right = []*expr.Expr{structOf(nil, right, at)}
	case isWholeValue(right):
		left = []*expr.Expr{structOf(nil, left, at)}
	default:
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

// overItems compares a value or a row with any or all of a list that is written out.
func (q *block) overItems(op string, all bool, subject *pg.Node, list []*pg.Node, truthOnly bool, at int32) *expr.Expr {
	left := q.row(subject)
	item := func(i int) []*expr.Expr {
		if len(left) == 1 && (left[0].Type.IsNested() || subject.GetRowExpr() == nil) {
			return []*expr.Expr{q.expr(list[i])}
		}
		return q.row(list[i])
	}
	if len(left) == 1 || len(list) <= fewRows || !isMembership(op, all) || q.clause != "WHERE" {
		return q.quantified(op, all, left, len(list), item, at)
	}
	rows := make([][]*expr.Expr, len(list))
	for i := range rows {
		rows[i] = item(i)
	}
	if found := q.inRows(left, rows, truthOnly && !all, at); found != nil {
		return negatedIf(all, found)
	}
	return q.quantified(op, all, left, len(rows), func(i int) []*expr.Expr { return rows[i] }, at)
}

// isMembership reports whether op with ANY, or with ALL, is IN or NOT IN.
func isMembership(op string, all bool) bool {
	return op == expr.Equal && !all || op == expr.NotEqual && all
}

// quantified compares a value or a row with any or all of count items.
func (q *block) quantified(op string, all bool, left []*expr.Expr, count int, item func(i int) []*expr.Expr, at int32) *expr.Expr {
	if count == 0 {
		return boolean(all)
	}
	if len(left) == 1 && isMembership(op, all) {
		for i := range count {
			left = append(left, item(i)...)
		}
		refuse(len(left) > 1+count, "comparing rows of different lengths", at)
		return negatedIf(all, call(expr.In, at, left...))
	}
	for i, e := range left {
		left[i] = q.repeated(e, count, at)
	}
	q.expand(count*len(left), at)
	terms := make([]*expr.Expr, count)
	for i := range terms {
		terms[i] = condition(q.operator(op, left, item(i), at), "ANY or ALL", at)
	}
	if all {
		return junction(expr.And, terms)
	}
	return junction(expr.Or, terms)
}

func (q *block) between(e *pg.A_Expr) *expr.Expr {
	at, bounds := e.Location, e.Rexpr.GetList().Items
	parts := [][]*expr.Expr{q.row(e.Lexpr), q.row(bounds[0]), q.row(bounds[1])}
	symmetric := e.Kind == pg.A_Expr_Kind_AEXPR_BETWEEN_SYM || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM
	mentions := []int{2, 1, 1}
	if symmetric {
		mentions = []int{4, 2, 2}
	}
	for i, row := range parts {
		for j := range row {
			row[j] = q.repeated(row[j], mentions[i], at)
		}
	}
	within := func(low, high []*expr.Expr) *expr.Expr {
		return call(expr.And, at, q.operator(expr.GreaterEq, parts[0], low, at), q.operator(expr.LessEq, parts[0], high, at))
	}
	test := within(parts[1], parts[2])
	if symmetric {
		test = call(expr.Or, at, test, within(parts[2], parts[1]))
	}
	return negatedIf(e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN || e.Kind == pg.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM, test)
}
