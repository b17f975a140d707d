package parquet

import (
	"strconv"
	"unsafe"

	"github.com/weirdb/weir/internal/types"
)

// elementBytes covers what is kept of an element of the schema, with room for the growth of slices and maps.
const elementBytes = int64(unsafe.Sizeof(element{})+unsafe.Sizeof(column{})+2*unsafe.Sizeof(node{})) + 64

// A level counts the fields on a path that may be absent, and those of them that repeat.
type level struct{ defined, repeats int32 }

// A node is a field as a query sees it: the groups that only spell a list or a map are gone.
type node struct {
	name  string
	id    int32
	hasID bool
	// kind is KindUnknown for a leaf.
	kind       types.Kind
	unreadable string
	// The node is not NULL from level.defined on. A list or a map has entries from the level above that,
	// and each one after its first begins with level.repeats.
	level
	children []node
	// leaf is the first column under the node.
	leaf int
}

func (n *node) isLeaf() bool { return n.kind == types.KindUnknown }

// A schema is a file's top-level fields and the columns under them.
type schema struct {
	fields  []node
	columns []column
	hasIDs  bool
}

// A schemaBuilder takes elements off a list, which is a tree in depth-first order.
type schemaBuilder struct {
	schema
	rest   []element
	charge func(int64) error
	t      *thrift
}

// readSchema reads n elements. It asks charge before it allocates.
func readSchema(t *thrift, n int, charge func(int64) error) schema {
	b := schemaBuilder{charge: charge, t: t}
	pending, leaves := int64(1), 0
	for ; n > 0 && pending > 0 && t.err == nil; n-- {
		e := readElement(t)
		if pending += e.children - 1; e.children < 0 || e.children >= int64(n) {
			break
		}
		if e.isLeaf() {
			leaves++
		}
		b.pay(elementBytes + int64(len(e.name)))
		b.rest, b.hasIDs = append(b.rest, e), b.hasIDs || e.hasID && len(b.rest) > 0
	}
	if n != 0 || pending != 0 {
		t.fail(corrupt("the schema is not a tree"))
	}
	if t.err == nil {
		b.columns = make([]column, 0, leaves)
		b.fields = b.members(b.take(), place{})
	}
	return b.schema
}

func (e *element) isLeaf() bool { return e.children == 0 && e.physical >= 0 }

func (b *schemaBuilder) pay(n int64) {
	if err := b.charge(n); err != nil {
		b.t.fail(err)
	}
}

func (b *schemaBuilder) take() *element {
	e := &b.rest[0]
	b.rest = b.rest[1:]
	return e
}

// A place is where in the tree an element lies. depth counts the lists, structs and maps around it.
type place struct {
	level
	depth int
	path  string
}

func (p place) repeated() place {
	p.defined, p.repeats, p.depth = p.defined+1, p.repeats+1, p.depth+1
	return p
}

// members builds the fields of a group, with names that tell them apart.
func (b *schemaBuilder) members(group *element, at place) []node {
	fields, names := make([]node, group.children), make([]types.Column, group.children)
	for i := range fields {
		inner := at
		if inner.path = b.rest[0].name; at.path != "" && b.t.err == nil {
			inner.path = at.path + "." + inner.path
			b.pay(int64(len(inner.path)))
		}
		fields[i] = b.field(inner)
		if names[i].Name = fields[i].name; fields[i].name == "" {
			names[i].Name = "C" + strconv.Itoa(i)
		}
	}
	for i, name := range types.UniqueNames(names) {
		fields[i].name = name
	}
	return fields
}

// field builds the next element. One that repeats outside a LIST or a MAP is a list of its own type.
func (b *schemaBuilder) field(at place) (n node) {
	e := b.take()
	switch e.repetition {
	case repetitionRequired:
		n = b.value(e, at)
	case repetitionOptional:
		at.defined++
		n = b.value(e, at)
	default:
		n = b.collection(types.KindList, at)
		n.children = []node{b.value(e, at.repeated())}
	}
	n.name, n.id, n.hasID = e.name, e.id, e.hasID
	return n
}

func (b *schemaBuilder) collection(kind types.Kind, at place) node {
	return node{kind: kind, level: level{defined: at.defined, repeats: at.repeats + 1}, leaf: len(b.columns)}
}

// value builds what an element holds, whatever its own repetition.
func (b *schemaBuilder) value(e *element, at place) node {
	n := node{level: at.level, leaf: len(b.columns)}
	wraps := e.children == 1 && b.rest[0].repetition == repetitionRepeated
	switch {
	case at.depth > types.MaxDepth || at.depth == types.MaxDepth && !e.isLeaf():
		return b.refuse(e, "nested more than "+strconv.Itoa(types.MaxDepth)+" deep")
	case e.isLeaf():
		b.columns = append(b.columns, newColumn(e, at.path, n.leaf, at.level))
	case e.children == 0:
		return b.refuse(e, "struct without fields")
	case e.kind == logicalVariant:
		return b.refuse(e, "variant")
	case wraps && e.kind == logicalMap && b.rest[0].children == 2:
		b.take()
		n = b.collection(types.KindMap, at)
		n.children = []node{b.field(at.repeated()), b.field(at.repeated())}
	case wraps && (e.kind == logicalList || e.kind == logicalMap):
		n = b.collection(types.KindList, at)
		n.children = []node{b.listElement(e, at.repeated())}
	default:
		at.depth++
		n.kind, n.children = types.KindStruct, b.members(e, at)
	}
	return n
}

// listElement follows the format's rules for the two-level lists of older writers, in which the
// repeated field is the element itself. A map without values is a list of its keys.
func (b *schemaBuilder) listElement(list *element, at place) node {
	repeated := b.take()
	if repeated.children != 1 || b.rest[0].repetition == repetitionRepeated ||
		list.kind == logicalList && (repeated.name == "array" || repeated.name == list.name+"_tuple") {
		return b.value(repeated, at)
	}
	return b.field(at)
}

// refuse passes over all that is under an element, without recursion.
func (b *schemaBuilder) refuse(e *element, why string) node {
	n := node{kind: types.KindStruct, unreadable: why, leaf: len(b.columns)}
	for pending := int64(1); ; e = b.take() {
		if e.isLeaf() {
			b.columns = append(b.columns, column{name: e.name, leaf: len(b.columns), unreadable: why})
		}
		if pending += e.children - 1; pending == 0 {
			return n
		}
	}
}

// typeOf returns a node's type, in which Parquet's null type is Unknown, or else names what cannot be read.
func (s *schema) typeOf(n *node, bareAsText bool) (_ types.Type, unreadable string) {
	if n.unreadable != "" {
		return types.Bytes, n.unreadable
	}
	if n.isLeaf() {
		switch c := &s.columns[n.leaf]; {
		case c.unreadable != "":
			return types.Bytes, c.unreadable
		case c.bare && bareAsText:
			return types.Text, ""
		default:
			return c.typ, ""
		}
	}
	children := make([]types.Column, len(n.children))
	for i := range children {
		children[i].Name = n.children[i].name
		if children[i].Type, unreadable = s.typeOf(&n.children[i], bareAsText); unreadable != "" {
			return types.Bytes, unreadable
		}
	}
	switch n.kind {
	case types.KindList:
		return types.List(children[0].Type), ""
	case types.KindMap:
		return types.Map(children[0].Type, children[1].Type), ""
	default:
		return types.Struct(children), ""
	}
}
