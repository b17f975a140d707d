package sql

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// The schemas that a name may be qualified by.
const (
	sessionSchema   = syscatalog.SessionSchema
	warehouseSchema = syscatalog.WarehouseSchema
)

// named is a table or a view, of the session or of the warehouse.
type named struct {
	name  string
	table *catalog.Table
	view  *View
	// stored says that it is the warehouse's.
	stored bool
}

func isSchema(name string) bool {
	return name == sessionSchema || name == warehouseSchema || syscatalog.IsSchema(name)
}

// checkDatabase lets a name start with the session's database. Any name opens the one warehouse, so a view that is
// being read may have that of the session which made it.
func (b *binder) checkDatabase(name string, at int32) {
	if name == "" || slices.Contains(slices.Collect(maps.Values(b.parsedViews)), b.source) {
		return
	}
	if current := b.catalog(at).Engine.Connection().Database; name != current {
		fail(sqlerr.New(sqlerr.Unsupported, "a reference to another database, %q, is not supported", name).WithHint("this session's is %q", current), at)
	}
}

func (b *binder) schemaOf(ref *pg.RangeVar) string {
	b.checkDatabase(ref.Catalogname, ref.Location)
	if syscatalog.IsSchema(ref.Schemaname) {
		failf(ref.Location, sqlerr.Forbidden, "the schema %q is the system's, and can only be read", ref.Schemaname)
	}
	refuse(ref.Schemaname != "" && !isSchema(ref.Schemaname), "the schema "+strconv.Quote(ref.Schemaname), ref.Location)
	return ref.Schemaname
}

// table binds the name of a CTE, a view or a table, or a path.
func (b *binder) table(ref *pg.RangeVar, outer *scope) relation {
	if path, ok := b.source.paths[int(ref.Location)]; ok {
		return b.files(source.Request{Patterns: []string{path}}, ref.Location)
	}
	if syscatalog.IsSchema(ref.Schemaname) {
		b.checkDatabase(ref.Catalogname, ref.Location)
		return b.catalogRelation(ref.Schemaname, ref.Relname, ref.Location)
	}
	var ctes []*cte
	for s := outer; s != nil && ref.Schemaname == ""; s = s.parent {
		ctes = append(ctes, s.ctes...)
	}
	for i, matches := range b.matchers(ref.Relname) {
		if at := slices.IndexFunc(ctes, func(c *cte) bool { return matches(c.name) }); at >= 0 {
			return b.readCTE(ctes[at], ref.Location)
		}
		if found := b.find(ref, i > 0); found != nil && found.view != nil {
			return b.view(found, ref.Location)
		} else if found != nil {
			return b.scan(found.table)
		}
	}
	if ref.Schemaname == "" && syscatalog.Definition(syscatalog.CatalogSchema, ref.Relname) != "" {
		return b.catalogRelation(syscatalog.CatalogSchema, ref.Relname, ref.Location)
	}
	var names []string
	for _, c := range ctes {
		names = append(names, c.name)
	}
	b.failAbsent("relation", ref, names...)
	return relation{}
}

func (b *binder) failAbsent(kind string, ref *pg.RangeVar, candidates ...string) {
	err := sqlerr.New(sqlerr.UndefinedTable, "%s %q does not exist", kind, ref.Relname)
	if b.inStoredView && (b.env.Views[ref.Relname] != nil || b.env.Tables[ref.Relname] != nil) {
		fail(err.WithHint("a stored view cannot read what belongs to a session; write CREATE TEMP VIEW"), ref.Location)
	}
	fail(suggesting(err, ref.Relname, append(candidates, b.names(ref)...)), ref.Location)
}

// resolve finds a table or a view as a query would, or returns nil.
func (b *binder) resolve(ref *pg.RangeVar) *named {
	found := b.find(ref, false)
	if found == nil && b.source.unquoted[ref.Relname] {
		found = b.find(ref, true)
	}
	return found
}

