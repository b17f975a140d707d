package sql

import (
	"slices"
	"strconv"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func (b *binder) values(lists []*pg.Node, outer *scope) relation {
	return b.valueRows(lists, nil, outer, (*block).exprs)
}

// valueRows binds a VALUES list, whose columns are numbered if names is nil.
// Each run of rows that differ only in their constants is a branch of a union, and so is each other row.
func (b *binder) valueRows(lists []*pg.Node, names []string, outer *scope, bindRow func(*block, []*pg.Node) []*expr.Expr) relation {
	q := b.newBlock(outer, "VALUES")
	rows, steps := make([][]*expr.Expr, len(lists)), make([][]step, len(lists))
	for i, list := range lists {
		if len(list.GetList().Items) != len(lists[0].GetList().Items) {
			failf(location(list), sqlerr.Syntax, "VALUES lists must all be the same length")
		}
		rows[i] = bindRow(q, list.GetList().Items)
		steps[i] = q.takeSteps()
	}
	unifyRows(rows, "VALUES", location(lists[0]))
	shape := relation{columns: make([]column, len(rows[0]))}
	for i := range shape.columns {
		if shape.columns[i].name = "column" + strconv.Itoa(i+1); names != nil {
			shape.columns[i].name = names[i]
		}
	}
	var branches []relation
	for first, end := 0, 1; first < len(rows); first, end = end, end+1 {
		for steps[first] == nil && end < len(rows) && steps[end] == nil && slices.EqualFunc(rows[first], rows[end], constantOrSame) {
			end++
		}
		if row := rows[first]; end == first+1 && slices.ContainsFunc(row, isComputed) {
			b.expand(len(row), -1)
			branches = append(branches, shape.as(b.tree.Materialize(apply(plan.OneRow(), steps[first]), row, shape.names())))
		} else {
			branches = append(branches, shape.as(b.valueRun(rows[first:end], shape.names())))
		}
	}
	return b.union(branches)
}

func isComputed(e *expr.Expr) bool { return e.Kind != expr.KindConst }

func constantOrSame(a, b *expr.Expr) bool { return !isComputed(a) && !isComputed(b) || expr.Same(a, b) }

// valueRun returns rows that differ only in their constants.
func (b *binder) valueRun(rows [][]*expr.Expr, names []string) (*plan.Node, []int) {
	run, outputs := &plan.Values{}, slices.Clone(rows[0])
	for c, e := range outputs {
		if !isComputed(e) {
			run.Columns = append(run.Columns, b.tree.NewColumn(names[c], e.Type))
			outputs[c] = b.tree.Ref(run.Columns[len(run.Columns)-1])
		}
	}
	for _, row := range rows {
		values := make([]types.Value, 0, len(run.Columns))
		for _, e := range row {
			if !isComputed(e) {
				values = append(values, e.Value)
			}
		}
		run.Rows = append(run.Rows, values)
	}
	if len(run.Columns) == len(outputs) {
		return plan.New(run), run.Columns
	}
	return b.tree.Materialize(plan.New(run), outputs, names)
}
