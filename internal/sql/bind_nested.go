package sql

import (
	"math"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func listOf(elements []*expr.Expr, at int32) *expr.Expr {
	e, err := expr.List(elements)
	check(err, at)
	return e
}

func structOf(names []string, values []*expr.Expr, at int32) *expr.Expr {
	refuse(len(values) == 0, "a struct without fields", at)
	e, err := expr.Struct(names, values)
	check(err, at)
	return e
}

// constructor binds the calls that take named arguments or none. For any other it returns nil.
func (q *block) constructor(name string, f *pg.FuncCall) *expr.Expr {
	switch {
	case name == "list_value" && len(f.Args) == 0:
		return listOf(nil, f.Location)
	case name == "map" && len(f.Args) == 0:
		return call(name, f.Location, listOf(nil, f.Location), listOf(nil, f.Location))
	case name != "struct_pack":
		return nil
	}
	names, values := make([]string, len(f.Args)), make([]*expr.Expr, len(f.Args))
	for i, arg := range f.Args {
		if named := arg.GetNamedArgExpr(); named != nil {
			names[i], values[i] = named.Name, q.expr(named.Arg)
		} else if arg.GetColumnRef() != nil {
			names[i], values[i] = q.outputName(arg), q.expr(arg)
		} else {
			fail(sqlerr.New(sqlerr.Syntax, "a field of struct_pack needs a name").WithHint("write name := value"), location(arg))
		}
	}
	return structOf(names, values, f.Location)
}

// reference finds the column that a dotted name starts with, and returns the fields that follow it.
// A table's column comes before a struct's field of the same spelling.
func (q *block) reference(ref *pg.ColumnRef) (c column, s *scope, fields []*pg.Node) {
	ref = q.withoutSchema(ref)
	parts, at := stringsOf(ref.Fields), ref.Location
	if len(parts) > 1 && (q.hasColumn(parts[0], parts[1]) || !q.hasStruct(parts[0])) {
		c, s = q.lookUp(q.scope, parts[0], parts[1], at)
		return c, s, ref.Fields[2:]
	}
	c, s = q.lookUp(q.scope, "", parts[0], at)
	return c, s, ref.Fields[1:]
}

// withoutSchema drops a schema, and a database before it, from a name that goes on with a table and a column or a star.
func (q *block) withoutSchema(ref *pg.ColumnRef) *pg.ColumnRef {
	if len(ref.GetFields()) < 3 {
		return ref
	}
	switch parts := stringsOf(ref.Fields); {
	case q.hasTable(parts[0]) || q.hasStruct(parts[0]):
	case len(parts) > 3 && isSchema(parts[1]) && (!isSchema(parts[0]) || !q.hasTable(parts[1])):
		q.checkDatabase(parts[0], ref.Location)
		return &pg.ColumnRef{Fields: ref.Fields[2:], Location: ref.Location}
	case isSchema(parts[0]):
		return &pg.ColumnRef{Fields: ref.Fields[1:], Location: ref.Location}
	}
	return ref
}

// inScope reports whether any level of the query has a name, as the test decides.
func (q *block) inScope(name string, has func(s *scope, matches func(string) bool) bool) bool {
	for _, matches := range q.matchers(name) {
		for s := q.scope; s != nil; s = s.parent {
			if has(s, matches) {
				return true
			}
		}
	}
	return false
}

func (q *block) hasTable(name string) bool {
	return q.inScope(name, func(s *scope, matches func(string) bool) bool {
		return slices.ContainsFunc(s.tables, func(t namedTable) bool { return matches(t.name) })
	})
}

func (q *block) hasStruct(name string) bool {
	return q.inScope(name, func(s *scope, matches func(string) bool) bool {
		return slices.ContainsFunc(s.columns, func(c column) bool { return matches(c.name) && q.tree.Ref(c.id).Type.Kind == types.KindStruct })
	})
}

func (q *block) hasColumn(qualifier, name string) bool {
	if !q.hasTable(qualifier) {
		return false
	}
	table, _ := q.lookUpTable(q.scope, qualifier, -1)
	return slices.ContainsFunc(q.matchers(name), func(matches func(string) bool) bool {
		return slices.ContainsFunc(table.columns, func(c column) bool { return matches(c.name) })
	})
}

func fieldOf(e *expr.Expr, name string, at int32) *expr.Expr {
	if e.Type.Kind != types.KindStruct {
		failf(at, sqlerr.TypeMismatch, "cannot take the field %q of type %s, which is not a struct", name, e.Type)
	}
	return call("struct_extract", at, e, expr.Const(types.TextValue(name), types.Text))
}

// path applies field selections and subscripts. Each prefix of them may be what is grouped by.
func (q *block) path(start func() *expr.Expr, steps []*pg.Node, at int32) *expr.Expr {
	firstUse := len(q.uses)
	e := start()
	for _, step := range steps {
		refuse(step.GetAStar() != nil, "* inside an expression", at)
		if index := step.GetAIndices(); index != nil {
			e = q.subscript(e, index, at)
		} else {
			e = fieldOf(e, step.GetString_().GetSval(), at)
		}
		e = q.grouped(e, firstUse)
	}
	return e
}

func (q *block) subscript(e *expr.Expr, index *pg.A_Indices, at int32) *expr.Expr {
	bound := func(n *pg.Node, absent int64) *expr.Expr {
		if n == nil {
			return expr.Const(types.IntValue(absent), types.Int64)
		}
		place := q.expr(n)
		if !place.Type.IsInteger() && place.Type != types.Unknown {
			failf(location(n), sqlerr.TypeMismatch, "a list's subscript must be an integer, not type %s", place.Type)
		}
		return place
	}
	switch kind := e.Type.Kind; {
	case kind == types.KindList && index.IsSlice:
		return call("list_slice", at, e, bound(index.Lidx, 1), bound(index.Uidx, math.MaxInt32))
	case kind == types.KindList:
		return call("list_extract", at, e, bound(index.Uidx, 0))
	case e.Type.IsJSON() && !index.IsSlice:
		return call("->", at, e, q.expr(index.Uidx))
	case kind == types.KindMap && !index.IsSlice:
		return call("map_extract_value", at, e, q.expr(index.Uidx))
	case kind == types.KindStruct && !index.IsSlice:
		return call("struct_extract", at, e, q.expr(index.Uidx))
	}
	failf(at, sqlerr.TypeMismatch, "type %s cannot take this subscript", e.Type)
	return nil
}

// starredStruct returns the syntax of s if n is (s).* or s.* for a struct, and otherwise nil.
func (q *block) starredStruct(n *pg.Node) *pg.Node {
	if path := n.GetAIndirection(); path != nil {
		if last := len(path.Indirection) - 1; path.Indirection[last].GetAStar() != nil {
			return &pg.Node{Node: &pg.Node_AIndirection{AIndirection: &pg.A_Indirection{Arg: path.Arg, Indirection: path.Indirection[:last]}}}
		}
	}
	ref := q.withoutSchema(n.GetColumnRef())
	last := len(ref.GetFields()) - 1
	if last < 1 || ref.Fields[last].GetAStar() == nil {
		return nil
	}
	if name := stringsOf(ref.Fields)[0]; last == 1 && (q.hasTable(name) || !q.hasStruct(name)) {
		return nil
	}
	return pg.MakeColumnRefNode(ref.Fields[:last], ref.Location)
}

// expandFields returns a target for each field of a struct. As in PostgreSQL, the struct is computed for each.
func (q *block) expandFields(whole *pg.Node, at int32) (targets []target) {
	// Only the type is wanted now, so what binding adds to the block is taken back.
	saved, uses := *q, len(q.uses)
	q.clause, q.steps, q.zip, q.grouping = "SELECT", nil, nil, &grouping{}
	t := q.expr(whole).Type
	*q, q.uses = saved, q.uses[:uses]
	if t.Kind != types.KindStruct {
		failf(at, sqlerr.TypeMismatch, "cannot take the fields of type %s, which is not a struct", t)
	}
	for field := range t.EachChild {
		q.expand(1, at)
		path := &pg.A_Indirection{Arg: whole, Indirection: []*pg.Node{pg.MakeStrNode(field.Name)}}
		targets = append(targets, target{column: column{name: field.Name}, syntax: &pg.Node{Node: &pg.Node_AIndirection{AIndirection: path}}, at: at})
	}
	return targets
}

// elementsOf counts a constant list's elements before it makes an expression of each: a parameter may have millions.
func (b *binder) elementsOf(list *expr.Expr, at int32) []*expr.Expr {
	b.expand(nested.Value(list.Value.Text).Items().Count(), at)
	return expr.Elements(list)
}

// overList compares a value with any or all elements of a list that is not written out.
func (q *block) overList(op string, all bool, subject, list *pg.Node, at int32) *expr.Expr {
	value, elements := q.expr(subject), q.expr(list)
	if elements.Type == types.Unknown {
		elements = cast(elements, types.List(value.Type.Settled()), at)
	}
	if elements.Type.Kind == types.KindList && elements.Kind == expr.KindConst && !elements.Value.Null {
		items := q.elementsOf(elements, at)
		return q.quantified(op, all, []*expr.Expr{value}, len(items), func(i int) []*expr.Expr { return items[i : i+1] }, at)
	}
	e, err := expr.Quantified(op, all, value, elements)
	check(err, at)
	return e
}
