package parquet

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	arrowschema "github.com/apache/arrow-go/v18/parquet/schema"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

func expect(t *testing.T, r *reading, footers *Footers, want string) {
	t.Helper()
	if got, err := r.print(footers); err == nil && got != want || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("\n got %s, %v\nwant %s", got, err, want)
	}
}

func TestColumnsAreFoundByFieldID(t *testing.T) {
	type field = protocol.Field
	pool := newPool(t, 16<<20)
	leaves := []string{"00 00", "00 00", "00 01", "00 02 12"}
	numbered, _ := footersOver(pool, shredded(t, "a#1 b#2 ?s#3 { x#4 *y#5 }", leaves...))
	named, _ := footersOver(pool, shredded(t, "a b ?s { x *y }", leaves...))
	repeated, _ := footersOver(pool, shredded(t, "a#1 b#1 ?s#3 { x#4 *y#5 }", leaves...))
	deeper, _ := footersOver(pool, shredded(t, "*l#1 { *x#2 }", "02 22 11 00 02"))
	pair := types.Struct([]types.Column{{Name: "y", Type: types.Int64}, {Name: "z", Type: types.Text}})
	for _, c := range []struct {
		file  *Footers
		typ   types.Type
		field field
		want  string
	}{
		{numbered, types.Int32, field{ID: 2, Aliases: []string{"a"}}, "a integer: 3; 4"},
		{numbered, types.Int64, field{ID: 1}, "a bigint: 1; 2"},
		{numbered, types.Int32, field{ID: 9, Aliases: []string{"a"}}, "a integer: NULL; NULL"},
		{numbered, types.List(types.Text), field{ID: 9}, "a text[]: NULL; NULL"},
		{numbered, types.Int32, field{ID: 9, Stored: true}, "no column with the field id 9"},
		{numbered, types.Int16, field{ID: 1}, `column "a" is integer, not smallint`},
		{numbered, pair, field{ID: 3, Children: []field{{ID: 4}, {ID: 9}}}, "a struct(y bigint, z text): NULL; {'y': 5, 'z': NULL}"},
		{numbered, pair, field{ID: 3, Children: []field{{ID: 8}, {ID: 9}}}, "a struct(y bigint, z text): NULL; {'y': NULL, 'z': NULL}"},
		{numbered, pair, field{ID: 3, Children: []field{{ID: 5}, {ID: 9}}}, `column "a.y" is integer[], not bigint`},
		{
			deeper, types.List(pair), field{ID: 1, Children: []field{{Children: []field{{ID: 8}, {ID: 9}}}}},
			"a struct(y bigint, z text)[]: [{'y': NULL, 'z': NULL}, {'y': NULL, 'z': NULL}]; []; [{'y': NULL, 'z': NULL}]",
		},
		{named, types.Int32, field{ID: 1, Aliases: []string{"old", "b"}}, "a integer: 3; 4"},
		{named, pair, field{Aliases: []string{"s"}, Children: []field{{Aliases: []string{"x"}}, {}}}, "a struct(y bigint, z text): NULL; {'y': 5, 'z': NULL}"},
		{repeated, types.Int32, field{ID: 1}, "two fields have the id 1"},
	} {
		origins := []protocol.Origin{{Kind: protocol.ByField, Field: c.field}}
		expect(t, &reading{scan: protocol.Scan{Columns: []types.Column{{Name: "a", Type: c.typ}}, Origins: origins}}, c.file, c.want)
	}
}