// find looks for exactly that name or, with anyCase, for the only one that differs in case. The session hides the warehouse.
func (b *binder) find(ref *pg.RangeVar, anyCase bool) *named {
	name, schema := ref.Relname, b.schemaOf(ref)
	if anyCase {
		alike := slices.DeleteFunc(b.names(ref), func(known string) bool { return !strings.EqualFold(truncated(known), name) })
		if len(alike) != 1 {
			return nil
		}
		name = alike[0]
	}
	if view, table := b.env.Views[name], b.env.Tables[name]; (view != nil || table != nil) && schema != warehouseSchema && !b.inStoredView {
		return &named{name: name, view: view, table: table}
	}
	if schema == sessionSchema {
		return nil
	}
	return b.findStored(name, ref.Location)
}

// findStored asks the warehouse once for each name, so that a statement sees one state of a table.
func (b *binder) findStored(name string, at int32) *named {
	if found, asked := b.stored[name]; asked || b.env.Warehouse == nil {
		return found
	}
	table, query, err := b.env.Warehouse.Find(b.ctx, name)
	check(err, at)
	var found *named
	if table != nil {
		found = &named{name: name, table: table, stored: true}
	} else if query != "" {
		definition, err := Check("CREATE VIEW v AS " + query)
		check(err, at)
		found = &named{name: name, view: &View{definition: definition}, stored: true}
	}
	b.stored[name] = found
	return found
}

