package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

func call(name string, at int32, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Call(name, args...)
	check(err, at)
	return e
}

func cast(e *expr.Expr, to types.Type, at int32) *expr.Expr {
	e, err := expr.Cast(e, to)
	check(err, at)
	return e
}

func boolean(v bool) *expr.Expr { return expr.Const(types.BoolValue(v), types.Bool) }

func negatedIf(negate bool, e *expr.Expr) *expr.Expr {
	if negate {
		return call(expr.Not, -1, e)
	}
	return e
}

// junction joins one or more conditions with And or Or.
func junction(name string, terms []*expr.Expr) *expr.Expr {
	if len(terms) == 1 {
		return terms[0]
	}
	return call(name, -1, terms...)
}

func condition(e *expr.Expr, construct string, at int32) *expr.Expr {
	if e.Type != types.Bool && e.Type != types.Unknown {
		failf(at, sqlerr.TypeMismatch, "argument of %s must be type boolean, not type %s", construct, e.Type)
	}
	return cast(e, types.Bool, at)
}

func (q *block) exprs(list []*pg.Node) []*expr.Expr {
	bound := make([]*expr.Expr, len(list))
	for i, n := range list {
		bound[i] = q.expr(n)
	}
	return bound
}

func (q *block) expr(n *pg.Node) *expr.Expr { return q.exprFor(n, false) }

// predicate binds a condition of which it only matters whether it is true.
func (q *block) predicate(n *pg.Node) *expr.Expr { return q.condition(n, q.clause, true) }

func (q *block) condition(n *pg.Node, construct string, truthOnly bool) *expr.Expr {
	e := q.exprFor(n, truthOnly)
	if e.Type != types.Bool {
		return condition(e, construct, location(n))
	}
	return e
}

// exprFor binds an expression. With truthOnly it may give false in place of NULL.
func (q *block) exprFor(n *pg.Node, truthOnly bool) *expr.Expr {
	q.expand(0, -1)
	if g := q.grouping; g != nil && !q.inAggregate {
		if key := q.findOpaque(g.opaque, n); key >= 0 {
			return q.tree.Ref(g.keys[key])
		}
	}
	firstUse := len(q.uses)
	e := q.syntax(n, truthOnly)
	if bytes := expr.PatternBytes(e); bytes > 0 {
		q.expand(bytes/bytesPerToken, -1)
	}
	return q.grouped(expr.InZone(e, q.env.Zone), firstUse)
}

// grouped returns e, whose uses start at firstUse, or its key if it is grouped by.
func (q *block) grouped(e *expr.Expr, firstUse int) *expr.Expr {
	if q.grouping != nil {
		if key := q.asKey(e); key != nil {
			q.cover(q, firstUse)
			return key
		}
	}
	return e
}

func (q *block) syntax(n *pg.Node, truthOnly bool) *expr.Expr {
	switch e := n.Node.(type) {
	case *pg.Node_ColumnRef:
		return q.columnRef(e.ColumnRef)
	case *pg.Node_AConst:
		return literal(e.AConst)
	case *pg.Node_ParamRef:
		refuse(q.source.alls[int(e.ParamRef.Location)], "ORDER BY ALL in this place", e.ParamRef.Location)
		name, ok := q.source.params[int(e.ParamRef.Location)]
		if !ok {
			name = strconv.Itoa(int(e.ParamRef.Number))
		}
		return q.paramValue(name, e.ParamRef.Location)
	case *pg.Node_TypeCast:
		if q.source.tries[int(e.TypeCast.Location)] {
			return tryCastAs(q.expr(e.TypeCast.Arg), e.TypeCast)
		}
		return q.printed(n, q.typeCast(n))
	case *pg.Node_CollateClause:
		return q.collated(e.CollateClause)
	case *pg.Node_AExpr:
		q.compareByNumber(e.AExpr)
		return q.operation(e.AExpr, truthOnly)
	case *pg.Node_BoolExpr:
		return q.logic(e.BoolExpr, truthOnly)
	case *pg.Node_NullTest:
		return q.nullTest(e.NullTest)
	case *pg.Node_AArrayExpr:
		return listOf(q.exprs(e.AArrayExpr.Elements), e.AArrayExpr.Location)
	case *pg.Node_RowExpr:
		return structOf(nil, q.rowItems(e.RowExpr), e.RowExpr.Location)
	case *pg.Node_AIndirection:
		return q.path(func() *expr.Expr { return q.expr(e.AIndirection.Arg) }, e.AIndirection.Indirection, location(e.AIndirection.Arg))
	case *pg.Node_BooleanTest:
		return q.booleanTest(e.BooleanTest)
	case *pg.Node_CaseExpr:
		return q.caseExpr(e.CaseExpr)
	case *pg.Node_CoalesceExpr:
		return call(expr.Coalesce, e.CoalesceExpr.Location, q.exprs(e.CoalesceExpr.Args)...)
	case *pg.Node_MinMaxExpr:
		return call(extremeName(e.MinMaxExpr), e.MinMaxExpr.Location, q.exprs(e.MinMaxExpr.Args)...)
	case *pg.Node_FuncCall:
		return q.printed(n, q.function(e.FuncCall))
	case *pg.Node_SqlvalueFunction:
		if name := valueFunctionName(e.SqlvalueFunction); syscatalog.Overloads(name) != nil {
			return q.catalogCall(name, e.SqlvalueFunction.Location)
		}
		return q.clockValue(e.SqlvalueFunction)
	case *pg.Node_JsonIsPredicate:
		return q.jsonPredicate(e.JsonIsPredicate)
	case *pg.Node_MergeSupportFunc:
		refuse(q.mergeAction == nil, "merge_action() outside the RETURNING list of a MERGE", e.MergeSupportFunc.Location)
		return q.mergeAction
	case *pg.Node_GroupingFunc:
		return q.groupingCall(e.GroupingFunc)
	case *pg.Node_SubLink:
		return q.subquery(e.SubLink, truthOnly)
	}
	refuseNode(n)
	return nil
}

