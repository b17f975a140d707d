package sql

import (
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
)

func (b *binder) alterTable(s *pg.AlterTableStmt) Statement {
	refuse(s.Objtype != pg.ObjectType_OBJECT_TABLE, "ALTER of anything but a table", 0)
	found := b.storedTable(s.Relation, s.MissingOk)
	if found == nil {
		return &Drop{}
	}
	// d and rows follow the table through the changes.
	w, rows := &Write{Table: found.name}, b.scan(found.table)
	d := destination{Definition: &catalog.Definition{Name: found.name, Columns: slices.Clone(found.table.Definition.Columns)}, at: s.Relation.Location}
	for _, n := range s.Cmds {
		switch cmd := n.GetAlterTableCmd(); cmd.Subtype {
		case pg.AlterTableType_AT_AddColumn:
			added, keys := b.columnDefinition(cmd.Def.GetColumnDef())
			refuse(len(keys) > 0, "adding a primary key", location(cmd.Def))
			if slices.ContainsFunc(d.Columns, func(c catalog.ColumnDefinition) bool { return c.Name == added.Name }) {
				if !cmd.MissingOk {
					failf(location(cmd.Def), sqlerr.DuplicateColumn, "column %q of table %q already exists", added.Name, d.Name)
				}
				continue
			}
			d.Columns, w.Alterations = append(d.Columns, added), append(w.Alterations, Alteration{Add: &added})
			// Iceberg v2 has no default for the rows that are there, so they are written again.
			w.Truncate = w.Truncate || added.Default != "" || added.NotNull
		case pg.AlterTableType_AT_DropColumn:
			if cmd.MissingOk && b.findColumn(d.Definition, cmd.Name) < 0 {
				continue
			}
			c := b.columnList(d.Definition, []string{cmd.Name}, -1)[0]
			w.Alterations = append(w.Alterations, Alteration{Column: d.Columns[c].Name})
			if d.Columns = slices.Delete(d.Columns, c, c+1); c < len(rows.columns) {
				rows.columns = slices.Delete(rows.columns, c, c+1)
			}
		default:
			fail(sqlerr.New(sqlerr.Unsupported, "ALTER TABLE with %s is not supported", spaced(strings.TrimPrefix(cmd.Subtype.String(), "AT_"))).
				WithHint("a column can be added, renamed or dropped"), d.at)
		}
	}
	checkColumns(d.Columns, d.at)
	if kept := everyColumn(d.Definition)[:len(rows.columns)]; w.Truncate {
		b.writeOnly(w, d, b.conform(d, rows, kept))
	}
	return w
}

func (b *binder) rename(s *pg.RenameStmt) Statement {
	refuse(s.RenameType != pg.ObjectType_OBJECT_COLUMN || s.RelationType != pg.ObjectType_OBJECT_TABLE, "renaming anything but a table's column", 0)
	found := b.storedTable(s.Relation, s.MissingOk)
	if found == nil {
		return &Drop{}
	}
	definition := found.table.Definition
	c := b.columnList(definition, []string{s.Subname}, -1)[0]
	return &Write{Table: found.name, Alterations: []Alteration{{Column: definition.Columns[c].Name, NewName: s.Newname}}}
}

func (b *binder) truncate(s *pg.TruncateStmt) Statement {
	refuse(len(s.Relations) > 1, "TRUNCATE of several tables at once", location(s.Relations[len(s.Relations)-1]))
	return &Write{Table: b.storedTable(s.Relations[0].GetRangeVar(), false).name, Truncate: true}
}

func (b *binder) vacuum(s *pg.VacuumStmt) Statement {
	refuse(!s.IsVacuumcmd, "ANALYZE", 0)
	b.needWarehouse(0)
	vacuum := &Vacuum{}
	for _, n := range s.Options {
		option := n.GetDefElem()
		refuse(option.Defname != "full", "the VACUUM option "+strings.ToUpper(option.Defname), option.Location)
		vacuum.Full = optionBool(option)
	}
	for _, n := range s.Rels {
		table := n.GetVacuumRelation()
		refuse(len(table.VaCols) > 0, "VACUUM of some columns", table.Relation.Location)
		vacuum.Tables = append(vacuum.Tables, b.storedTable(table.Relation, false).name)
	}
	if len(s.Rels) == 0 {
		var err error
		vacuum.Tables, _, err = b.env.Warehouse.Names(b.ctx)
		check(err, -1)
	}
	return vacuum
}
