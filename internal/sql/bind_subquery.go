package sql

import (
	"cmp"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
)

// filter binds a WHERE, HAVING or ON clause, which may be absent. The terms without subqueries come
// first, so that subqueries see as few rows as they can.
func (q *block) filter(clause *pg.Node) []step {
	var plain []*expr.Expr
	steps := []step{func(input *plan.Node) *plan.Node { return plan.Where(input, plain...) }}
	for _, term := range conjuncts(clause, nil) {
		if link, negated := asSubqueryTest(term); link != nil {
			q.filterBySubquery(link, negated)
		} else if e := q.predicate(term); len(q.steps) == 0 {
			plain = append(plain, e)
		} else {
			q.steps = append(q.steps, func(input *plan.Node) *plan.Node { return plan.Where(input, e) })
		}
		steps = append(steps, q.takeSteps()...)
	}
	return steps
}

func conjuncts(n *pg.Node, list []*pg.Node) []*pg.Node {
	if n == nil {
		return list
	}
	if n.GetBoolExpr().GetBoolop() != pg.BoolExprType_AND_EXPR {
		return append(list, n)
	}
	for _, arg := range n.GetBoolExpr().Args {
		list = conjuncts(arg, list)
	}
	return list
}

// asSubqueryTest returns the EXISTS, IN, ANY or ALL that n is or negates, or nil.
func asSubqueryTest(n *pg.Node) (link *pg.SubLink, negated bool) {
	for n.GetBoolExpr().GetBoolop() == pg.BoolExprType_NOT_EXPR {
		n, negated = n.GetBoolExpr().Args[0], !negated
	}
	switch link = n.GetSubLink(); link.GetSubLinkType() {
	case pg.SubLinkType_EXISTS_SUBLINK, pg.SubLinkType_ANY_SUBLINK, pg.SubLinkType_ALL_SUBLINK:
		return link, negated
	}
	return nil, false
}

func (q *block) filterBySubquery(link *pg.SubLink, negated bool) {
	rows, test, inverted := q.search(link)
	if negated != inverted {
		q.joinSubquery(&plan.Join{Kind: plan.Anti, Test: test}, rows)
	} else {
		q.joinSubquery(&plan.Join{Kind: plan.Semi, Conditions: conditionList(test)}, rows)
	}
}

func conditionList(test *expr.Expr) []*expr.Expr {
	if test == nil {
		return nil
	}
	return []*expr.Expr{test}
}

func (q *block) joinSubquery(join *plan.Join, rows *plan.Node) {
	join.Dependent = len(plan.OuterColumns(rows)) > 0
	q.steps = append(q.steps, func(input *plan.Node) *plan.Node { return plan.New(join, input, rows) })
}

// search restates a subquery test as "some row passes test", or if inverted as its negation.
// The test is nil for EXISTS.
func (q *block) search(link *pg.SubLink) (rows *plan.Node, test *expr.Expr, inverted bool) {
	r := q.query(link.Subselect, q.scope)
	if link.SubLinkType == pg.SubLinkType_EXISTS_SUBLINK {
		return plan.Existence(r.node), nil, false
	}
	left := q.row(link.Testexpr)
	for i, e := range left {
		left[i] = q.repeated(e, 3, link.Location)
	}
	if len(left) != len(r.columns) {
		failf(link.Location, sqlerr.Syntax, "subquery has %d columns, where %d are expected", len(r.columns), len(left))
	}
	right := make([]*expr.Expr, len(left))
	for i, c := range r.columns {
		if right[i] = q.tree.Ref(c.id); c.literal != nil {
			right[i] = c.literal
		}
	}
	test = q.operator(cmp.Or(builtinName(link.OperName), expr.Equal), left, right, link.Location)
	inverted = link.SubLinkType == pg.SubLinkType_ALL_SUBLINK
	return r.node, negatedIf(inverted, condition(test, "ANY or ALL", link.Location)), inverted
}

// onlyRow returns the columns of a subquery that may have one row at most.
func (q *block) onlyRow(r relation) []*expr.Expr {
	refuse(len(r.columns) == 0, "a subquery without columns in this place", -1)
	row, values := q.tree.Scalar(r.node, r.ids())
	if row != nil {
		q.joinSubquery(&plan.Join{}, row)
	}
	return values
}

func (q *block) subquery(link *pg.SubLink, truthOnly bool) *expr.Expr {
	if link.SubLinkType == pg.SubLinkType_ARRAY_SUBLINK {
		return q.arrayOf(link)
	}
	if link.SubLinkType == pg.SubLinkType_EXPR_SUBLINK {
		r := q.query(link.Subselect, q.scope)
		if len(r.columns) != 1 {
			failf(link.Location, sqlerr.Syntax, "subquery must return only one column")
		}
		return q.onlyRow(r)[0]
	}
	rows, test, inverted := q.search(link)
	return negatedIf(inverted, q.mark(rows, test, truthOnly && !inverted))
}

// mark returns whether some of the rows passes test.
func (q *block) mark(rows *plan.Node, test *expr.Expr, truthOnly bool) *expr.Expr {
	join := &plan.Join{Kind: plan.Mark, Marker: q.tree.NewColumn("found", boolean(true).Type), Test: test}
	if truthOnly {
		join.Conditions, join.Test = conditionList(test), nil
	}
	q.joinSubquery(join, rows)
	return q.tree.Ref(join.Marker)
}
