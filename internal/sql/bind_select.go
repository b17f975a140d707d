package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// block binds the expressions of one SELECT.
type block struct {
	*binder
	scope *scope
	// clause is where the expressions stand, for errors.
	clause string
	// steps must be applied to the clause's input before the expressions bound so far can be computed.
	steps []step
	// grouping is set in the clauses that come after GROUP BY.
	grouping *grouping
	// windows is set where window functions are allowed.
	windows *windowing
	// outputs is set in QUALIFY, which can name them.
	outputs []target
	// mergeAction is the value of merge_action(), where there is one.
	mergeAction *expr.Expr
	// zip has the clause's calls of unnest and generate_series so far, which are not allowed while inAggregate.
	zip         *zip
	inAggregate bool
}

// step adds to a tree what an expression needs, such as the join for a subquery.
type step func(input *plan.Node) *plan.Node

func apply(input *plan.Node, steps []step) *plan.Node {
	for _, step := range steps {
		input = step(input)
	}
	return input
}

func (b *binder) newBlock(outer *scope, clause string) *block {
	q := &block{binder: b, clause: clause}
	q.scope = &scope{parent: outer, block: q}
	return q
}

func (q *block) takeSteps() (steps []step) {
	steps, q.steps = q.steps, nil
	return steps
}

// pendingSteps counts the steps that have not been applied, with those of aggregates.
func (q *block) pendingSteps() int {
	if q.grouping == nil {
		return len(q.steps)
	}
	return len(q.steps) + len(q.grouping.steps)
}

// target is an output of a SELECT, or an expression that only ORDER BY uses.
type target struct {
	column
	// syntax is nil for a column that a star stands for.
	syntax *pg.Node
	owner  *block
	at     int32
	value  *expr.Expr
}

func (b *binder) plainSelect(s *pg.SelectStmt, outer *scope) relation {
	isDistinct := len(s.DistinctClause) > 0 && s.DistinctClause[0].Node == nil
	q := b.newBlock(outer, "FROM")
	input := q.from(s.FromClause)
	q.clause = "WHERE"
	input = apply(input, q.filter(s.WhereClause))
	targets := q.expandTargets(s.TargetList)
	input = q.groupBy(input, s, targets)

	q.clause = "HAVING"
	havingClause, qualifyClause := q.source.splitHaving(s.HavingClause)
	having := q.having(havingClause)
	q.startWindows(s.WindowClause)
	q.clause, q.zip = "SELECT", nil
	for i := range targets {
		q.bindTarget(&targets[i])
	}
	shown := len(targets)
	targets, order := q.orderBy(s.SortClause, targets)
	if isDistinct && len(targets) > shown {
		failf(targets[shown].at, sqlerr.UndefinedColumn, "for SELECT DISTINCT, ORDER BY expressions must appear in select list")
	}
	var distinctTerms []int
	if len(s.DistinctClause) > 0 && !isDistinct {
		targets, distinctTerms = q.distinctOn(s.DistinctClause, targets, shown, order)
	}
	if qualifyClause != nil {
		targets = append(targets, q.qualifier(qualifyClause, targets[:shown]))
	}

	input = q.aggregate(input, len(s.GroupClause) > 0 || havingClause != nil)
	r := q.project(q.windows.over(apply(input, having)), targets)
	if qualifyClause != nil {
		r = q.qualified(r)
	}
	if isDistinct {
		r.node = distinct(r.node, r.ids())
	} else if distinctTerms != nil {
		r, order = q.firstOfEach(r, distinctTerms, order)
	}
	return r.sortedBy(order, shown)
}

