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
// Each run of constant rows is one node, and each other row a branch of a union.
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
	var run *plan.Values
	for i, row := range rows {
		if slices.ContainsFunc(row, func(e *expr.Expr) bool { return e.Kind != expr.KindConst }) {
			b.expand(len(row), -1)
			run, branches = nil, append(branches, shape.as(b.tree.Materialize(apply(plan.OneRow(), steps[i]), row, shape.names())))
			continue
		}
		if run == nil {
			run = &plan.Values{}
			for c, e := range row {
				run.Columns = append(run.Columns, b.tree.NewColumn(shape.columns[c].name, e.Type))
			}
			branches = append(branches, shape.as(plan.New(run), run.Columns))
		}
		values := make([]types.Value, len(row))
		for c, e := range row {
			values[c] = e.Value
		}
		run.Rows = append(run.Rows, values)
	}
	return b.union(branches)
}
