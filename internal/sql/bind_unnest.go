package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const unnestName = "unnest"

// A zip is lists that are unnested side by side.
type zip struct {
	// steps are those that the lists need.
	steps   []step
	lists   []plan.Definition
	explode plan.Explode
	// items has the columns that each list gives.
	items [][]column
	// layered says that a list comes from another unnest.
	layered bool
}

func (b *binder) newZip() *zip {
	return &zip{explode: plan.Explode{Ordinal: b.tree.NewColumn("ordinality", types.Int64)}}
}

// addToZip returns the columns for a list's elements, or for a map's keys and values. A list is unnested once, however often it is named.
func (b *binder) addToZip(z *zip, list *expr.Expr, at int32) (items []column) {
	if list.Type == types.Unknown {
		list = cast(list, types.List(types.Text), at)
	}
	if list.Type.Kind != types.KindList && list.Type.Kind != types.KindMap {
		err := sqlerr.New(sqlerr.UndefinedFunction, "unnest takes a list or a map, not type %s", list.Type)
		if list.Type.Kind == types.KindStruct {
			err = err.WithHint("(s).* gives the fields of a struct s")
		}
		fail(err, at)
	}
	list = cast(list, list.Type.Settled(), at)
	if i := slices.IndexFunc(z.lists, func(d plan.Definition) bool { return expr.Same(d.Expr, list) }); i >= 0 {
		return z.items[i]
	}
	for child := range list.Type.EachChild {
		if list.Type.Kind == types.KindList {
			child.Name = unnestName
		}
		id := b.tree.NewColumn(child.Name, child.Type)
		items, z.explode.Items = append(items, column{name: child.Name, id: id}), append(z.explode.Items, id)
	}
	d := b.tree.Define("", list)
	z.lists, z.explode.Lists, z.items = append(z.lists, d), append(z.explode.Lists, d.Column), append(z.items, items)
	return items
}

func (z *zip) over(input *plan.Node) *plan.Node {
	return plan.New(&z.explode, plan.Extend(apply(input, z.steps), z.lists...))
}

// unnestInFrom binds unnest(list, ...) [WITH ORDINALITY].
func (b *binder) unnestInFrom(item *pg.RangeFunction, f *pg.FuncCall, lateral *scope) (r relation) {
	if len(f.Args) == 0 || len(f.Args) > maxFromItems {
		failf(f.Location, sqlerr.UndefinedFunction, "unnest takes from 1 to %d lists or maps", maxFromItems)
	}
	q, z := b.newBlock(lateral, "functions in FROM"), b.newZip()
	for _, arg := range f.Args {
		r.columns = append(r.columns, b.addToZip(z, q.expr(arg), f.Location)...)
	}
	if len(r.columns) == 1 && item.Alias != nil {
		r.columns[0].name = item.Alias.Aliasname
	}
	if item.Ordinality {
		r.columns = append(r.columns, column{name: "ordinality", id: z.explode.Ordinal})
	}
	z.steps = q.takeSteps()
	r.node = z.over(plan.OneRow())
	return r
}

// unnestCall binds unnest in a select list, GROUP BY or ORDER BY. As in PostgreSQL, the calls of one clause run side by side.
// A map gives structs of key and value.
func (q *block) unnestCall(f *pg.FuncCall) *expr.Expr {
	checkPlainCall(unnestName, f)
	switch {
	case q.inAggregate || !slices.Contains([]string{"SELECT", "GROUP BY", "ORDER BY"}, q.clause):
		fail(sqlerr.New(sqlerr.Unsupported, "unnest is not allowed in an aggregate, or outside FROM, GROUP BY, ORDER BY and the select list").
			WithHint("move it to FROM, as in FROM t, unnest(t.list) AS x"), f.Location)
	case len(f.Args) != 1:
		failf(f.Location, sqlerr.UndefinedFunction, "outside FROM, unnest takes one list or map")
	}
	refuse(q.clause == "SELECT" && !q.seriesAllowed && q.zip == nil, "unnest beside generate_series in the select list", f.Location)
	z, before := q.zip, q.takeSteps()
	q.zip, q.seriesAllowed = nil, q.clause == "SELECT"
	list := q.expr(f.Args[0])
	needed, layered := q.takeSteps(), q.zip != nil
	if q.steps = before; z == nil {
		z = q.newZip()
		q.steps = append(q.steps, z.over)
	}
	q.zip, q.seriesAllowed = z, false
	z.steps, z.layered = append(z.steps, needed...), z.layered || layered
	items := q.addToZip(z, list, f.Location)
	refuse(z.layered && len(z.lists) > 1, "an unnest within an unnest, beside another one,", f.Location)
	if len(items) == 1 {
		return q.tree.Ref(items[0].id)
	}
	return structOf([]string{items[0].name, items[1].name}, []*expr.Expr{q.tree.Ref(items[0].id), q.tree.Ref(items[1].id)}, f.Location)
}