func (q *block) expandTargets(list []*pg.Node) (targets []target) {
	last := 0 // where the targets of the last item begin
	for _, n := range list {
		item := n.GetResTarget()
		if word, ok := q.source.modifiers[int(item.Location)]; ok {
			targets = append(targets[:last], q.modifyStar(targets[last:], word, item)...)
			continue
		}
		last = len(targets)
		ref := item.Val.GetColumnRef()
		if whole := q.starredStruct(item.Val); whole != nil {
			targets = append(targets, q.expandFields(whole, item.Location)...)
		} else if ref == nil || ref.Fields[len(ref.Fields)-1].GetAStar() == nil {
			t := target{column: column{name: item.Name}, syntax: item.Val, at: item.Location}
			if t.name == "" {
				t.name = q.outputName(item.Val)
			}
			targets = append(targets, t)
		} else {
			targets = append(targets, q.expandStar(ref)...)
		}
		if len(targets) > maxOutputs {
			failf(item.Location, sqlerr.LimitExceeded, "a query can have at most %d columns", maxOutputs)
		}
	}
	return targets
}

func (q *block) expandStar(ref *pg.ColumnRef) (targets []target) {
	columns, s := q.scope.columns, q.scope
	if qualifier, _ := splitReference(q.withoutSchema(ref)); qualifier != "" {
		var table namedTable
		table, s = q.lookUpTable(q.scope, qualifier, ref.Location)
		columns = table.columns
	} else if len(q.scope.tables) == 0 {
		failf(ref.Location, sqlerr.Syntax, "SELECT * with no tables specified is not valid")
	}
	q.expand(len(columns), ref.Location)
	for _, c := range columns {
		targets = append(targets, target{column: c, owner: s.block, at: ref.Location})
	}
	return targets
}

func (q *block) bindTarget(t *target) {
	switch {
	case t.value != nil: // GROUP BY has bound it
	case t.syntax == nil:
		t.value = q.useColumn(t.column, t.owner, t.at)
	default:
		t.value = q.expr(t.syntax)
	}
	if settled := t.value.Type.Settled(); settled != t.value.Type {
		if t.value.Kind == expr.KindConst {
			t.literal = t.value
		}
		t.value = cast(t.value, settled, t.at)
	}
}

func (q *block) project(input *plan.Node, targets []target) relation {
	var r relation
	values := make([]*expr.Expr, len(targets))
	for i, t := range targets {
		r.columns, values[i] = append(r.columns, t.column), t.value
	}
	r = r.as(q.tree.Materialize(apply(input, q.takeSteps()), values, r.names()))
	// A repeated column is copied, since a query around this one may group by one mention and not the other.
	var copies []plan.Definition
	seen := map[int]bool{}
	for i, c := range r.columns {
		if seen[c.id] {
			d := q.tree.Define(c.name, q.tree.Ref(c.id))
			r.columns[i].id, copies = d.Column, append(copies, d)
		}
		seen[c.id] = true
	}
	r.node = plan.Extend(r.node, copies...)
	return r
}

// sorted applies the ORDER BY of a set operation or a VALUES list.
func (b *binder) sorted(r relation, clause []*pg.Node, outer *scope) relation {
	if len(clause) == 0 {
		return r
	}
	q := b.newBlock(outer, "ORDER BY")
	q.scope.columns = r.columns
	var targets []target
	for _, c := range r.columns {
		targets = append(targets, target{column: c, value: b.tree.Ref(c.id)})
	}
	targets, order := q.orderBy(clause, targets)
	return q.project(r.node, targets).sortedBy(order, len(r.columns))
}

// orderBy returns sort keys that index the targets, to which it adds the expressions that they lack.
func (q *block) orderBy(clause []*pg.Node, targets []target) (_ []target, order []protocol.SortKey) {
	q.clause = "ORDER BY"
	shown := len(targets)
	for _, n := range clause {
		item := n.GetSortBy()
		if all := item.Node.GetParamRef(); all != nil && q.source.alls[int(all.Location)] {
			refuse(len(clause) > 1, "ORDER BY ALL beside other terms", all.Location)
			for index := range shown {
				order = append(order, sortKey(item, index))
			}
			continue
		}
		var index int
		targets, index = q.targetFor(item.Node, targets, shown)
		if len(order) == maxOutputs {
			failf(location(n), sqlerr.LimitExceeded, "ORDER BY can have at most %d terms", maxOutputs)
		}
		order = append(order, sortKey(item, index))
	}
	return targets, order
}