// names returns those that ref's schema has.
func (b *binder) names(ref *pg.RangeVar) (names []string) {
	if ref.Schemaname != sessionSchema && b.env.Warehouse != nil {
		tables, views, err := b.env.Warehouse.Names(b.ctx)
		check(err, ref.Location)
		names = slices.Concat(tables, views)
	}
	if ref.Schemaname != warehouseSchema && !b.inStoredView {
		names = slices.AppendSeq(slices.AppendSeq(names, maps.Keys(b.env.Views)), maps.Keys(b.env.Tables))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// showTables lists the tables and views that a query can name.
func (b *binder) showTables() Statement {
	var rows [][]types.Value
	for _, name := range b.names(&pg.RangeVar{Location: -1}) {
		rows = append(rows, []types.Value{types.TextValue(name)})
	}
	return &Query{Columns: b.setResult(b.constantRows([]types.Column{{Name: "name", Type: types.Text}}, rows)), Tree: b.tree}
}

// storedTable finds a table of the warehouse. If there is none it fails, or with missingOK returns nil.
func (b *binder) storedTable(ref *pg.RangeVar, missingOK bool) *named {
	found := b.resolve(ref)
	switch {
	case found == nil && !missingOK:
		b.failAbsent("table", ref)
	case found != nil && found.view != nil:
		failf(ref.Location, sqlerr.WrongObjectType, "%q is a view, not a table", found.name)
	case found != nil && !found.stored:
		failf(ref.Location, sqlerr.WrongObjectType, "%q was registered by the program, and cannot be changed", found.name)
	}
	return found
}

// history binds snapshots('t'), and table_at('t', snapshot or time).
func (b *binder) history(function string, f *pg.FuncCall, outer *scope) relation {
	args, at := b.constants(f.Args, function, outer), f.Location
	if len(args) != map[string]int{"snapshots": 1, "table_at": 2}[function] {
		fail(sqlerr.New(sqlerr.UndefinedFunction, "wrong number of arguments for %s", function).
			WithHint("write snapshots('t'), table_at('t', snapshot_id) or table_at('t', timestamp)"), at)
	}
	ref := &pg.RangeVar{Schemaname: warehouseSchema, Relname: evaluate(args[0], types.Text, at).Text, Location: at}
	if found := b.find(ref, true); found != nil && b.find(ref, false) == nil {
		ref.Relname = found.name
	}
	name := b.storedTable(ref, false).name
	if function == "snapshots" {
		return b.snapshots(name, at)
	}
	var when catalog.At
	// A quoted literal or a parameter may be either.
	id, notNumber := types.Parse(types.Int64, args[1].Value.Text)
	switch t := args[1].Type; {
	case evaluate(args[1], t, at).Null:
		failf(at, sqlerr.BadParameter, "the snapshot for table_at is NULL")
	case t == types.Unknown && notNumber == nil:
		when.Snapshot = id.Int()
	case t.IsNumeric():
		when.Snapshot = evaluate(args[1], types.Int64, at).Int()
	default:
		when.Time = time.UnixMicro(evaluate(args[1], types.TimestampTZ, at).Int())
	}
	table, err := b.env.Warehouse.TableAt(b.ctx, name, when)
	check(err, at)
	return b.scan(table)
}

func (b *binder) snapshots(table string, at int32) relation {
	snapshots, err := b.env.Warehouse.Snapshots(b.ctx, table)
	check(err, at)
	b.expand(len(snapshots), at)
	var rows [][]types.Value
	for _, s := range snapshots {
		parent := types.IntValue(s.Parent)
		if s.Parent == 0 {
			parent = types.Null
		}
		rows = append(rows, []types.Value{
			types.IntValue(s.ID), parent, types.IntValue(s.Time.UnixMicro()), types.TextValue(s.Operation),
			types.IntValue(s.Rows), types.IntValue(s.DataFiles), types.IntValue(s.DeleteFiles),
		})
	}
	return b.constantRows([]types.Column{
		{Name: "snapshot_id", Type: types.Int64}, {Name: "parent_id", Type: types.Int64}, {Name: "committed_at", Type: types.TimestampTZ},
		{Name: "operation", Type: types.Text}, {Name: "row_count", Type: types.Int64},
		{Name: "data_files", Type: types.Int64}, {Name: "delete_files", Type: types.Int64},
	}, rows)
}

func (b *binder) constantRows(columns []types.Column, rows [][]types.Value) relation {
	values := &plan.Values{Rows: rows}
	r := relation{node: plan.New(values)}
	for _, c := range columns {
		id := b.tree.NewColumn(c.Name, c.Type)
		values.Columns, r.columns = append(values.Columns, id), append(r.columns, column{name: c.Name, id: id})
	}
	return r
}

// describe lists a query's columns, and what a table's definition says of them.
func (b *binder) describe(n *pg.Node) Statement {
	r := b.query(n, nil)
	definition := &catalog.Definition{Columns: make([]catalog.ColumnDefinition, len(r.columns))}
	if scan, ok := r.node.Op.(*plan.Scan); ok && scan.Table.Definition != nil && slices.Equal(scan.Columns, r.ids()) {
		definition = scan.Table.Definition
	}
	textOrNull := func(text string) types.Value { return types.Value{Null: text == "", Text: text} }
	rows := make([][]types.Value, len(r.columns))
	for i, c := range r.columns {
		defined, typeName, nullable, key := definition.Columns[i], b.tree.Ref(c.id).Type.String(), "YES", ""
		if c.unreadable != "" {
			typeName = "unsupported: " + c.unreadable
		} else if defined.MaxLength > 0 {
			typeName = "varchar(" + strconv.Itoa(defined.MaxLength) + ")"
		}
		if defined.NotNull {
			nullable = "NO"
		}
		if slices.Contains(definition.Key, i) {
			key = "PRI"
		}
		rows[i] = []types.Value{types.TextValue(c.name), types.TextValue(typeName), types.TextValue(nullable), textOrNull(key), textOrNull(defined.Default)}
	}
	var columns []types.Column
	for _, name := range []string{"column_name", "column_type", "null", "key", "default"} {
		columns = append(columns, types.Column{Name: name, Type: types.Text})
	}
	return &Query{Columns: b.setResult(b.constantRows(columns, rows)), Tree: b.tree}
}
