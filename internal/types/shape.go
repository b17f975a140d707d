package types

import (
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

// MaxDepth is the most lists, structs and maps that may lie within one another.
// Whoever makes a type from input refuses a deeper one with ErrTooDeep.
const MaxDepth = 64

// ErrTooDeep returns the error for a type or a value that passes MaxDepth.
func ErrTooDeep() *sqlerr.Error {
	return sqlerr.New(sqlerr.LimitExceeded, "lists, structs and maps may be nested at most %d deep", MaxDepth)
}

// List returns the type of lists of elem.
func List(elem Type) Type { return Type{Kind: KindList}.WithChildren([]Column{{"element", elem}}) }

// Struct returns the type with the given fields. The caller keeps their names distinct, as UniqueNames does.
func Struct(fields []Column) Type { return Type{Kind: KindStruct}.WithChildren(fields) }

// Map returns the type of maps from key to value.
func Map(key, value Type) Type {
	return Type{Kind: KindMap}.WithChildren([]Column{{"key", key}, {"value", value}})
}

// RowField returns the name of field i, counted from 0, of a struct whose fields were given no names.
func RowField(i int) string { return "f" + strconv.Itoa(i+1) }

// WithChildren undoes Children: it returns a type of t's kind.
func (t Type) WithChildren(children []Column) Type {
	var shape []byte
	for _, child := range children {
		shape = append(shape, byte(child.Type.Kind), child.Type.Precision, child.Type.Scale)
		shape = appendCounted(appendCounted(shape, child.Name), child.Type.Shape)
	}
	return Type{Kind: t.Kind, Shape: string(shape)}
}

func appendCounted(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

func cutCounted(shape string) (s, rest string) {
	n, size := binary.Uvarint([]byte(shape[:min(len(shape), binary.MaxVarintLen64)]))
	return shape[size : size+int(n)], shape[size+int(n):]
}

func cutChild(shape string) (child Column, rest string) {
	child.Type = Type{Kind: Kind(shape[0]), Precision: shape[1], Scale: shape[2]}
	child.Name, rest = cutCounted(shape[3:])
	child.Type.Shape, rest = cutCounted(rest)
	return child, rest
}

// Children returns a list's "element", a struct's fields, or a map's "key" and "value", in a new slice.
// Other types have none.
func (t Type) Children() (children []Column) {
	for child := range t.EachChild {
		children = append(children, child)
	}
	return children
}

// EachChild iterates over Children without allocating.
func (t Type) EachChild(yield func(Column) bool) {
	for rest := t.Shape; rest != ""; {
		var child Column
		if child, rest = cutChild(rest); !yield(child) {
			return
		}
	}
}

// Elem returns the type of a list's elements.
func (t Type) Elem() Type {
	child, _ := cutChild(t.Shape)
	return child.Type
}

// KeyValue returns the types of a map's keys and values.
func (t Type) KeyValue() (key, value Type) {
	first, rest := cutChild(t.Shape)
	second, _ := cutChild(rest)
	return first.Type, second.Type
}

// IsValid reports whether a type that came from another process is one that this package could have made.
func (t Type) IsValid() bool {
	switch {
	case int(t.Kind) >= len(kinds) || t.Scale > t.Precision || t.Precision > MaxPrecision || t.Precision > 0 && t.Kind != KindDecimal:
		return false
	case !t.IsNested():
		return t.Shape == ""
	}
	children := 0
	for rest := t.Shape; rest != ""; children++ {
		if len(rest) < 3 || !startsCounted(rest[3:]) {
			return false
		} else if _, shape := cutCounted(rest[3:]); !startsCounted(shape) {
			return false
		}
		var child Column
		if child, rest = cutChild(rest); !child.Type.IsValid() {
			return false
		}
	}
	return t.Kind == KindStruct || t.Kind == KindList && children == 1 || t.Kind == KindMap && children == 2
}

func startsCounted(shape string) bool {
	n, size := binary.Uvarint([]byte(shape[:min(len(shape), binary.MaxVarintLen64)]))
	return size > 0 && n <= uint64(len(shape)-size)
}

// Settled returns t with text wherever it has the unknown type of a literal, as the elements of ARRAY[NULL] do.
func (t Type) Settled() Type { return t.withTextFor(func(t Type) bool { return t == Unknown }) }

// WithoutJSON returns t with text wherever it has json or jsonb, which is how files, tables and programs hold them.
func (t Type) WithoutJSON() Type { return t.withTextFor(Type.IsJSON) }

func (t Type) withTextFor(replaced func(Type) bool) Type {
	if replaced(t) {
		return Text
	}
	children, changed := t.Children(), false
	for i, child := range children {
		children[i].Type = child.Type.withTextFor(replaced)
		changed = changed || children[i] != child
	}
	if changed {
		return t.WithChildren(children)
	}
	return t
}

// Depth returns how many nested types lie within one another in t: 0 for integer, 1 for integer[].
func (t Type) Depth() int {
	if !t.IsNested() {
		return 0
	}
	deepest := 0
	for child := range t.EachChild {
		deepest = max(deepest, child.Type.Depth())
	}
	return deepest + 1
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func (t Type) nestedName() string {
	if t.Kind == KindList {
		return t.Elem().String() + "[]"
	}
	var parts []string
	for child := range t.EachChild {
		switch {
		case t.Kind == KindMap:
			parts = append(parts, child.Type.String())
		case plainName.MatchString(child.Name):
			parts = append(parts, child.Name+" "+child.Type.String())
		default:
			parts = append(parts, `"`+strings.ReplaceAll(child.Name, `"`, `""`)+`" `+child.Type.String())
		}
	}
	return kinds[t.Kind].name + "(" + strings.Join(parts, ", ") + ")"
}