// targetFor returns the index of the target that a term means, which it adds if there is none. Only the shown ones have names.
func (q *block) targetFor(n *pg.Node, targets []target, shown int) ([]target, int) {
	if index := q.findTarget(n, targets[:shown]); index >= 0 {
		return targets, index
	}
	t, steps, pending := target{syntax: n, at: location(n)}, len(q.steps), q.pendingSteps()
	if q.bindTarget(&t); q.pendingSteps() > pending { // it has a subquery, whose columns are new each time
		if index := slices.IndexFunc(targets, func(other target) bool { return q.source.sameSyntax(other.syntax, n) }); index >= 0 {
			q.steps = q.steps[:steps]
			return targets, index
		}
	}
	if index := slices.IndexFunc(targets, func(other target) bool { return expr.Same(other.value, t.value) }); index >= 0 {
		return targets, index
	}
	return append(targets, t), len(targets)
}

func sortKey(item *pg.SortBy, column int) protocol.SortKey {
	using := builtinName(item.UseOp)
	refuse(using != "" && using != expr.Less && using != expr.Greater, "ORDER BY with USING "+using, item.Location)
	descending := item.SortbyDir == pg.SortByDir_SORTBY_DESC || using == expr.Greater
	nullsFirst := item.SortbyNulls == pg.SortByNulls_SORTBY_NULLS_FIRST || descending && item.SortbyNulls != pg.SortByNulls_SORTBY_NULLS_LAST
	return protocol.SortKey{Column: column, Descending: descending, NullsFirst: nullsFirst}
}

// findTarget returns the index of the output that a term of ORDER BY or GROUP BY means by its number
// or its name, or -1. Where an input column has the name as well, only ORDER BY prefers the output.
func (q *block) findTarget(n *pg.Node, targets []target) int {
	if constant := n.GetAConst(); constant != nil {
		if constant.GetIval() == nil {
			failf(constant.Location, sqlerr.Syntax, "non-integer constant in %s", q.clause)
		}
		ordinal := int(constant.GetIval().Ival)
		if ordinal < 1 || ordinal > len(targets) {
			failf(constant.Location, sqlerr.UndefinedColumn, "%s position %d is not in select list", q.clause, ordinal)
		}
		return ordinal - 1
	}
	ref := n.GetColumnRef()
	if len(ref.GetFields()) != 1 {
		return -1
	}
	for _, matches := range q.matchers(stringsOf(ref.Fields)[0]) {
		isInput := slices.ContainsFunc(q.scope.columns, func(c column) bool { return matches(c.name) })
		if isInput && q.clause == "GROUP BY" {
			return -1
		}
		if found := q.namedTarget(targets, matches, ref.Location); found >= 0 || isInput {
			return found
		}
	}
	return -1
}

func (q *block) namedTarget(targets []target, matches func(string) bool, at int32) int {
	found := -1
	for i, t := range targets {
		switch {
		case !matches(t.name):
		case found < 0:
			found = i
		case t.value == nil || targets[found].value == nil || !expr.Same(t.value, targets[found].value):
			failf(at, sqlerr.AmbiguousColumn, "%s %q is ambiguous", q.clause, t.name)
		}
	}
	return found
}

// sortedBy sorts r by keys that index its columns, and then shows only the first columns.
func (r relation) sortedBy(order []protocol.SortKey, shown int) relation {
	sort, seen := &plan.Sort{}, map[int]bool{}
	for _, key := range order {
		if key.Column = r.columns[key.Column].id; !seen[key.Column] {
			sort.Keys, seen[key.Column] = append(sort.Keys, key), true
		}
	}
	if len(order) > 0 {
		r.node = plan.New(sort, r.node)
	}
	r.columns = r.columns[:shown]
	return r
}
