package nested_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// A model is a value as a plain tree.
type model struct {
	t     types.Type
	value types.Value
	items []model
}

func drawType(t *rapid.T, leaves []types.Type, depth int) types.Type {
	child := func() types.Type {
		if depth == 1 || rapid.Bool().Draw(t, "leaf") {
			return rapid.SampledFrom(leaves).Draw(t, "type")
		}
		return drawType(t, leaves, depth-1)
	}
	switch rapid.IntRange(0, 2).Draw(t, "kind") {
	case 0:
		return types.List(child())
	case 1:
		return types.Map(child(), child())
	}
	var fields []types.Column
	for _, name := range rapid.SliceOfNDistinct(rapid.SampledFrom([]string{"a", "B", "", `it's "x": \`}), 1, 3, rapid.ID).Draw(t, "names") {
		fields = append(fields, types.Column{Name: name, Type: child()})
	}
	return types.Struct(fields)
}

var awkwardTexts = []string{"null", " a", "a\u00a0", `\`, `a\'`, "'", "[", "a=b", "{}", "x: y", strings.Repeat("é", 600)}

func drawModel(t *rapid.T, typ types.Type, nullable bool) model {
	m := model{t: typ}
	switch {
	case nullable && rapid.IntRange(0, 4).Draw(t, "null") == 4:
		m.value = types.Null
	case typ == types.Text && rapid.Bool().Draw(t, "awkward"):
		m.value = types.TextValue(rapid.SampledFrom(awkwardTexts).Draw(t, "text"))
	case !typ.IsNested():
		m.value = frametest.Value(typ).Filter(func(v types.Value) bool { return !v.Null }).Draw(t, "value")
	default:
		rounds := 1
		if typ.Kind != types.KindStruct {
			rounds = rapid.IntRange(0, 3).Draw(t, "length")
		}
		for range rounds {
			for i, child := range typ.Children() {
				m.items = append(m.items, drawModel(t, child.Type, i > 0 || typ.Kind != types.KindMap))
			}
		}
	}
	return m
}

func (m model) encode(dst []byte) []byte {
	if m.value.Null || !m.t.IsNested() {
		return nested.AppendValue(dst, m.t, m.value)
	}
	dst = nested.AppendOpen(dst)
	for _, item := range m.items {
		dst = item.encode(dst)
	}
	return nested.AppendEnd(dst)
}

// compare is SQL's order.
func compare(a, b model) int {
	switch {
	case a.value.Null || b.value.Null:
		return types.BoolValue(a.value.Null).Bits.Cmp(types.BoolValue(b.value.Null).Bits)
	case a.t.IsNested():
		return slices.CompareFunc(a.items, b.items, compare)
	case a.t == types.Interval:
		x, y := a.value.Span(), b.value.Span()
		return cmp.Or(types.Compare(a.t, a.value, b.value), cmp.Compare(uint32(x.Months), uint32(y.Months)), cmp.Compare(uint32(x.Days), uint32(y.Days)))
	default:
		return types.Compare(a.t, a.value, b.value)
	}
}

func decode(t types.Type, v nested.Value) model {
	if v.IsNull() || !t.IsNested() {
		return model{t: t, value: v.Decode(t)}
	}
	m := model{t: t}
	for items := v.Items(); items.More(); {
		for child := range t.EachChild {
			m.items = append(m.items, decode(child.Type, items.Next()))
		}
	}
	return m
}

func TestValuesComeBackAndTheirBytesOrderAsTheyDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		typ := drawType(t, frametest.Types, 3)
		a, b := drawModel(t, typ, true), drawModel(t, typ, true)
		if len(a.items) > 0 && len(b.items) > 0 { // a common start takes the comparison further
			copy(b.items, a.items[:rapid.IntRange(0, len(a.items)).Draw(t, "shared")])
		}
		if got := decode(typ, a.encode(nil)); compare(got, a) != 0 {
			t.Fatalf("%v came back as %v", a, got)
		}
		if got, want := bytes.Compare(a.encode(nil), b.encode(nil)), compare(a, b); got != want {
			t.Fatalf("the bytes of %v and %v compare as %d, want %d", a, b, got, want)
		}
	})
}

func TestItemsOfEveryTypeOrderAndHaveTheirStatedSize(t *testing.T) {
	for _, typ := range frametest.Types {
		rapid.Check(t, func(t *rapid.T) {
			a, b := drawModel(t, typ, false), drawModel(t, typ, true)
			size := nested.FixedSize(typ)
			if typ.Physical() == types.PhysView {
				size = nested.StringSize([]byte(a.value.Text))
			}
			if encoded := a.encode(nil); len(encoded) != size || bytes.Compare(encoded, b.encode(nil)) != compare(a, b) {
				t.Fatalf("%v has the bytes %x, want %d of them that order against %v", a, encoded, size, b)
			}
		})
	}
}

func TestEqualFloatsHaveEqualBytes(t *testing.T) {
	for _, pair := range [][2]float64{{0, math.Copysign(0, -1)}, {math.NaN(), math.Float64frombits(0xfff0_0000_0000_0001)}} {
		if !bytes.Equal(nested.AppendFloat64(nil, pair[0]), nested.AppendFloat64(nil, pair[1])) ||
			!bytes.Equal(nested.AppendFloat32(nil, float32(pair[0])), nested.AppendFloat32(nil, float32(pair[1]))) {
			t.Errorf("%v differ", pair)
		}
	}
}

func printed(t rapid.TB, typ types.Type, v nested.Value, asJSON bool) (text string) {
	(&nested.Printer{JSON: asJSON}).Print(typ, v, func(piece []byte) {
		if len(piece) > 8<<10 || asJSON && !utf8.Valid(piece) {
			t.Fatalf("a piece is too long, or splits a character: %q", piece)
		}
		text += string(piece)
	})
	return text
}

func TestTypesAndBothTextFormsReadBack(t *testing.T) {
	leaves := []types.Type{types.Bool, types.Int16, types.Float64, types.Decimal(38, 10), types.Text, types.Text, types.Text, types.Bytes}
	rapid.Check(t, func(t *rapid.T) {
		typ := drawType(t, leaves, 3)
		if got, err := types.ParseType(typ.String()); got != typ {
			t.Fatalf("%s came back as %s, %v", typ, got, err)
		}
		encoded := drawModel(t, typ, false).encode(nil)
		for _, asJSON := range []bool{false, true} {
			text := printed(t, typ, encoded, asJSON)
			if got, err := nested.Parse(typ, text); err != nil || got.Text != string(encoded) || asJSON && !json.Valid([]byte(text)) {
				t.Fatalf("%s as %s came back as %q, %v", text, typ, got.Text, err)
			}
		}
	})
}
