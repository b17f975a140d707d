package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// use is one mention of a block's column, or one of its aggregates.
type use struct {
	owner       *block
	column      column
	at          int32
	isAggregate bool
	// covered says that it stands inside an aggregate or an expression that is grouped by.
	covered bool
}

// grouping collects what a block aggregates. Whether it does is known only when all its clauses are bound.
type grouping struct {
	keys []int
	// computed holds the keys that are more than a column.
	computed []plan.Definition
	measures []plan.Measure
	// steps are those of the measures' arguments.
	steps    []step
	firstUse int
}

func (q *block) useColumn(c column, owner *block, at int32) *expr.Expr {
	q.uses = append(q.uses, use{owner: owner, column: c, at: at})
	return q.tree.Ref(c.id)
}

func (q *block) cover(owner *block, since int) {
	for i := range q.uses[since:] {
		if u := &q.uses[since+i]; u.owner == owner {
			u.covered = true
		}
	}
}

// groupBy computes the keys, and starts the clauses in which aggregates are allowed.
func (q *block) groupBy(input *plan.Node, clause []*pg.Node, targets []target) *plan.Node {
	q.clause = "GROUP BY"
	var keys []*expr.Expr
	keyOfTarget := map[int]int{}
	for _, n := range groupTerms(clause) {
		t, index := &target{syntax: n, at: location(n)}, q.findTarget(n, targets)
		if index >= 0 {
			t = &targets[index]
		}
		q.bindTarget(t)
		key := slices.IndexFunc(keys, func(e *expr.Expr) bool { return expr.Same(e, t.value) })
		if key < 0 {
			key, keys = len(keys), append(keys, t.value)
		}
		if len(keys) > maxOutputs {
			failf(t.at, sqlerr.LimitExceeded, "GROUP BY can have at most %d terms", maxOutputs)
		}
		if index >= 0 {
			keyOfTarget[index] = key
		}
	}
	g := &grouping{firstUse: len(q.uses)}
	if len(keys) > 0 {
		input, g.keys = q.tree.Materialize(apply(input, q.takeSteps()), keys, make([]string, len(keys)))
	}
	for i, e := range keys {
		if e.Kind == expr.KindCall {
			g.computed = append(g.computed, plan.Definition{Column: g.keys[i], Expr: e})
		}
	}
	for index, key := range keyOfTarget {
		targets[index].value = q.tree.Ref(g.keys[key])
	}
	q.grouping = g
	return input
}

// groupTerms drops the brackets from GROUP BY (a, b) and GROUP BY ().
func groupTerms(clause []*pg.Node) (terms []*pg.Node) {
	for _, n := range clause {
		if row := n.GetRowExpr(); row != nil {
			terms = append(terms, groupTerms(row.Args)...)
		} else if n.GetGroupingSet().GetKind() != pg.GroupingSetKind_GROUPING_SET_EMPTY {
			terms = append(terms, n)
		}
	}
	return terms
}

// asKey returns the key's column if e is an expression that is grouped by, and otherwise nil.
// Parts of e may have been replaced by keys already.
func (q *block) asKey(e *expr.Expr) *expr.Expr {
	var whole *expr.Expr
	for _, key := range q.grouping.computed {
		if e.Kind != expr.KindCall || e.Type != key.Expr.Type {
			continue
		}
		if whole == nil {
			whole = expr.Fold(expr.Rewrite(e, q.grouping.definitionOf))
		}
		if expr.Same(e, key.Expr) || expr.Same(whole, key.Expr) {
			return q.tree.Ref(key.Column)
		}
	}
	return nil
}

func (g *grouping) definitionOf(e *expr.Expr) *expr.Expr {
	for _, key := range g.computed {
		if e.Kind == expr.KindColumn && e.Column == key.Column {
			return key.Expr
		}
	}
	return nil
}

// aggregate groups input, if the block has aggregates or a clause that forces it.
func (q *block) aggregate(input *plan.Node, forced bool) *plan.Node {
	g := q.grouping
	if !forced && len(g.measures) == 0 {
		return input
	}
	for _, u := range q.uses[g.firstUse:] {
		if u.owner == q && !u.covered && !u.isAggregate && !slices.Contains(g.keys, u.column.id) {
			failf(u.at, sqlerr.Grouping, "column %q must appear in the GROUP BY clause or be used in an aggregate function", u.column.name)
		}
	}
	if len(g.keys)+len(g.measures) == 0 {
		return plan.OneRow()
	}
	return q.tree.Group(apply(input, g.steps), g.keys, g.measures)
}

