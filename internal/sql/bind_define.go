package sql

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func (b *binder) needWarehouse(at int32) {
	refuse(b.env.Warehouse == nil, "storing a table or a view without a warehouse", at)
}

// newTable starts a CREATE TABLE. It returns nil if IF NOT EXISTS leaves nothing to do.
func (b *binder) newTable(ref *pg.RangeVar, ifNotExists bool) *Write {
	at := ref.Location
	if ref.Relpersistence != "p" || b.schemaOf(ref) == sessionSchema {
		fail(sqlerr.New(sqlerr.Unsupported, "a temporary or unlogged table is not supported").WithHint("write CREATE TABLE or CREATE TEMP VIEW"), at)
	}
	if b.needWarehouse(at); b.source.replacesTable {
		fail(sqlerr.New(sqlerr.Unsupported, "CREATE OR REPLACE TABLE is not supported").WithHint("write DROP TABLE IF EXISTS first"), at)
	}
	if b.findStored(ref.Relname, at) == nil {
		return &Write{Table: ref.Relname, Create: &catalog.Definition{Name: ref.Relname}, IfNotExists: ifNotExists}
	} else if !ifNotExists {
		failf(at, sqlerr.Duplicate, "relation %q already exists", ref.Relname)
	}
	return nil
}

func (b *binder) createTable(s *pg.CreateStmt) Statement {
	at := s.Relation.Location
	refuse(len(s.InhRelations) > 0, "INHERITS or PARTITION OF", at)
	refuse(s.Partspec != nil, "PARTITION BY", s.Partspec.GetLocation())
	refuse(s.OfTypename != nil || len(s.Options) > 0 || s.Tablespacename != "" || s.AccessMethod != "" || s.Oncommit > pg.OnCommitAction_ONCOMMIT_NOOP,
		"OF, WITH, USING, TABLESPACE or ON COMMIT on a table", at)
	w := b.newTable(s.Relation, s.IfNotExists)
	if w == nil {
		return &Drop{}
	}
	var keys []*pg.Constraint
	for _, element := range s.TableElts {
		if c := element.GetColumnDef(); c != nil {
			defined, own := b.columnDefinition(c)
			w.Create.Columns, keys = append(w.Create.Columns, defined), append(keys, own...)
			continue
		}
		refuse(element.GetConstraint() == nil, "LIKE in CREATE TABLE", location(element))
		checkConstraint(element.GetConstraint(), pg.ConstrType_CONSTR_PRIMARY)
		keys = append(keys, element.GetConstraint())
	}
	checkColumns(w.Create.Columns, at)
	if len(keys) > 1 {
		fail(sqlerr.New(sqlerr.BadDefinition, "table %q has more than one primary key", w.Table).
			WithHint("for a key of several columns write PRIMARY KEY (a, b)"), keys[1].Location)
	}
	for _, key := range keys {
		w.Create.Key, w.Create.KeyName = b.columnList(w.Create, stringsOf(key.Keys), key.Location), key.Conname
		for _, c := range w.Create.Key {
			w.Create.Columns[c].NotNull = true
		}
	}
	return w
}

func checkColumns(columns []catalog.ColumnDefinition, at int32) {
	if len(columns) == 0 || len(columns) > maxOutputs {
		failf(at, sqlerr.BadDefinition, "a table must have from 1 to %d columns", maxOutputs)
	}
	checkDistinctNames(columnNames(columns), at)
}

func checkConstraint(c *pg.Constraint, allowed ...pg.ConstrType) {
	kind := strings.ReplaceAll(strings.TrimPrefix(strings.TrimPrefix(c.Contype.String(), "CONSTR_"), "ATTR_"), "_", " ")
	refuse(!slices.Contains(allowed, c.Contype), "the constraint "+strings.Replace(kind, "FOREIGN", "FOREIGN KEY", 1), c.Location)
	refuse(c.Deferrable || len(c.Including)+len(c.Options) > 0 || c.Indexname != "" || c.Indexspace != "", "an option on a primary key", c.Location)
}