func (q *block) columnRef(ref *pg.ColumnRef) *expr.Expr {
	if e := q.output(ref); e != nil {
		return e
	}
	if q.namesRow(ref) {
		return q.wholeRow(ref)
	}
	refuse(ref.Fields[len(ref.Fields)-1].GetAStar() != nil, "* inside an expression", ref.Location)
	c, s, fields := q.reference(ref)
	c.checkReadable(ref.Location)
	return q.path(func() *expr.Expr { return q.useColumn(c, s.block, ref.Location) }, fields, ref.Location)
}

func (b *binder) param(name string, at int32) Param {
	param, ok := b.params[name]
	if !ok {
		fail(suggesting(sqlerr.New(sqlerr.UndefinedParam, "there is no parameter $%s", name), name, slices.Sorted(maps.Keys(b.params))), at)
	}
	return param
}

func literal(c *pg.A_Const) *expr.Expr {
	switch v := c.Val.(type) {
	case *pg.A_Const_Ival:
		return expr.Const(types.IntValue(int64(v.Ival.Ival)), types.Int32)
	case *pg.A_Const_Fval:
		return number(v.Fval.Fval, c.Location)
	case *pg.A_Const_Boolval:
		return boolean(v.Boolval.Boolval)
	case *pg.A_Const_Sval:
		return expr.Const(types.TextValue(v.Sval.Sval), types.Unknown)
	}
	refuse(!c.Isnull, "a bit string", c.Location)
	return expr.Const(types.Null, types.Unknown)
}

// number gives a literal the first type that holds it: integer, bigint, a decimal, double precision.
func number(text string, at int32) *expr.Expr {
	for _, t := range []types.Type{types.Int32, types.Int64} {
		if value, err := types.Parse(t, text); err == nil {
			return expr.Const(value, t)
		}
	}
	text = strings.ReplaceAll(text, "_", "")
	if value, t, err := types.ParseDecimal(text); err == nil {
		return expr.Const(value, t)
	}
	value, err := types.Parse(types.Float64, text)
	check(err, at)
	return expr.Const(value, types.Float64)
}

func (q *block) logic(e *pg.BoolExpr, truthOnly bool) *expr.Expr {
	name := strings.TrimSuffix(e.Boolop.String(), "_EXPR")
	args := make([]*expr.Expr, len(e.Args))
	for i, arg := range e.Args {
		args[i] = q.condition(arg, name, truthOnly && e.Boolop != pg.BoolExprType_NOT_EXPR)
	}
	return call(strings.ToLower(name), e.Location, args...)
}

func (q *block) booleanTest(e *pg.BooleanTest) *expr.Expr {
	name := strings.ReplaceAll(e.Booltesttype.String(), "_", " ")
	arg := q.condition(e.Arg, name, false)
	test := call(expr.IsNull, e.Location, arg)
	if !strings.HasSuffix(name, "UNKNOWN") {
		test = call(expr.NotDistinct, e.Location, arg, boolean(strings.HasSuffix(name, "TRUE")))
	}
	return negatedIf(strings.Contains(name, "NOT"), test)
}

// repeated prepares e to be used several times. If it is volatile, it is computed once, beforehand.
func (q *block) repeated(e *expr.Expr, times int, at int32) *expr.Expr {
	if !expr.Volatile(e) {
		q.expand((times-1)*(plan.Size(e)-1), at)
		return e
	}
	d := q.tree.Define("", e)
	q.steps = append(q.steps, func(input *plan.Node) *plan.Node { return plan.Extend(input, d) })
	return q.tree.Ref(d.Column)
}

func (q *block) function(f *pg.FuncCall) *expr.Expr {
	name := builtinName(f.Funcname)
	if isWindowCall(name, f) {
		return q.windowCall(name, f)
	}
	refuse(f.FuncVariadic, "VARIADIC", f.Location)
	if _, ok := aggregates[name]; ok {
		defer func(was bool) { q.inAggregate = was }(q.inAggregate)
		q.inAggregate = true
		return q.aggregateCall(name, f)
	}
	refuse(f.AggWithinGroup, "the ordered-set aggregate "+name, f.Location)
	if q.env.Functions[name] != nil {
		return q.externalCall(name, f)
	}
	if setFunctions[name] != nil {
		return q.zipCall(name, f)
	}
	if syscatalog.Overloads(name) != nil {
		checkPlainCall(name, f)
		return q.catalogCall(name, f.Location, q.exprs(q.wantNumbers(f.Args...))...)
	}
	if e := q.constructor(name, f); e != nil {
		checkPlainCall(name, f)
		return e
	}
	if t, ok := clockFunctions[name]; ok && len(f.Args) == 0 {
		checkPlainCall(name, f)
		return q.now(t)
	}
	if t, ok := types.ByName[name]; ok && len(f.Args) == 1 && t != types.PlainNumeric {
		checkPlainCall(name, f)
		return cast(q.expr(f.Args[0]), t, f.Location)
	}
	return q.scalarCall(name, f)
}

func checkPlainCall(name string, f *pg.FuncCall) {
	if f.AggStar || f.AggDistinct || f.AggFilter != nil || len(f.AggOrder) > 0 || f.FuncVariadic {
		failf(f.Location, sqlerr.Syntax, "%s is not an aggregate function, and takes only a plain list of arguments", name)
	}
}
