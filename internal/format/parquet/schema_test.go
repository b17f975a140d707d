package parquet

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	arrowschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// parseFields reads a schema such as "?l:LIST { *list { ?element#7 } }". A name after ? is optional, one after *
// repeats, and a number after # is its id. Leaves are integers.
func parseFields(words *[]string) (fields arrowschema.FieldList) {
	repetitions := map[byte]arrowparquet.Repetition{'?': arrowparquet.Repetitions.Optional, '*': arrowparquet.Repetitions.Repeated}
	annotations := map[string]arrowschema.ConvertedType{
		"": arrowschema.ConvertedTypes.None, "LIST": arrowschema.ConvertedTypes.List, "MAP": arrowschema.ConvertedTypes.Map, "PAIRS": arrowschema.ConvertedTypes.MapKeyValue,
	}
	for len(*words) > 0 {
		word, id := (*words)[0], int32(-1)
		if *words = (*words)[1:]; word == "}" {
			break
		}
		name, number, _ := strings.Cut(strings.TrimLeft(word, "?*"), "#")
		name, annotation, _ := strings.Cut(name, ":")
		_, _ = fmt.Sscan(number, &id)
		if len(*words) == 0 || (*words)[0] != "{" {
			fields = append(fields, arrowschema.NewInt32Node(name, repetitions[word[0]], id))
			continue
		}
		*words = (*words)[1:]
		fields = append(fields, arrowschema.MustGroup(arrowschema.NewGroupNodeConverted(name, repetitions[word[0]], parseFields(words), annotations[annotation], id)))
	}
	return fields
}

// shredded writes a file from each leaf's entries, which are pairs of a repetition and a definition level.
// The values count up from 1, through all leaves.
func shredded(t tester, schema string, leaves ...string) []byte {
	words := strings.Fields(schema)
	root := arrowschema.MustGroup(arrowschema.NewGroupNode("root", arrowparquet.Repetitions.Required, parseFields(&words), -1))
	var data bytes.Buffer
	w := file.NewParquetWriter(&data, root)
	group, err := w.AppendRowGroupChecked()
	must(t, err)
	var last int32
	for _, entries := range leaves {
		column, err := group.NextColumn()
		must(t, err)
		var values []int32
		var repeats, defined []int16
		for entry := range strings.FieldsSeq(entries) {
			repeats, defined = append(repeats, int16(entry[0]-'0')), append(defined, int16(entry[1]-'0'))
			if int16(entry[1]-'0') == column.Descr().MaxDefinitionLevel() {
				last++
				values = append(values, last)
			}
		}
		_, err = column.(*file.Int32ColumnChunkWriter).WriteBatch(values, defined, repeats)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

// print returns each of a scan's columns as "name type: value; value".
func (r *reading) print(footers *Footers) (string, error) {
	values, err := r.all(footers)
	var columns []string
	for _, c := range r.scan.Columns {
		var texts []string
		for _, v := range values[c.Name] {
			texts = append(texts, nested.Text(c.Type, v))
		}
		columns = append(columns, fmt.Sprintf("%s %s: %s", c.Name, c.Type, strings.Join(texts, "; ")))
	}
	return strings.Join(columns, " | "), err
}

func TestEveryLayoutOfListsAndMaps(t *testing.T) {
	pool := newPool(t, 16<<20)
	for _, c := range []struct{ schema, leaves, want string }{
		{"?l:LIST { *list { ?element } }", "00 01 02 13", "l integer[]: NULL; []; [NULL, 1]"},
		{"?l:LIST { *bag { x } }", "02 12", "l integer[]: [1, 2]"},
		{"?l:LIST { *element }", "00 01 02 12", "l integer[]: NULL; []; [1, 2]"},
		{"?l:LIST { *element { a b } }", "02 12,02 12", "l struct(a integer, b integer)[]: [{'a': 1, 'b': 3}, {'a': 2, 'b': 4}]"},
		{"?l:LIST { *array:LIST { *array } }", "03 23 12 13", "l integer[][]: [[1, 2], [], [3]]"},
		{"?l:LIST { *list { *x } }", "03 23", "l struct(x integer[])[]: [{'x': [1, 2]}]"},
		{"?l:LIST { *array { x } }", "02", "l struct(x integer)[]: [{'x': 1}]"},
		{"?l:LIST { *l_tuple { x } }", "02", "l struct(x integer)[]: [{'x': 1}]"},
		{"*l", "00 01 11", "l integer[]: []; [1, 2]"},
		{"*l { ?x }", "00 01 12", "l struct(x integer)[]: []; [{'x': NULL}, {'x': 1}]"},
		{"?m:MAP { *map:PAIRS { k ?v } }", "00 01 02 12,00 01 02 13", "m map(integer, integer): NULL; {}; {1=NULL, 2=3}"},
		{"m:PAIRS { *map { k v } }", "01,01", "m map(integer, integer): {1=2}"},
		{"m:MAP { *key_value { key } }", "01 11", "m integer[]: [1, 2]"},
		{"a a a_1 #1", "00,00,00,00", "a integer: 1 | a_2 integer: 2 | a_1 integer: 3 | C3 integer: 4"},
		{"s { a a }", "00,00", "s struct(a integer, a_1 integer): {'a': 1, 'a_1': 2}"},
		{"*l { a b }", "01 11 01,01 01 11", "the levels of a nested column do not fit"},
		{"?s { a b }", "00 01,01 00", "the levels of a nested column do not fit"},
	} {
		footers, _ := footersOver(pool, shredded(t, c.schema, strings.Split(c.leaves, ",")...))
		if got, err := new(reading).print(footers); err == nil && got != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s\n got %s, %v\nwant %s", c.schema, got, err, c.want)
		}
	}
}

func TestNestingHasABoundThatSparesTheOtherColumns(t *testing.T) {
	for depth, want := range map[int]string{types.MaxDepth: "", types.MaxDepth + 1: "nested more than 64 deep", 500: "nested more than 64 deep"} {
		footers, _ := footersOver(newPool(t, 16<<20), shredded(t, strings.Repeat("s { ", depth)+"x"+strings.Repeat(" }", depth)+" n", "00", "00"))
		table, err := footers.describe(false)
		must(t, err)
		got, err := readAll(footers)
		if must(t, err); table.Columns[0].Unreadable != want || !slices.Equal(got["n"], []types.Value{number(2)}) || (want == "") != (len(got["s"]) == 1) {
			t.Errorf("at a depth of %d: %q and %v", depth, table.Columns[0].Unreadable, got)
		}
	}
}

func TestLevelsPackedFromTheHighestBit(t *testing.T) {
	page := append(make([]byte, 0, padding), 0b00000101, 0b00111001, 0b01110111, 42) // the format's own example
	levels, rest, err := cutLevels(page, encBitPacked, 7, 8)
	must(t, err)
	got := make([]int32, 8)
	if must(t, levels.read(got)); !slices.Equal(got, []int32{0, 1, 2, 3, 4, 5, 6, 7}) || len(rest) != 1 {
		t.Errorf("got %v, and %d more bytes", got, len(rest))
	}
}
