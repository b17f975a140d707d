package frame

import (
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// An arrowColumn imports the arrays of one Arrow type. Either convert is set, or its values are built.
type arrowColumn struct {
	t        types.Type
	convert  importer
	children []*arrowColumn
	// rows and values are where the items of a nested value pass through.
	rows   []int64
	values *Vector
}

// itemsAtOnce is how many items of a nested value are converted together.
const itemsAtOnce = 32

// columnOf returns the importer of an Arrow type that lies within depth others.
func columnOf(from arrow.DataType, depth int) (*arrowColumn, error) {
	var kind types.Type
	var fields []arrow.Field
	switch from := from.(type) {
	case *arrow.DictionaryType:
		return columnOf(from.ValueType, depth)
	case *arrow.RunEndEncodedType:
		return columnOf(from.Encoded(), depth)
	case arrow.ExtensionType:
		return extensionColumn(from, depth)
	case *arrow.MapType:
		kind.Kind, fields = types.KindMap, []arrow.Field{{Name: "key", Type: from.KeyType()}, {Name: "value", Type: from.ItemType()}}
	case arrow.ListLikeType:
		kind.Kind, fields = types.KindList, []arrow.Field{{Name: "element", Type: from.Elem()}}
	case *arrow.StructType:
		kind.Kind, fields = types.KindStruct, from.Fields()
	default:
		t, convert := importerOf(from)
		if convert == nil {
			return nil, fmt.Errorf("the Arrow type %s is not supported", from)
		}
		return &arrowColumn{t: t, convert: convert}, nil
	}
	if depth == types.MaxDepth {
		return nil, types.ErrTooDeep()
	}
	c, children := &arrowColumn{}, make([]types.Column, len(fields))
	for i, field := range fields {
		child, err := columnOf(field.Type, depth+1)
		if err != nil {
			return nil, err
		}
		c.children, children[i] = append(c.children, child), types.Column{Name: field.Name, Type: child.t}
	}
	for i, name := range types.UniqueNames(children) {
		children[i].Name = name
	}
	c.t = kind.WithChildren(children)
	return c, nil
}

// extensionColumn reads an extension type as what it is stored in, but for two whose meaning SQL has.
func extensionColumn(from arrow.ExtensionType, depth int) (*arrowColumn, error) {
	switch name, storage := from.ExtensionName(), from.StorageType(); {
	case name == "arrow.uuid" && arrow.TypeEqual(storage, &arrow.FixedSizeBinaryType{ByteWidth: 16}):
		return &arrowColumn{t: types.Text}, nil
	case name == "arrow.bool8" && storage.ID() == arrow.INT8:
		return &arrowColumn{t: types.Bool, convert: fixedWidth(func(n int8) (bool, bool) { return n != 0, true })}, nil
	default:
		return columnOf(storage, depth)
	}
}

// prepare gives the columns below c their buffers.
func (c *arrowColumn) prepare(b *Bundle) {
	const bytesPerChild = 2 << 10
	for _, child := range c.children {
		b.Charge(bytesPerChild)
		child.rows, child.values = make([]int64, itemsAtOnce), NewVector(NewBundle(nil, itemsAtOnce), child.t)
		child.prepare(b)
	}
}

// build is an importer for the values that need a heap.
func (c *arrowColumn) build(v *Vector, src arrow.Array, rows []int64, heap *Heap) error {
	out, b := Write[View](v, len(rows)), nested.Builder{Alloc: heap.Alloc}
	clear(out)
	for i, row := range rows {
		if row == nullRow {
			continue
		}
		if c.t.IsNested() {
			c.appendNested(&b, src, row)
		} else {
			text := uuidAt(src, row)
			b.Encoded(text[:])
		}
		value, err := b.Finish()
		if out[i] = MakeView(value); err != nil {
			return err
		}
	}
	return nil
}

func uuidAt(src arrow.Array, row int64) (text [types.UUIDLength]byte) {
	types.AppendUUID(text[:0], src.(*array.FixedSizeBinary).Value(int(row)))
	return text
}

func (c *arrowColumn) appendNested(b *nested.Builder, src arrow.Array, row int64) {
	b.Open()
	switch src := src.(type) {
	case *array.Struct:
		c.appendFields(b, src, row)
	case *array.Map:
		for entry, end := src.ValueOffsets(int(row)); entry < end && !b.Failed(); entry++ {
			c.appendFields(b, src.ListValues().(*array.Struct), entry)
		}
	case array.ListLike:
		start, end := src.ValueOffsets(int(row))
		c.children[0].appendRange(b, src.ListValues(), start, end)
	}
	b.End()
}

func (c *arrowColumn) appendFields(b *nested.Builder, src *array.Struct, row int64) {
	for i, child := range c.children {
		child.appendRange(b, src.Field(i), row, row+1)
	}
}

// appendRange appends the rows of src from start up to end, as items.
func (c *arrowColumn) appendRange(b *nested.Builder, src arrow.Array, start, end int64) {
	if start != end && (start < 0 || end < start || end > int64(src.Len())) {
		b.Fail(fmt.Errorf("the offsets %d to %d are outside an array of %d values", start, end, src.Len()))
	}
	for ; start < end && !b.Failed(); start += itemsAtOnce {
		rows := countFrom(start, c.rows[:min(end-start, itemsAtOnce)])
		plain, err := resolve(src, rows)
		if err == nil && c.convert != nil {
			err = c.convert(c.values, plain, rows)
		}
		for i := 0; i < len(rows) && err == nil; i++ {
			switch {
			case rows[i] == nullRow:
				b.Null()
			case c.convert != nil:
				c.values.AppendTo(b, i)
			case c.t.IsNested():
				c.appendNested(b, plain, rows[i])
			default:
				text := uuidAt(plain, rows[i])
				b.String(text[:])
			}
		}
		b.Fail(err)
	}
}
