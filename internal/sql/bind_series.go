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

const (
	seriesName = "generate_series"
	// maxMonthSteps bounds a series whose step has months. Each value depends on the one before, so the plan lists them.
	maxMonthSteps = 50_000
)

// series binds generate_series(start, stop [, step]).
func (b *binder) series(f *pg.FuncCall, outer *scope) relation {
	args, at := b.constants(f.Args, seriesName, outer), f.Location
	if len(args) == 2 {
		args = append(args, expr.Const(types.IntValue(1), types.Int32))
	}
	if len(args) != 3 {
		failf(at, sqlerr.UndefinedFunction, "generate_series takes a start, a stop and a step, which for numbers is optional")
	}
	t, stepType := seriesTypes(args, at)
	start, stop, step := evaluate(args[0], t, at), evaluate(args[1], t, at), evaluate(args[2], stepType, at)
	switch {
	case start.Null || stop.Null || step.Null:
		return b.listedSeries(t, nil)
	case types.Compare(stepType, step, types.Value{}) == 0:
		failf(at, sqlerr.BadParameter, "step size cannot equal zero")
	case t.IsInteger():
		node, counter := b.counter(protocol.Series{Start: start.Int(), Stop: stop.Int(), Step: step.Int()})
		return b.computedSeries(node, cast(counter, t, at))
	case stepType == types.Interval && step.Span().Months != 0:
		return b.listedSeries(t, b.monthSteps(start, stop, t, step, at))
	}
	distance, stride := stop.Bits.Add(start.Bits.Neg()), step.Bits
	if stepType == types.Interval {
		stride = step.Span().Length()
	}
	if !distance.IsInt64() || !stride.IsInt64() {
		failf(at, sqlerr.OutOfRange, "the range of generate_series is too wide")
	}
	span, unit := int64(distance.Lo), int64(stride.Lo)
	if span != 0 && span < 0 != (unit < 0) {
		return b.listedSeries(t, nil)
	}
	node, counter := b.counter(protocol.Series{Stop: span / unit, Step: 1})
	value := call("+", at, expr.Const(start, t), call("*", at, expr.Const(step, stepType), counter))
	return b.computedSeries(node, cast(value, t, at))
}

// seriesTypes returns the type of a series and of its step. As in PostgreSQL, dates give timestamptz.
func seriesTypes(args []*expr.Expr, at int32) (value, step types.Type) {
	value, err := expr.CommonType(args[:2]...)
	check(err, at)
	if value == types.Date || value == types.Text && args[2].Type == types.Interval {
		value = types.TimestampTZ
	}
	if value == types.Timestamp || value == types.TimestampTZ {
		if args[2].Type != types.Interval && args[2].Type != types.Unknown {
			failf(at, sqlerr.UndefinedFunction, "a series of dates or timestamps needs an interval as its step")
		}
		return value, types.Interval
	}
	if !slices.ContainsFunc(args[:2], func(e *expr.Expr) bool { return e.Type != types.Unknown }) {
		args = append(args[:3:3], expr.Const(types.Null, types.Int64))
	}
	value, err = expr.CommonType(args...)
	if err != nil || !value.IsNumeric() || value.IsFloat() {
		failf(at, sqlerr.UndefinedFunction, "generate_series takes integers, decimals, dates or timestamps")
	}
	return value, value
}

func (b *binder) monthSteps(start, stop types.Value, t types.Type, step types.Value, at int32) (rows [][]types.Value) {
	direction := types.Compare(types.Interval, step, types.Value{})
	for value := start; types.Compare(t, value, stop) != direction; {
		if len(rows) == maxMonthSteps {
			failf(at, sqlerr.LimitExceeded, "a series that steps by months can have at most %d values", maxMonthSteps)
		}
		b.expand(1, at)
		rows = append(rows, []types.Value{value})
		value = evaluate(call("+", at, expr.Const(value, t), expr.Const(step, types.Interval)), t, at)
	}
	return rows
}

func (b *binder) counter(counts protocol.Series) (*plan.Node, *expr.Expr) {
	id := b.tree.NewColumn(seriesName, types.Int64)
	return plan.New(&plan.Series{Column: id, Range: counts}), b.tree.Ref(id)
}

func (b *binder) computedSeries(counter *plan.Node, value *expr.Expr) relation {
	return relation{columns: []column{{name: seriesName}}}.as(b.tree.Materialize(counter, []*expr.Expr{value}, []string{seriesName}))
}

func (b *binder) listedSeries(t types.Type, rows [][]types.Value) relation {
	id := b.tree.NewColumn(seriesName, t)
	return relation{plan.New(&plan.Values{Columns: []int{id}, Rows: rows}), []column{{name: seriesName, id: id}}}
}