func TestUnionByNameWidensValuesAndBounds(t *testing.T) {
	var (
		small, single, double = arrow.PrimitiveTypes.Int8, arrow.PrimitiveTypes.Float32, arrow.PrimitiveTypes.Float64
		cents, huge           = &arrow.Decimal128Type{Precision: 5, Scale: 2}, &arrow.Decimal128Type{Precision: 38}
		day, moment           = arrow.FixedWidthTypes.Date32, &arrow.TimestampType{Unit: arrow.Millisecond}
		withA                 = arrow.StructOf(arrow.Field{Name: "a", Type: small, Nullable: true})
		withBoth              = arrow.StructOf(arrow.Field{Name: "b", Type: varchar}, arrow.Field{Name: "a", Type: bigint})
	)
	pool := newPool(t, 16<<20)
	for want, files := range map[string][2]jsonColumn{
		"a bigint: 1; NULL | b text: NULL; x":                               {{"a", bigint, `[1]`}, {"b", varchar, `["x"]`}},
		"a bigint: -3; NULL; 5000000000":                                    {{"a", small, `[-3, null]`}, {"a", bigint, `[5000000000]`}},
		"a double precision: 0.5; 0.1":                                      {{"a", single, `[0.5]`}, {"a", double, `[0.1]`}},
		"a double precision: -1.25; 0.1":                                    {{"a", cents, `["-1.25"]`}, {"a", double, `[0.1]`}},
		"a numeric(21,2): -7.00; 1.25":                                      {{"a", bigint, `[-7]`}, {"a", cents, `["1.25"]`}},
		"numeric(38,0) does not fit in numeric(38,2)":                       {{"a", huge, `["1e37"]`}, {"a", cents, `["1.25"]`}},
		"a timestamp: 1970-01-03 00:00:00; NULL":                            {{"a", day, `[2]`}, {"a", moment, `[null]`}},
		"a bigint[]: [NULL]; []; [4]":                                       {{"a", arrow.ListOf(arrow.Null), `[[null], []]`}, {"a", arrow.ListOf(bigint), `[[4]]`}},
		`column "a" is bigint in 1, but text in 2`:                          {{"a", bigint, `[1]`}, {"a", varchar, `["x"]`}},
		"a struct(a bigint, b text): {'a': 1, 'b': NULL}; {'a': 2, 'b': x}": {{"a", withA, `[{"a": 1}]`}, {"a", withBoth, `[{"a": 2, "b": "x"}]`}},
	} {
		fs := &memoryFS{files: map[string][]byte{"1": fileOf(t, files[0]), "2": fileOf(t, files[1])}}
		expect(t, &reading{scan: protocol.Scan{Source: protocol.Source{UnionByName: true}}}, newFooters(fs, pool), want)
	}
	var bounds protocol.Bounds
	footers, _ := footersOver(pool, fileOf(t, jsonColumn{"a", small, `[-3, 4]`}))
	r := reading{wanted: func(s format.Statistics) bool { bounds = s.Bounds(0); return true }}
	r.scan.UnionByName, r.scan.Columns = true, []types.Column{{Name: "a", Type: types.Decimal(30, 1)}}
	if expect(t, &r, footers, "a numeric(30,1): -3.0; 4.0"); bounds.Min != number(-30) || bounds.Max != number(40) {
		t.Errorf("the bounds are %+v", bounds)
	}
}

func TestBinaryAsString(t *testing.T) {
	options := []format.Option{{Name: "binary_as_string", Type: types.Bool, Values: []types.Value{types.BoolValue(true)}}}
	for base64, want := range map[string]string{"w6k=": "b text: é", "/w==": "not UTF-8"} {
		footers, _ := footersOver(newPool(t, 16<<20), fileOf(t, jsonColumn{"b", arrow.BinaryTypes.Binary, `["` + base64 + `"]`}))
		expect(t, &reading{options: options}, footers, want)
	}
}

func TestTimesAndDecimalsBeyond38Digits(t *testing.T) {
	footers, _ := footersOver(newPool(t, 16<<20), fileOf(t,
		jsonColumn{"d", &arrow.Decimal256Type{Precision: 60, Scale: 3}, `["-1.125", "1e50"]`},
		jsonColumn{"ms", arrow.FixedWidthTypes.Time32ms, `["00:00:01.5", null]`},
		jsonColumn{"ns", arrow.FixedWidthTypes.Time64ns, `["23:59:59.999999999", "00:00:00"]`}))
	expect(t, new(reading), footers, "d double precision: -1.125; 1e+50 | ms time: 00:00:01.5; NULL | ns time: 23:59:59.999999; 00:00:00")
}

func TestEncryptionIsRefusedByName(t *testing.T) {
	const key = "0123456789abcdef"
	for _, options := range [][]arrowparquet.EncryptOption{nil, {arrowparquet.WithPlaintextFooter()}} {
		var data bytes.Buffer
		root := arrowschema.MustGroup(arrowschema.NewGroupNode("root", 0, arrowschema.FieldList{arrowschema.NewInt32Node("n", 0, -1)}, -1))
		encryption := arrowparquet.WithEncryptionProperties(arrowparquet.NewFileEncryptionProperties(key, options...))
		w := file.NewParquetWriter(&data, root, file.WithWriterProps(arrowparquet.NewWriterProperties(encryption)))
		group, err := w.AppendRowGroupChecked()
		must(t, err)
		column, err := group.NextColumn()
		must(t, err)
		_, err = column.(*file.Int32ColumnChunkWriter).WriteBatch([]int32{1}, nil, nil)
		must(t, err)
		must(t, w.Close())
		footers, _ := footersOver(newPool(t, 16<<20), data.Bytes())
		expect(t, &reading{scan: protocol.Scan{Columns: []types.Column{{Name: "n", Type: types.Int32}}}}, footers, "encrypted")
	}
}
