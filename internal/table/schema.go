package table

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// strangeType starts the doc of a field whose type iceberg-go does not know, and is followed by that type.
const strangeType = "\x00"

// mappingProperty gives the field ids of the columns in files that have none.
const mappingProperty = "schema.name-mapping.default"

// schema is an Iceberg schema, with what weir makes of each column.
type schema struct {
	*iceberg.Schema
	columns []column
}

type column struct {
	iceberg.NestedField
	sqlType types.Type
	field   protocol.Field
	// unreadable and unwritable name what stands in the way, or are empty.
	unreadable, unwritable string
}

func schemaID(encoded json.RawMessage) int {
	var head struct {
		ID int `json:"schema-id"`
	}
	_ = json.Unmarshal(encoded, &head) // parsing the schema reports what is wrong with it
	return head.ID
}

func (m *metadata) schemaByID(id int) (*schema, error) {
	if m.schema != nil && m.schema.ID == id {
		return m.schema, nil
	}
	for _, encoded := range slices.Backward(m.Schemas) {
		if schemaID(encoded) != id {
			continue
		}
		parsed := new(iceberg.Schema)
		if err := json.Unmarshal(encoded, parsed); err != nil && json.Unmarshal(maskStrangeTypes(encoded), parsed) != nil {
			return nil, sqlerr.New(sqlerr.Corrupt, "table %q: schema %d: %w", m.name, id, err)
		}
		return m.describe(parsed)
	}
	return nil, sqlerr.New(sqlerr.Corrupt, "table %q lacks its schema %d", m.name, id)
}

// maskStrangeTypes lets the other columns be read when one has a type from a later Iceberg.
func maskStrangeTypes(encoded json.RawMessage) json.RawMessage {
	var whole map[string]json.RawMessage
	var columns []map[string]json.RawMessage
	if json.Unmarshal(encoded, &whole) != nil || json.Unmarshal(whole["fields"], &columns) != nil {
		return encoded
	}
	for _, c := range columns {
		if alone, _ := json.Marshal(c); c["type"] != nil && json.Unmarshal(alone, new(iceberg.NestedField)) != nil {
			c["doc"], _ = json.Marshal(strangeType + strings.Trim(string(c["type"]), `"`))
			c["type"] = []byte(`"binary"`)
		}
	}
	whole["fields"], _ = json.Marshal(columns) // all of it has just been parsed
	masked, _ := json.Marshal(whole)
	return masked
}

func (m *metadata) describe(parsed *iceberg.Schema) (*schema, error) {
	var mapping iceberg.NameMapping
	if text := m.Properties[mappingProperty]; text != "" {
		if err := json.Unmarshal([]byte(text), &mapping); err != nil {
			return nil, sqlerr.New(sqlerr.Corrupt, "table %q: its name mapping: %w", m.name, err)
		}
	}
	s := &schema{Schema: parsed}
	for _, f := range parsed.Fields() {
		c := column{NestedField: f}
		if c.sqlType, c.field = c.translate(f, mapping, 0); c.unreadable != "" {
			c.sqlType, c.unwritable = types.Bytes, c.unreadable
		}
		s.columns = append(s.columns, c)
	}
	return s, nil
}

// addSchema makes a new schema the current one of a draft.
func (m *metadata) addSchema(added *iceberg.Schema) error {
	for _, encoded := range m.Schemas {
		added.ID = max(added.ID, schemaID(encoded)+1)
	}
	encoded, err := json.Marshal(added)
	if err != nil {
		return err
	}
	described, err := m.describe(added)
	if err != nil {
		return err
	}
	m.Schemas, m.SchemaID, m.schema = append(m.Schemas, encoded), added.ID, described
	m.LastColumn = max(m.LastColumn, added.HighestFieldID())
	return nil
}

func (s *schema) place(name string) int {
	return slices.IndexFunc(s.columns, func(c column) bool { return c.Name == name })
}