// columnDefinition also returns the column's PRIMARY KEY clauses, as a table's would be.
func (b *binder) columnDefinition(c *pg.ColumnDef) (defined catalog.ColumnDefinition, keys []*pg.Constraint) {
	refuse(c.CollClause != nil, "COLLATE", c.CollClause.GetLocation())
	refuse(c.Compression != "" || c.StorageName != "" || len(c.Fdwoptions) > 0, "an option on a column", c.Location)
	t := declaredType(c.TypeName)
	defined = catalog.ColumnDefinition{Name: c.Colname, Type: storedType(t)}
	if t == types.Text && len(c.TypeName.Typmods) == 1 {
		defined.MaxLength = int(c.TypeName.Typmods[0].GetAConst().GetIval().GetIval())
	}
	nullable := false
	for _, n := range c.Constraints {
		constraint := n.GetConstraint()
		checkConstraint(constraint, pg.ConstrType_CONSTR_NULL, pg.ConstrType_CONSTR_NOTNULL, pg.ConstrType_CONSTR_DEFAULT, pg.ConstrType_CONSTR_PRIMARY)
		switch constraint.Contype {
		case pg.ConstrType_CONSTR_PRIMARY:
			keys = append(keys, &pg.Constraint{Conname: constraint.Conname, Keys: []*pg.Node{pg.MakeStrNode(c.Colname)}, Location: c.Location})
		case pg.ConstrType_CONSTR_NOTNULL:
			defined.NotNull = true
		case pg.ConstrType_CONSTR_NULL:
			nullable = true
		default:
			if defined.Default != "" {
				failf(constraint.Location, sqlerr.Syntax, "column %q has more than one default", c.Colname)
			}
			defined.Default = b.defaultText(constraint.RawExpr, defined)
		}
	}
	if nullable && defined.NotNull {
		failf(c.Location, sqlerr.Syntax, "column %q is declared both NULL and NOT NULL", c.Colname)
	}
	if defined.Default == "NULL" { // so that adding the column does not write the table again
		defined.Default = ""
	}
	return defined, keys
}

// storedType widens smallint, which Iceberg lacks.
func storedType(t types.Type) types.Type {
	children := slices.Clone(t.Children())
	for i := range children {
		children[i].Type = storedType(children[i].Type)
	}
	switch t.Kind {
	case types.KindInt16:
		return types.Int32
	case types.KindList:
		return types.List(children[0].Type)
	case types.KindMap:
		return types.Map(children[0].Type, children[1].Type)
	case types.KindStruct:
		return types.Struct(children)
	}
	return t
}

// defaultText checks a default, and returns it as it is stored.
func (b *binder) defaultText(n *pg.Node, c catalog.ColumnDefinition) string {
	params := b.params
	b.params = nil
	assign(b.constant(n, "DEFAULT", nil), c, location(n))
	b.params = params
	query := &pg.SelectStmt{TargetList: []*pg.Node{pg.MakeResTargetNodeWithVal(n, 0)}, Op: pg.SetOperation_SETOP_NONE}
	text, err := pg.Deparse(&pg.ParseResult{Version: b.source.version, Stmts: []*pg.RawStmt{{Stmt: &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}}}})
	if err != nil {
		failf(location(n), sqlerr.TooComplex, "the default of column %q cannot be stored: %v", c.Name, err)
	}
	return strings.TrimPrefix(text, "SELECT ")
}

// defaultOf returns a column's default, computed anew for each row.
func (b *binder) defaultOf(c catalog.ColumnDefinition, at int32) *expr.Expr {
	if c.Default == "" {
		return expr.Const(types.Null, c.Type)
	}
	if b.defaults[c] == nil {
		b.defaults[c] = b.bindDefault(c, at)
	}
	return b.defaults[c]
}

func (b *binder) bindDefault(c catalog.ColumnDefinition, at int32) *expr.Expr {
	defer catch(func(err *sqlerr.Error) { failf(at, err.Code, "in the default of column %q: %s", c.Name, err.Message) })
	checked, err := Check("VALUES (" + c.Default + ")")
	check(err, at)
	b.expand(int(checked.ownCost()/bytesPerToken), at)
	parsed, err := Parse(checked)
	check(err, at)
	source, params, rows := b.source, b.params, parsed.root.GetSelectStmt().GetValuesLists()
	refuse(len(rows) != 1, "what is not an expression", at)
	b.source, b.params = parsed, nil
	e := assign(b.constant(rows[0].GetList().Items[0], "DEFAULT", nil), c, at)
	b.source, b.params = source, params
	return e
}

func (b *binder) createTableAs(s *pg.CreateTableAsStmt) Statement {
	into, at := s.Into, s.Into.Rel.Location
	refuse(s.Objtype != pg.ObjectType_OBJECT_TABLE, "CREATE MATERIALIZED VIEW", 0)
	refuse(len(into.Options) > 0 || into.TableSpaceName != "" || into.AccessMethod != "" || into.OnCommit > pg.OnCommitAction_ONCOMMIT_NOOP,
		"WITH, USING, TABLESPACE or ON COMMIT on a table", at)
	w := b.newTable(into.Rel, s.IfNotExists)
	if w == nil {
		return &Drop{}
	}
	r := b.query(s.Query, nil).renamed(w.Table, into.ColNames, at)
	for _, c := range b.setResult(r) {
		w.Create.Columns = append(w.Create.Columns, catalog.ColumnDefinition{Name: c.Name, Type: storedType(c.Type)})
	}
	if checkColumns(w.Create.Columns, at); !into.SkipData {
		d := destination{Definition: w.Create, at: at}
		b.writeOnly(w, d, b.conform(d, r, everyColumn(d.Definition)))
	}
	return w
}
