package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// none stands for a column that is not there.
const none = -1

// A destination is the table that a statement writes.
type destination struct {
	*catalog.Definition
	table *catalog.Table
	// alias is the statement's name for it.
	alias string
	at    int32
}

func (b *binder) destination(ref *pg.RangeVar) destination {
	found := b.storedTable(ref, false)
	d := destination{Definition: found.table.Definition, table: found.table, alias: found.name, at: ref.Location}
	if ref.Alias != nil {
		refuse(len(ref.Alias.Colnames) > 0, "renaming the columns of a table that is written", ref.Location)
		d.alias = ref.Alias.Aliasname
	}
	return d
}

func everyColumn(d *catalog.Definition) []int {
	columns := make([]int, len(d.Columns))
	for i := range columns {
		columns[i] = i
	}
	return columns
}

func (b *binder) findColumn(d *catalog.Definition, name string) int {
	for _, matches := range b.matchers(name) {
		if c := slices.IndexFunc(d.Columns, func(c catalog.ColumnDefinition) bool { return matches(c.Name) }); c >= 0 {
			return c
		}
	}
	return none
}

// columnList returns the positions of columns, none of which may be named twice.
func (b *binder) columnList(d *catalog.Definition, names []string, at int32) (columns []int) {
	for _, name := range names {
		c := b.findColumn(d, name)
		if c == none {
			fail(suggesting(sqlerr.New(sqlerr.UndefinedColumn, "column %q of table %q does not exist", name, d.Name), name, columnNames(d.Columns)), at)
		}
		if slices.Contains(columns, c) {
			failf(at, sqlerr.DuplicateColumn, "column %q specified more than once", name)
		}
		columns = append(columns, c)
	}
	return columns
}

// targetColumns is columnList for the columns of an INSERT or a SET.
func (b *binder) targetColumns(d destination, list []*pg.Node) []int {
	names := make([]string, len(list))
	for i, n := range list {
		item := n.GetResTarget()
		refuse(len(item.Indirection) > 0, "assigning to a part of a column, or to a qualified name,", item.Location)
		names[i] = item.Name
		b.columnList(d.Definition, names[i:i+1], item.Location)
	}
	return b.columnList(d.Definition, names, firstLocation(list))
}

// assign converts a value to a column's type.
func assign(e *expr.Expr, c catalog.ColumnDefinition, at int32) *expr.Expr {
	converted, err := expr.Cast(e, c.Type)
	if known := sqlerr.From(err, sqlerr.Internal); err != nil && known.Code == sqlerr.CannotCast {
		failf(at, sqlerr.TypeMismatch, "column %q is of type %s but the value is of type %s", c.Name, c.Type, e.Type)
	} else if err != nil {
		failf(at, known.Code, "column %q: %s", c.Name, known.Message)
	}
	return converted
}

// value binds what is assigned to a column, which may be DEFAULT.
func (q *block) value(n *pg.Node, c catalog.ColumnDefinition) *expr.Expr {
	if keyword := n.GetSetToDefault(); keyword != nil {
		return q.defaultOf(c, keyword.Location)
	}
	e := q.expr(n)
	if e.Type == c.Type {
		return e
	}
	if literal := n.GetAConst(); literal != nil { // the quick way to a position, for long VALUES lists
		return assign(e, c, literal.Location)
	}
	return assign(e, c, location(n))
}

// conform turns rows that have the given columns of a table into whole rows of it.
func (b *binder) conform(d destination, r relation, columns []int) relation {
	values := make([]*expr.Expr, len(d.Columns))
	for i, c := range r.columns {
		if c.checkReadable(d.at); c.literal == nil {
			c.literal = b.tree.Ref(c.id)
		}
		values[columns[i]] = assign(c.literal, d.Columns[columns[i]], d.at)
	}
	return b.wholeRows(d, r.node, b.withDefaults(d, values))
}

func (b *binder) withDefaults(d destination, values []*expr.Expr) []*expr.Expr {
	for c := range values {
		if values[c] == nil {
			values[c] = b.defaultOf(d.Columns[c], d.at)
		}
	}
	return values
}

// wholeRows computes a value for each of a table's columns.
func (b *binder) wholeRows(d destination, input *plan.Node, values []*expr.Expr) relation {
	r := relation{columns: make([]column, len(d.Columns))}
	for c := range r.columns {
		r.columns[c].name = d.Columns[c].Name
	}
	return r.as(b.tree.Materialize(input, values, r.names()))
}

// storedRows scans the table, and returns the column of row ids too.
func (b *binder) storedRows(d destination) (relation, int) {
	r := b.scan(d.table)
	return r, b.tree.RowID(r.node.Op.(*plan.Scan))
}

func (b *binder) refs(columns []column) []*expr.Expr {
	refs := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		refs[i] = b.tree.Ref(c.id)
	}
	return refs
}

// compute adds a column to a node.
func (b *binder) compute(node **plan.Node, name string, e *expr.Expr) int {
	d := b.tree.Define(name, e)
	*node = plan.Extend(*node, d)
	return d.Column
}

func columnNames(columns []catalog.ColumnDefinition) (names []string) {
	for _, c := range columns {
		names = append(names, c.Name)
	}
	return names
}

func (d destination) keyOf(columns []column) (ids []int) {
	for _, c := range d.Key {
		ids = append(ids, columns[c].id)
	}
	return ids
}

func (d destination) dedup(keys []int, repeats protocol.Repeats, gives protocol.DedupOutput) protocol.DedupJoin {
	join := protocol.DedupJoin{BuildKeys: keys, Repeats: repeats, Gives: gives, Table: d.Name}
	for _, c := range d.Key {
		join.KeyNames = append(join.KeyNames, d.Columns[c].Name)
	}
	return join
}
