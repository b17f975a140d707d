package table

import (
	"slices"
	"strings"

	"github.com/apache/iceberg-go"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// storedTypes are the types without parameters that Iceberg holds.
var storedTypes = map[types.Kind]iceberg.Type{
	types.KindBool: iceberg.BooleanType{}, types.KindInt16: iceberg.Int32Type{}, types.KindInt32: iceberg.Int32Type{},
	types.KindInt64: iceberg.Int64Type{}, types.KindFloat32: iceberg.Float32Type{}, types.KindFloat64: iceberg.Float64Type{},
	types.KindText: iceberg.StringType{}, types.KindUnknown: iceberg.StringType{}, types.KindBytes: iceberg.BinaryType{},
	types.KindJSON: iceberg.StringType{}, types.KindJSONB: iceberg.StringType{},
	types.KindDate: iceberg.DateType{}, types.KindTime: iceberg.TimeType{},
	types.KindTimestamp: iceberg.TimestampType{}, types.KindTimestampTZ: iceberg.TimestampTzType{},
}

// sqlTypes are the Iceberg types without parameters that weir reads.
var sqlTypes = map[string]types.Type{
	"boolean": types.Bool, "int": types.Int32, "long": types.Int64, "float": types.Float32, "double": types.Float64,
	"string": types.Text, "uuid": types.Text, "binary": types.Bytes,
	"date": types.Date, "time": types.Time, "timestamp": types.Timestamp, "timestamptz": types.TimestampTZ,
}

// jsonDocs gives the doc of a string field that holds JSON, for which Iceberg v2 has no type.
var jsonDocs = map[types.Type]string{types.JSON: "weir:json", types.JSONB: "weir:jsonb"}

// storedType returns the Iceberg type that holds t, if there is one. Its parts get the ids after lastID.
func storedType(t types.Type, lastID *int) (iceberg.Type, bool) {
	if t.Kind == types.KindDecimal {
		return iceberg.DecimalTypeOf(int(t.Precision), int(t.Scale)), true
	}
	if !t.IsNested() {
		stored, ok := storedTypes[t.Kind]
		return stored, ok
	}
	children := t.Children()
	parts, firstID, names := make([]iceberg.NestedField, len(children)), *lastID+1, map[string]bool{"": true}
	*lastID += len(children)
	for i, child := range children {
		stored, ok := storedType(child.Type, lastID)
		if !ok || names[child.Name] {
			return nil, false
		}
		parts[i], names[child.Name] = iceberg.NestedField{ID: firstID + i, Name: child.Name, Type: stored, Doc: jsonDocs[child.Type]}, true
	}
	switch t.Kind {
	case types.KindList:
		return &iceberg.ListType{ElementID: parts[0].ID, Element: parts[0].Type}, true
	case types.KindMap:
		return &iceberg.MapType{KeyID: parts[0].ID, KeyType: parts[0].Type, ValueID: parts[1].ID, ValueType: parts[1].Type}, true
	default:
		return &iceberg.StructType{FieldList: parts}, len(parts) > 0
	}
}

// translate returns the type and the identity of f, which is c or a part of it, and notes in c what weir lacks.
// Without a mapping, a file that has no field ids is read by today's names.
func (c *column) translate(f iceberg.NestedField, mapping []iceberg.MappedField, depth int) (types.Type, protocol.Field) {
	field := protocol.Field{ID: int32(f.ID), Required: f.Required, Stored: f.Required}
	var inner []iceberg.MappedField
	if at := slices.IndexFunc(mapping, func(m iceberg.MappedField) bool { return m.ID() == f.ID }); at >= 0 {
		field.Aliases, inner = mapping[at].Names, append([]iceberg.MappedField{}, mapping[at].Fields...)
	} else if mapping == nil {
		field.Aliases = []string{f.Name}
	}
	if f.ID == 0 {
		c.unwritable = "the field id 0" // which the Parquet writer takes for none
	}
	nested, isNested := f.Type.(iceberg.NestedType)
	switch strange, isStrange := strings.CutPrefix(f.Doc, strangeType); {
	case isStrange:
		c.unreadable = strange
	case f.InitialDefault != nil:
		c.unreadable = f.Type.String() + " with an initial default"
	case f.Type.Equals(iceberg.StringType{}) && (f.Doc == jsonDocs[types.JSON] || f.Doc == jsonDocs[types.JSONB]):
		return types.ByName[strings.TrimPrefix(f.Doc, "weir:")], field
	case !isNested:
		return c.translatePrimitive(f.Type), field
	case depth >= types.MaxDepth:
		c.unreadable = f.Type.Type() + " nested too deeply"
	default:
		var children []types.Column
		for _, part := range nested.Fields() {
			t, identity := c.translate(part, inner, depth+1)
			children, field.Children = append(children, types.Column{Name: part.Name, Type: t}), append(field.Children, identity)
			if _, isMap := nested.(*iceberg.MapType); part.Required && (!isMap || len(children) > 1) {
				c.unwritable = "a required part in a " + f.Type.Type()
			}
		}
		return nestedType(nested, children), field
	}
	return types.Bytes, field
}

func nestedType(t iceberg.NestedType, children []types.Column) types.Type {
	switch t.(type) {
	case *iceberg.ListType:
		return types.List(children[0].Type)
	case *iceberg.MapType:
		return types.Map(children[0].Type, children[1].Type)
	default:
		return types.Struct(children)
	}
}

func (c *column) translatePrimitive(t iceberg.Type) types.Type {
	switch t := t.(type) {
	case iceberg.DecimalType:
		if t.Scale() >= 0 && t.Scale() <= t.Precision() && t.Precision() <= types.MaxPrecision {
			return types.Decimal(t.Precision(), t.Scale())
		}
	case iceberg.FixedType:
		c.unwritable = t.String()
		return types.Bytes
	case iceberg.UUIDType:
		c.unwritable = t.String()
	}
	known, ok := sqlTypes[t.Type()]
	if !ok {
		c.unreadable = t.String()
	}
	return known
}
