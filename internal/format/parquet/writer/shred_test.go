package writer

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

func appendNested(dst []byte, t types.Type, column arrow.Array, i int) []byte {
	dst = nested.AppendOpen(dst)
	addItems := func(columns []arrow.Array, i int) {
		for c, child := range t.Children() {
			dst = nested.AppendValue(dst, child.Type, valueOf(child.Type, columns[c], i))
		}
	}
	fieldsOf := func(column arrow.Array) (fields []arrow.Array) {
		for f := range column.(*array.Struct).NumField() {
			fields = append(fields, column.(*array.Struct).Field(f))
		}
		return fields
	}
	list, isList := column.(array.ListLike)
	if !isList {
		addItems(fieldsOf(column), i)
		return nested.AppendEnd(dst)
	}
	items := []arrow.Array{list.ListValues()}
	if t.Kind == types.KindMap {
		items = fieldsOf(items[0])
	}
	for item, end := list.ValueOffsets(i); item < end; item++ {
		addItems(items, int(item))
	}
	return nested.AppendEnd(dst)
}

func compose(t types.Type, items ...types.Value) types.Value {
	encoded, children := nested.AppendOpen(nil), t.Children()
	for i, item := range items {
		encoded = nested.AppendValue(encoded, children[i%len(children)].Type, item)
	}
	return types.TextValue(string(nested.AppendEnd(encoded)))
}

func drawNestedType(t *rapid.T, depth int) types.Type {
	child := func() types.Type {
		if depth > 1 && rapid.Bool().Draw(t, "deeper") {
			return drawNestedType(t, depth-1)
		}
		return rapid.SampledFrom(flatTypes).Draw(t, "leaf")
	}
	switch rapid.IntRange(0, 2).Draw(t, "kind") {
	case 0:
		return types.List(child())
	case 1:
		return types.Map(types.Text, child())
	default:
		return types.Struct([]types.Column{{Name: "a", Type: child()}, {Name: "b", Type: child()}})
	}
}

func drawNested(t *rapid.T, of types.Type) types.Value {
	if !of.IsNested() {
		return storable(of).Draw(t, "leaf")
	}
	entries := rapid.IntRange(-1, 3).Draw(t, "entries")
	if entries < 0 {
		return types.Null
	}
	if of.Kind == types.KindStruct {
		entries = 1
	}
	var items []types.Value
	for _, child := range slices.Repeat(of.Children(), entries) {
		if child.Name == "key" {
			items = append(items, types.TextValue(strings.Repeat("k", len(items))))
		} else {
			items = append(items, drawNested(t, child.Type))
		}
	}
	return compose(of, items...)
}

func TestNestedRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := sample{types: []types.Type{drawNestedType(t, 3), drawNestedType(t, 1)}, frameRows: 500}
		s.rows = make(rows, rapid.SampledFrom([]int{0, 1, 9, 100, 1500}).Draw(t, "rows"))
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for _, columnType := range s.types {
			choices := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) types.Value { return drawNested(t, columnType) }), 1, 8).Draw(t, "values")
			for i := range s.rows {
				s.rows[i] = append(s.rows[i], choices[random.IntN(len(choices))])
			}
		}
		s.roundTrip(t)
	})
}

func TestListsLongerThanAPageOrARowGroup(t *testing.T) {
	numbers, texts := types.List(types.Int32), types.List(types.Text)
	many := make([]types.Value, groupRows+1000)
	for i := range many {
		many[i] = types.IntValue(int64(i % 100))
	}
	long := types.TextValue(strings.Repeat("\x00long", pageBytes/4))
	row := []types.Value{compose(numbers, many...), compose(texts, long, types.Null, long)}
	s := sample{types: []types.Type{numbers, texts}, rows: rows{row, {types.Null, compose(texts)}, row}, frameRows: 3, extra: 5 << 20}
	if groups := s.roundTrip(t).RowGroups; len(groups) < 2 {
		t.Errorf("there were %d row groups in little memory", len(groups))
	}
	s.extra = ample
	if chunk := s.roundTrip(t).RowGroups[0].Columns[0].MetaData; chunk.DictionaryPageOffset == 0 {
		t.Errorf("%d repetitive elements have no dictionary", chunk.NumValues)
	}
}

func TestFieldIDsAtEveryLevel(t *testing.T) {
	point := types.Struct([]types.Column{{Name: "x", Type: types.Int32}})
	path := types.List(point)
	paths := types.Map(types.Text, path)
	s := sample{types: []types.Type{types.Int64, paths}, frameRows: 1}
	s.rows = rows{{types.IntValue(1), compose(paths, types.TextValue("k"), compose(path, compose(point, types.IntValue(2))))}}
	element := protocol.Field{ID: 5, Required: true, Children: []protocol.Field{{ID: 6}}}
	s.options.Fields = []protocol.Field{{ID: 1, Required: true}, {ID: 2, Children: []protocol.Field{{ID: 3}, {ID: 4, Children: []protocol.Field{element}}}}}
	var ids []int32
	var required []string
	for _, e := range s.roundTrip(t).Schema[1:] {
		if ids = append(ids, e.FieldID); e.RepetitionType.V == format.Required {
			required = append(required, e.Name)
		}
	}
	if !slices.Equal(ids, []int32{1, 2, 0, 3, 4, 0, 5, 6}) || !slices.Equal(required, []string{"c", "key", "element"}) {
		t.Errorf("the ids are %v, and %v are required", ids, required)
	}
	s.rows[0][1] = compose(paths, types.Null, types.Null)
	if err := s.write(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), `column "c_1": its key cannot be NULL`) {
		t.Errorf("a NULL key gave %v", err)
	}
}
