package syscatalog

import (
	"strings"

	"github.com/weirdb/weir/internal/types"
)

// Constant returns the value of a $name in a function's body. A function looks an object up in a constant map, and
// not with a subquery, so that it can stand wherever an expression can.
func (s *Snapshot) Constant(name string) (types.Value, types.Type) {
	switch name {
	case "user":
		return valueOf(s.Engine.Connection().User), types.Text
	case "database":
		return valueOf(s.Engine.Connection().Database), types.Text
	case "process":
		return valueOf(int(s.Engine.Connection().ProcessID)), types.Int32
	case "version":
		return valueOf(ServerVersion), types.Text
	case "settings":
		return mapOf(types.Text, types.Text, collect(s.Engine.Settings(), s.settingEntry))
	case "schema_oids":
		return mapOf(types.Text, types.Int64, s.schemaRows())
	case "schema_names":
		return mapOf(types.Int64, types.Text, collect(s.schemaRows(), func(r row) []row { return []row{{r[1], r[0]}} }))
	case "type_oids":
		return mapOf(types.Text, types.Int64, typeSpellings())
	case "type_names":
		return mapOf(types.Int64, types.Text, collect(allTypes, func(t Type) []row { return []row{{t.OID, t.Display}} }))
	case "relation_oids":
		return mapOf(types.Text, types.Int64, collect(s.classes(), class.spellings))
	case "relation_names":
		return mapOf(types.Int64, types.Text, collect(s.classes(), s.display))
	case "hidden_relations":
		return mapOf(types.Int64, types.Bool, collect(s.classes(), class.hiding))
	case "relation_bytes":
		return mapOf(types.Int64, types.Int64, collect(s.relations(), func(r Relation) []row { return []row{{r.oid, r.Bytes}} }))
	case "warehouse_bytes":
		var total int64
		for _, r := range s.relations() {
			total += r.Bytes
		}
		return valueOf(total), types.Int64
	case "view_queries":
		return mapOf(types.Int64, types.Text, collect(s.relations(), func(r Relation) []row { return []row{{r.oid, orNull(r.Query)}} }))
	case "key_definitions":
		return mapOf(types.Int64, types.List(types.Text), collect(s.relations(), s.keyDefinitions))
	}
	panic("the catalog has no constant $" + name)
}

func (s *Snapshot) settingEntry(setting Setting) []row {
	if value, changed := s.Changed[setting.Name]; changed {
		setting.Value = value
	}
	return []row{{setting.Name, setting.Value}}
}

func collect[T any](items []T, entries func(T) []row) (all []row) {
	for _, item := range items {
		all = append(all, entries(item)...)
	}
	return all
}

func typeSpellings() (entries []row) {
	for _, t := range allTypes {
		entries = append(entries, row{t.Name, t.OID}, row{t.Display, t.OID})
		if t.array != 0 {
			entries = append(entries, row{t.Name + "[]", t.array})
		}
	}
	for name, t := range types.ByName { // the first entry for a key counts
		shown, _ := TypeOf(t)
		entries = append(entries, row{name, shown.OID})
	}
	return entries
}

// A class is whatever regclass can name.
type class struct {
	oid          OID
	schema, name string
	hidden       bool
}

func (s *Snapshot) classes() (all []class) {
	for _, r := range s.relations() {
		if all = append(all, class{r.oid, r.Schema, r.Name, r.Hidden}); len(r.Key) > 0 {
			all = append(all, class{r.oid + indexOffset, r.Schema, r.keyName(), r.Hidden})
		}
	}
	for i, name := range Names(CatalogSchema) {
		const firstOID = 12000
		all = append(all, class{OID(firstOID + i), CatalogSchema, name, false})
	}
	return all
}

func (s *Snapshot) display(c class) []row {
	if c.hidden {
		return []row{{c.oid, c.schema + "." + s.quotedIfNeeded(c.name)}}
	}
	return []row{{c.oid, s.quotedIfNeeded(c.name)}}
}

func (c class) hiding() []row {
	if c.hidden {
		return []row{{c.oid, true}}
	}
	return nil
}

// spellings has no quotes around the schema, which to_regclass removes.
func (c class) spellings() (entries []row) {
	names := []string{quoted(c.name)}
	if c.name == strings.ToLower(c.name) {
		names = append(names, c.name)
	}
	for _, name := range names {
		if entries = append(entries, row{c.schema + "." + name, c.oid}); !c.hidden {
			entries = append(entries, row{name, c.oid})
		}
	}
	return entries
}

// keyDefinitions gives for a key's index and its constraint the definition, and then the columns.
func (s *Snapshot) keyDefinitions(r Relation) []row {
	if len(r.Key) == 0 {
		return nil
	}
	var columns []string
	for _, column := range r.Key {
		columns = append(columns, s.quotedIfNeeded(r.Columns[column].Name))
	}
	entry := func(oid OID, start string) row {
		return row{oid, listOf(types.Text, append([]string{start + " (" + strings.Join(columns, ", ") + ")"}, columns...))}
	}
	return []row{
		entry(r.oid+indexOffset, "CREATE UNIQUE INDEX "+s.quotedIfNeeded(r.keyName())+" ON "+r.Schema+"."+s.quotedIfNeeded(r.Name)+" USING identifier"),
		entry(r.oid+constraintOffset, "PRIMARY KEY"),
	}
}
