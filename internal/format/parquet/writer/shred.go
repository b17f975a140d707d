package writer

import (
	"encoding/binary"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A node is a top-level column, or a field, element, key or value within one.
type node struct {
	name     string
	kind     types.Kind
	required bool
	children []node
	// leaves are the file's columns under it. A node that is not nested has one.
	leaves []*column
	// present has the levels of a value that is not NULL. For a list or a map, those of its later items are one more.
	present levels
}

// levels are Parquet's definition and repetition levels, which types.MaxDepth keeps within a byte.
type levels struct{ definition, repetition uint8 }

// A schema is built depth first, as a file lists it.
type schema struct {
	elements    []format.SchemaElement
	leaves      []*column
	wholeBounds bool
}

// add appends a column in the standard layouts. path and outer are those of the group that it lies in.
func (s *schema) add(c types.Column, field protocol.Field, path []string, outer levels) (node, error) {
	n := node{name: c.Name, kind: c.Type.Kind, required: field.Required, present: outer}
	element, firstLeaf := format.SchemaElement{}, len(s.leaves)
	repetition := format.Required
	if !n.required {
		repetition, n.present.definition = format.Optional, outer.definition+1
	}
	path = append(slices.Clip(path), c.Name)
	if !c.Type.IsNested() {
		leaf := newColumn(c.Type, path, n.present, len(path) > 1, s.wholeBounds)
		element, s.leaves = leaf.element, append(s.leaves, leaf)
	}
	element.Name, element.FieldID, element.RepetitionType = c.Name, field.ID, thrift.New(repetition)
	s.elements = append(s.elements, element)
	var err error
	if c.Type.IsNested() {
		n.children, err = s.addChildren(c.Type, field.Children, path, n.present)
	}
	n.leaves = s.leaves[firstLeaf:]
	return n, err
}

// addChildren makes a group of the latest element.
func (s *schema) addChildren(t types.Type, fields []protocol.Field, path []string, inner levels) ([]node, error) {
	group, children := &s.elements[len(s.elements)-1], t.Children()
	if len(children) == 0 {
		return nil, sqlerr.New(sqlerr.Unsupported, "column %q: Parquet cannot hold a struct with no fields", path[0]).WithHint("cast it to text")
	}
	group.NumChildren = thrift.New(int32(len(children)))
	if t.Kind != types.KindStruct {
		repeated := format.SchemaElement{Name: "list", NumChildren: group.NumChildren, RepetitionType: thrift.New(format.Repeated)}
		group.NumChildren, group.LogicalType.Value, group.ConvertedType = thrift.New(int32(1)), &format.ListType{}, thrift.New(deprecated.List)
		if t.Kind == types.KindMap {
			repeated.Name, group.LogicalType.Value, group.ConvertedType = "key_value", &format.MapType{}, thrift.New(deprecated.Map)
		}
		s.elements, path = append(s.elements, repeated), append(slices.Clip(path), repeated.Name)
		inner = levels{inner.definition + 1, inner.repetition + 1}
	}
	nodes := make([]node, len(children))
	for i, child := range children {
		field := fieldAt(fields, i)
		field.Required = field.Required || t.Kind == types.KindMap && i == 0
		var err error
		if nodes[i], err = s.add(child, field, path, inner); err != nil {
			return nil, err
		}
	}
	return nodes, nil
}

func fieldAt(fields []protocol.Field, i int) protocol.Field {
	if i < len(fields) {
		return fields[i]
	}
	return protocol.Field{}
}

// add gathers a vector's rows from start up to end.
func (n *node) add(a *arena, v *frame.Vector, start, end int) error {
	if n.children == nil {
		return n.leaves[0].add(a, v, start, end)
	}
	views := frame.Values[frame.View](v)
	for row := start; row < end; row++ {
		var err error
		if v.Valid.Has(row) {
			err = n.shredPresent(a, views[row].Bytes(), 0)
		} else {
			err = n.addAbsent(a, levels{})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// shred spreads a value over the leaves. The first entry that it gives each has the given repetition level.
func (n *node) shred(a *arena, value nested.Value, repetition uint8) error {
	switch {
	case value.IsNull() && n.required:
		return sqlerr.New(sqlerr.BadData, "its %s cannot be NULL", n.name)
	case value.IsNull():
		return n.addAbsent(a, levels{n.present.definition - 1, repetition})
	case n.children == nil:
		return n.leaves[0].addItem(a, value, levels{n.present.definition, repetition})
	default:
		return n.shredPresent(a, value, repetition)
	}
}

func (n *node) shredPresent(a *arena, value nested.Value, repetition uint8) error {
	items := value.Items()
	if !items.More() {
		return n.addAbsent(a, levels{n.present.definition, repetition})
	}
	for ; items.More(); repetition = n.present.repetition + 1 {
		for i := range n.children {
			if err := n.children[i].shred(a, items.Next(), repetition); err != nil {
				return err
			}
		}
	}
	return nil
}

// addAbsent gives each leaf an entry without a value.
func (n *node) addAbsent(a *arena, at levels) error {
	for _, leaf := range n.leaves {
		if _, err := leaf.addEntry(a, at, 0); err != nil {
			return err
		}
	}
	return nil
}

// addEntry adds levels, and returns their segment, which has room for a value of size bytes.
func (c *column) addEntry(a *arena, at levels, size int) (*segment, error) {
	if n := len(c.segments); n == 0 || !c.segments[n-1].takesEntry(size) {
		buffer, err := c.nextBuffer(a, levelsHeadroom+size+levelBytes)
		if err != nil {
			return nil, err
		}
		s := segment{buffer: buffer, start: levelsHeadroom, end: levelsHeadroom, maxRows: mostSegment / levelBytes}
		if len(buffer) > mostSegment {
			s.maxRows = 1
		}
		c.segments = append(c.segments, s)
	}
	s := &c.segments[len(c.segments)-1]
	s.rows++
	s.entries()[0] = at
	return s, nil
}

func (s *segment) takesEntry(size int) bool {
	return s.rows < s.maxRows && s.end+size+levelBytes*(s.rows+1) <= len(s.buffer)
}

// entries returns the levels of a segment within a nested column, last first.
func (s *segment) entries() []levels {
	return kernel.As[levels](s.buffer[len(s.buffer)-levelBytes*s.rows:])
}

func (c *column) addItem(a *arena, value nested.Value, at levels) error {
	size := c.width
	if size == 0 {
		size = lengthBytes + len(value)
	}
	s, err := c.addEntry(a, at, size)
	if err != nil {
		return err
	}
	if c.width > 0 {
		value.StoreFixed(c.physical, a.presentValues, 0)
		return c.addFixed(s, a.presentValues[:c.sourceWidth], 1)
	}
	end := len(value.AppendUnescaped(s.buffer[:s.end+lengthBytes]))
	binary.LittleEndian.PutUint32(s.buffer[s.end:], uint32(end-s.end-lengthBytes))
	s.count, s.end = s.count+1, end
	return nil
}