// key returns the places of the identifier fields, in the key's order. A field inside a struct has the place -1.
func (m *metadata) key(s *schema) (places []int) {
	order := strings.Split(m.Properties[keyProperty], ",")
	ids := slices.Clone(s.IdentifierFieldIDs)
	slices.SortStableFunc(ids, func(a, b int) int {
		return slices.Index(order, strconv.Itoa(a)) - slices.Index(order, strconv.Itoa(b))
	})
	for _, id := range ids {
		places = append(places, slices.IndexFunc(s.columns, func(c column) bool { return c.ID == id }))
	}
	return places
}

func (m *metadata) definition(s *schema) *catalog.Definition {
	d := &catalog.Definition{Name: m.name, KeyName: m.Properties[keyNameProperty]}
	if key := m.key(s); !slices.Contains(key, -1) {
		d.Key = key
	}
	for _, c := range s.columns {
		id := strconv.Itoa(c.ID)
		length, _ := strconv.Atoi(m.Properties[lengthProperty+id]) // none is 0
		d.Columns = append(d.Columns, catalog.ColumnDefinition{
			Name: c.Name, Type: c.sqlType, NotNull: c.Required, MaxLength: length, Default: m.Properties[defaultProperty+id],
		})
	}
	return d
}

// noteColumn keeps in properties what Iceberg v2 cannot say of a column.
func (m *metadata) noteColumn(field int, c catalog.ColumnDefinition) {
	id := strconv.Itoa(field)
	delete(m.Properties, defaultProperty+id)
	delete(m.Properties, lengthProperty+id)
	if c.Default != "" {
		m.Properties[defaultProperty+id] = c.Default
	}
	if c.MaxLength > 0 {
		m.Properties[lengthProperty+id] = strconv.Itoa(c.MaxLength)
	}
}

// newSchema checks a definition, and numbers its fields.
func newSchema(d catalog.Definition) (*iceberg.Schema, error) {
	if len(d.Columns) == 0 {
		return nil, sqlerr.New(sqlerr.BadDefinition, "table %q needs at least one column", d.Name)
	}
	lastID, names := len(d.Columns), map[string]bool{}
	all := make([]iceberg.NestedField, len(d.Columns))
	for i, c := range d.Columns {
		if names[c.Name] {
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q is given more than once", c.Name)
		}
		names[c.Name] = true
		var err error
		if all[i], err = newField(c, i+1, &lastID); err != nil {
			return nil, err
		}
	}
	ids := []int{}
	for _, place := range d.Key {
		switch c := d.Columns[place]; {
		case c.Type.IsFloat() || c.Type.IsNested():
			return nil, sqlerr.New(sqlerr.Unsupported, "column %q has type %s, which Iceberg does not allow in a primary key", c.Name, c.Type).
				WithHint("use an integer, numeric or text column")
		case slices.Contains(ids, place+1):
			return nil, sqlerr.New(sqlerr.DuplicateColumn, "column %q is in the primary key twice", c.Name)
		}
		all[place].Required, ids = true, append(ids, place+1)
	}
	return iceberg.NewSchemaWithIdentifiers(0, ids, all...), nil
}

// newField gives the parts of a nested column the ids after lastID.
func newField(c catalog.ColumnDefinition, id int, lastID *int) (iceberg.NestedField, error) {
	if c.Name == "" {
		return iceberg.NestedField{}, sqlerr.New(sqlerr.BadDefinition, "a column of a table needs a name")
	}
	stored, ok := storedType(c.Type, lastID)
	if !ok {
		return iceberg.NestedField{}, sqlerr.New(sqlerr.Unsupported, "column %q has type %s, which Iceberg tables cannot hold", c.Name, c.Type).
			WithHint("store it as text or as a number")
	}
	return iceberg.NestedField{ID: id, Name: c.Name, Type: stored, Required: c.NotNull, Doc: jsonDocs[c.Type]}, nil
}