// aggregates gives the executor's function behind each aggregate; avg also needs a count.
var aggregates = map[string]protocol.AggFunc{
	"count": protocol.Count, "sum": protocol.Sum, "avg": protocol.Sum, "min": protocol.Min, "max": protocol.Max,
	"bool_and": protocol.Min, "every": protocol.Min, "bool_or": protocol.Max, "any_value": protocol.Min,
}

func (q *block) aggregateCall(name string, f *pg.FuncCall) *expr.Expr {
	firstUse, steps := len(q.uses), q.takeSteps()
	arg := q.aggregateArgument(name, f)
	steps, q.steps = q.steps, steps
	owner := q.aggregateOwner(firstUse, f.Location)
	g := owner.grouping
	if g == nil {
		failf(f.Location, sqlerr.Grouping, "aggregate functions are not allowed in %s", owner.clause)
	}
	refuse(owner != q && len(steps) > 0, "a subquery in an aggregate of an outer query", f.Location)
	q.cover(owner, firstUse)
	q.uses, g.steps = append(q.uses, use{owner: owner, isAggregate: true, at: f.Location}), append(g.steps, steps...)

	function, result := aggregates[name], arg.Type
	switch function {
	case protocol.Count:
		result = types.Int64
	case protocol.Sum:
		var ok bool
		if result, ok = protocol.SumType(arg.Type); !ok {
			failf(f.Location, sqlerr.UndefinedFunction, "function %s(%s) does not exist", name, arg.Type)
		}
	}
	isDistinct := f.AggDistinct && function != protocol.Min && function != protocol.Max
	value := q.measure(g, plan.Measure{Func: function, Arg: arg, Distinct: isDistinct}, result, f.Location)
	if name != "avg" {
		return value
	}
	if value.Type.IsInteger() {
		value = cast(value, types.Decimal(19, 0), f.Location)
	}
	count := q.measure(g, plan.Measure{Func: protocol.Count, Arg: arg, Distinct: isDistinct}, types.Int64, f.Location)
	return call("/", f.Location, value, count)
}

// aggregateArgument returns what is aggregated: true for count(*), and NULL where a FILTER fails.
func (q *block) aggregateArgument(name string, f *pg.FuncCall) *expr.Expr {
	arg := boolean(true)
	switch {
	case len(f.Args) == 1:
		arg = q.expr(f.Args[0])
	case !f.AggStar || name != "count":
		failf(f.Location, sqlerr.UndefinedFunction, "function %s takes one argument", name)
	}
	if name == "bool_and" || name == "bool_or" || name == "every" {
		arg = condition(arg, name, f.Location)
	} else if arg.Type == types.Unknown {
		arg = cast(arg, types.Text, f.Location)
	}
	if f.AggFilter != nil {
		passes := condition(q.expr(f.AggFilter), "FILTER", location(f.AggFilter))
		arg = call(expr.Case, f.Location, passes, arg, expr.Const(types.Null, arg.Type))
	}
	return arg
}

// aggregateOwner returns the innermost block whose columns the argument uses: that block aggregates it.
func (q *block) aggregateOwner(firstUse int, at int32) *block {
	uses, owner := q.uses[firstUse:], q
	for s := q.scope; s != nil; s = s.parent {
		if slices.ContainsFunc(uses, func(u use) bool { return u.owner == s.block }) {
			owner = s.block
			break
		}
	}
	if slices.ContainsFunc(uses, func(u use) bool { return u.owner == owner && u.isAggregate }) {
		failf(at, sqlerr.Grouping, "aggregate function calls cannot be nested")
	}
	return owner
}

// measure returns the column of an aggregate, which it adds unless the grouping has it.
func (q *block) measure(g *grouping, m plan.Measure, result types.Type, at int32) *expr.Expr {
	if m.Func == protocol.Count && !m.Distinct && m.Arg.Kind == expr.KindConst && !m.Arg.Value.Null {
		m.Func, m.Arg = protocol.CountRows, boolean(true)
	}
	for _, known := range g.measures {
		if known.Func == m.Func && known.Distinct == m.Distinct && expr.Same(known.Arg, m.Arg) {
			return q.tree.Ref(known.Column)
		}
	}
	if len(g.measures) == maxOutputs {
		failf(at, sqlerr.LimitExceeded, "a query can have at most %d aggregates", maxOutputs)
	}
	m.Column = q.tree.NewColumn(q.tree.Describe(m), result)
	g.measures = append(g.measures, m)
	return q.tree.Ref(m.Column)
}
