package table

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
)

// AddColumn stages a last column, which is NULL in the rows that are there. To give them a value, rewrite them:
// Commit refuses a new NOT NULL column while any of them is left.
func (c *Change) AddColumn(column catalog.ColumnDefinition) error {
	if err := c.checkFree(column.Name); err != nil {
		return err
	}
	lastID := c.next.LastColumn + 1
	added, err := newField(column, lastID, &lastID)
	if err != nil {
		return err
	}
	next := c.next.draft()
	next.noteColumn(added.ID, column)
	return c.alter(next, append(next.schema.Fields(), added))
}

// RenameColumn stages a column's new name.
func (c *Change) RenameColumn(from, to string) error {
	place, err := c.placeOf(from)
	if err != nil {
		return err
	}
	if err := c.checkFree(to); err != nil {
		return err
	}
	columns := c.next.schema.Fields()
	columns[place].Name = to
	return c.alter(c.next.draft(), columns)
}

// DropColumn stages the removal of a column. Its values stay in the files until those are rewritten.
func (c *Change) DropColumn(name string) error {
	place, err := c.placeOf(name)
	if err != nil {
		return err
	}
	next := c.next.draft()
	columns := next.schema.Fields()
	if reason := next.needs(columns[place]); reason != "" {
		return sqlerr.New(sqlerr.BadDefinition, "cannot drop column %q of table %q: %s", name, next.name, reason)
	}
	next.noteColumn(columns[place].ID, catalog.ColumnDefinition{})
	return c.alter(next, slices.Delete(columns, place, place+1))
}

// needs says why the table cannot do without a column, or returns "".
func (m *metadata) needs(column iceberg.NestedField) string {
	if len(m.schema.columns) == 1 {
		return "it is the only column"
	}
	var orders []struct {
		Fields []struct {
			Source int `json:"source-id"`
		}
	}
	_ = unmarshalIfAny(m.others["sort-orders"], &orders) // weir does not go by them
	for _, id := range iceberg.NewSchema(0, column).FieldIDs() {
		if slices.Contains(m.schema.IdentifierFieldIDs, id) {
			return "it is part of the primary key"
		}
		for _, spec := range m.specs {
			if len(spec.FieldsBySourceID(id)) > 0 {
				return "the table is partitioned by it"
			}
		}
		for _, order := range orders {
			for _, field := range order.Fields {
				if field.Source == id {
					return "the table is sorted by it"
				}
			}
		}
	}
	return ""
}

func (c *Change) placeOf(name string) (int, error) {
	place := c.next.schema.place(name)
	if place < 0 {
		return 0, sqlerr.New(sqlerr.UndefinedColumn, "table %q has no column %q", c.base.name, name)
	}
	return place, nil
}

func (c *Change) checkFree(name string) error {
	switch {
	case name == "":
		return sqlerr.New(sqlerr.BadDefinition, "a column of a table needs a name")
	case c.next.schema.place(name) >= 0:
		return sqlerr.New(sqlerr.DuplicateColumn, "table %q already has a column %q", c.base.name, name)
	default:
		return nil
	}
}

func (c *Change) alter(next *metadata, columns []iceberg.NestedField) error {
	for _, column := range next.schema.columns {
		if strings.HasPrefix(column.Doc, strangeType) {
			return errReadOnly(next, fmt.Sprintf("column %q has the type %s", column.Name, column.unreadable))
		}
	}
	altered := iceberg.NewSchemaWithIdentifiers(0, next.schema.IdentifierFieldIDs, columns...)
	if err := next.extendMapping(altered); err != nil {
		return err
	}
	// Only the last of a change's schemas is kept.
	next.Schemas = slices.Clip(c.base.Schemas)
	if err := next.addSchema(altered); err != nil {
		return err
	}
	return c.stage(c.state, next)
}

// extendMapping keeps files without field ids readable under an altered schema: those that are there, by the names
// that they have been read by, and those that another engine adds later. A name that is taken keeps its meaning.
func (m *metadata) extendMapping(altered *iceberg.Schema) error {
	var mapping iceberg.NameMapping
	switch text := m.Properties[mappingProperty]; {
	case text != "":
		_ = json.Unmarshal([]byte(text), &mapping) // it was parsed with the schema
	case m.Properties[formatProperty] != "":
		return nil // weir's files have ids
	default:
		mapping = slices.Clone(m.schema.NameMapping())
	}
	for _, field := range altered.NameMapping() {
		if slices.ContainsFunc(mapping, func(known iceberg.MappedField) bool { return slices.Contains(known.Names, field.Names[0]) }) {
			continue
		}
		if at := slices.IndexFunc(mapping, func(known iceberg.MappedField) bool { return known.ID() == field.ID() }); at >= 0 {
			mapping[at].Names = slices.Concat(mapping[at].Names, field.Names)
		} else {
			mapping = append(mapping, field)
		}
	}
	encoded, err := json.Marshal(mapping)
	m.Properties[mappingProperty] = string(encoded)
	return err
}

// checkRequired refuses a new NOT NULL column that stored rows lack.
func (c *Change) checkRequired() error {
	for _, column := range c.next.schema.columns {
		lacks := func(f *file) bool {
			return f.snapshot != c.snapshot || !column.sqlType.IsNested() && f.stat(column.field.ID) == nil
		}
		if !column.Required || column.ID <= c.base.LastColumn || !slices.ContainsFunc(c.data, lacks) {
			continue
		}
		if c.rows == 0 && c.exactRows() {
			return c.Truncate()
		}
		return sqlerr.New(sqlerr.NotNull, "column %q of table %q would be NULL in the rows that are there", column.Name, c.base.name).
			WithHint("give it a DEFAULT")
	}
	return nil
}

// exactRows reports whether rows is a count. It is an estimate after another engine's deletes, which may repeat or dangle.
func (c *Change) exactRows() bool {
	if s := c.base.current(); s != nil {
		_, counted := s.count(rowsSummary)
		_, deletes := c.found.files()
		return counted || len(deletes) == 0
	}
	return true
}
