package arrow

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	maxFields = 100_000
	maxDepth  = 64
	// fieldHeap covers a field, its type, and its arrays in one piece of a batch.
	fieldHeap = 1 << 10
)

// A layout is how a field's values lie in the buffers that follow its validity.
type layout uint8

const (
	nothing layout = iota // this and runs have no validity either
	runs
	bits
	fixedWidth
	offsetsAndBytes
	views
	offsetsAndChild
	rangesAndChild
	onlyChildren
	indexes
	sparseUnion
	denseUnion
)

// bufferCounts includes the validity, but not the data buffers of views.
var bufferCounts = [...]int{
	bits: 2, fixedWidth: 2, offsetsAndBytes: 3, views: 2, offsetsAndChild: 2, rangesAndChild: 3,
	onlyChildren: 1, indexes: 2, sparseUnion: 1, denseUnion: 2,
}

// A field is a column of a file, or a part of a nested one.
type field struct {
	name   string
	layout layout
	// loaded is the type of the arrays that are made of it. Views become plain strings.
	loaded arrow.DataType
	// unreadable names a type, here or below, that cannot be loaded.
	unreadable string
	// width is the bytes of a value, an offset or an index, or the child's values for each row.
	width    int64
	children []*field
	// values is set for a field of indexes, which point into the dictionary with the given id.
	values     *field
	dictionary int64
}

// A schemaReader bounds what a schema may cost: tables can share children, so a short one can describe a huge tree.
type schemaReader struct {
	memory       *account
	charged      int64
	fields       int
	dictionaries int
}

func (s *schemaReader) read(schema table) ([]*field, error) {
	if schema.int16(schemaEndianness, 0) != 0 {
		return nil, sqlerr.New(sqlerr.Unsupported, "big-endian Arrow data is not supported").WithHint("write it again on a little-endian machine")
	}
	return s.list(schema, schemaFields, 0)
}

func (s *schemaReader) list(parent table, slot, depth int) (fields []*field, err error) {
	for i := range parent.count(slot) {
		f, err := s.field(parent.element(slot, i), depth)
		if err != nil {
			return nil, err
		}
		fields = append(fields, f)
	}
	return fields, nil
}

func (s *schemaReader) field(t table, depth int) (f *field, err error) {
	if s.fields++; s.fields > maxFields || depth > maxDepth {
		return nil, sqlerr.New(sqlerr.LimitExceeded, "its schema has more than %d fields, or more than %d levels", maxFields, maxDepth)
	}
	name := t.vector(fieldName, 1)
	cost := fieldHeap + int64(len(name)*(depth+2)) // the name is part of each enclosing type
	if err := s.memory.Grow(cost); err != nil {
		return nil, err
	}
	s.charged += cost
	f = &field{name: string(name)}
	dictionariesBefore := s.dictionaries
	if f.children, err = s.list(t, fieldChildren, depth+1); err != nil {
		return nil, err
	}
	f.setType(t.byte(fieldKind), t.child(fieldType))
	if f.loaded == nil {
		return nil, sqlerr.New(sqlerr.Unsupported, "field %q has a type that is unknown or malformed (number %d)", f.name, t.byte(fieldKind))
	}
	f.loaded = extended(t, f.loaded)
	for _, child := range f.children {
		if child.unreadable != "" {
			f.unreadable = child.unreadable
		}
	}
	if !t.has(fieldEncoding) {
		return f, nil
	}
	if s.dictionaries++; s.dictionaries > dictionariesBefore+1 {
		f.unreadable = "dictionary of dictionaries"
	}
	return encoded(f, t.child(fieldEncoding)), nil
}

// extended returns the extension type that a field is labelled with, if that means something in SQL.
func extended(t table, storage arrow.DataType) arrow.DataType {
	const mostLabels = 16
	for i := range min(t.count(fieldLabels), mostLabels) {
		label := t.element(fieldLabels, i)
		if string(label.vector(0, 1)) != ipc.ExtensionTypeKeyName {
			continue
		}
		for _, known := range []arrow.ExtensionType{extensions.NewUUIDType(), extensions.NewBool8Type()} {
			if string(label.vector(1, 1)) == known.ExtensionName() && arrow.TypeEqual(storage, known.StorageType()) {
				return known
			}
		}
	}
	return storage
}

func encoded(values *field, encoding table) *field {
	index := arrow.PrimitiveTypes.Int32
	if encoding.has(encodingIndexType) {
		index = integerType(encoding.child(encodingIndexType))
	}
	return &field{
		name: values.name, layout: indexes, unreadable: values.unreadable, values: values, dictionary: encoding.int64(encodingID),
		loaded: &arrow.DictionaryType{IndexType: index, ValueType: values.loaded}, width: int64(index.(arrow.FixedWidthDataType).Bytes()),
	}
}
