package parquet

import (
	"bytes"
	"context"
	"encoding/binary"
	"encoding/csv"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/internal/testtool"
	"github.com/weirdb/weir/internal/types"
)

// outsideFiles returns the contents of the Parquet files by other writers.
func outsideFiles(t *testing.T) map[string][]byte {
	files := map[string][]byte{}
	for _, path := range testtool.DataFiles(t, "*/*.parquet") {
		data, err := os.ReadFile(path)
		must(t, err)
		files[strings.TrimSuffix(filepath.Base(path), ".parquet")] = data
	}
	return files
}

func readWithArrow(data []byte) (map[string][]types.Value, error) {
	table, err := pqarrow.ReadTable(context.Background(), bytes.NewReader(data), nil, pqarrow.ArrowReadProperties{}, arrowmemory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	columns := map[string][]types.Value{}
	for i, f := range table.Schema().Fields() {
		for _, part := range table.Column(i).Data().Chunks() {
			columns[f.Name] = append(columns[f.Name], valuesOf(part)...)
		}
	}
	return columns, nil
}

var text, number = types.TextValue, types.IntValue

// beyondArrow has the start of a column for the files that arrow-go cannot read.
var beyondArrow = map[string]struct {
	column string
	rows   int
	first  []types.Value
}{
	"hadoop_lz4_compressed":        {"c1", 4, []types.Value{text("abc"), text("def"), text("abc"), text("def")}},
	"non_hadoop_lz4_compressed":    {"c1", 4, []types.Value{text("abc"), text("def"), text("abc"), text("def")}},
	"hadoop_lz4_compressed_larger": {"a", 10000, []types.Value{text("c7ce6bef-d5b0-4863-b199-8ea8c7fb117b")}},
	"unknown-logical-type":         {"column with unknown type", 3, []types.Value{text("unknown string 1")}},
	"int96_from_spark": {"a", 6, []types.Value{
		number(1704141296123456), number(1704070800000000), number(253402225200000000),
		number(1735599600000000), types.Null, number(9089380393200000000),
	}},
}

func TestFilesByOtherWritersReadAsArrowReadsThem(t *testing.T) {
	pool := newPool(t, 256<<20)
	for name, data := range outsideFiles(t) {
		t.Run(name, func(t *testing.T) {
			footers, _ := footersOver(pool, data)
			got, err := readAll(footers)
			must(t, err)
			if known, ok := beyondArrow[name]; ok {
				values := got[known.column]
				if len(values) != known.rows || !slices.Equal(values[:len(known.first)], known.first) {
					t.Errorf("got %d rows that start with %v, want %+v", len(values), values[:min(len(values), 6)], known)
				}
				return
			}
			want, err := readWithArrow(data)
			must(t, err)
			checkLazily(t, footers, want, 1)
			for column, values := range want {
				if len(got[column]) != len(values) {
					t.Errorf("column %s has %d rows, want %d", column, len(got[column]), len(values))
				}
			}
		})
	}
}

func TestFilesGiveTheirExpectedValues(t *testing.T) {
	files, pool := outsideFiles(t), newPool(t, 64<<20)
	paths := testtool.DataFiles(t, "parquet-testing/*_expect.csv")
	for _, path := range paths {
		expected, err := os.ReadFile(path)
		must(t, err)
		records, err := csv.NewReader(bytes.NewReader(expected)).ReadAll()
		must(t, err)
		var r reading
		footers, _ := footersOver(pool, files[strings.TrimSuffix(filepath.Base(path), "_expect.csv")])
		got, err := r.all(footers)
		must(t, err)
		for i, c := range r.scan.Columns {
			if !slices.EqualFunc(got[c.Name], records[1:], func(v types.Value, record []string) bool {
				return v.Null && record[i] == "" || string(types.AppendValue(nil, c.Type, v)) == record[i]
			}) {
				t.Errorf("%s: column %s differs", path, c.Name)
			}
		}
	}
}

func TestAnnotationsThatArrowDoesNotWrite(t *testing.T) {
	schema := parquetgo.NewSchema("t", parquetgo.Group{
		"a": parquetgo.Decimal(2, 9, parquetgo.Int32Type),
		"b": parquetgo.Enum(),
		"c": parquetgo.JSON(),
		"d": parquetgo.Encoded(parquetgo.Leaf(parquetgo.FixedLenByteArrayType(3)), &parquetgo.DeltaByteArray),
		"e": parquetgo.IntervalNode(),
		"f": parquetgo.Time(parquetgo.Microsecond),
	})
	span := binary.LittleEndian.AppendUint32([]byte{14, 0, 0, 0, 3, 0, 0, 0}, 4_000_000_000)
	var file bytes.Buffer
	w := parquetgo.NewWriter(&file, schema)
	for _, fixed := range []string{"abc", "abc", "abd"} {
		row := parquetgo.Row{
			parquetgo.Int32Value(-150), parquetgo.ByteArrayValue([]byte("red")), parquetgo.ByteArrayValue([]byte(`{}`)),
			parquetgo.FixedLenByteArrayValue([]byte(fixed)), parquetgo.FixedLenByteArrayValue(span), parquetgo.Int64Value(1),
		}
		for i := range row {
			row[i] = row[i].Level(0, 0, i)
		}
		_, err := w.WriteRows([]parquetgo.Row{row})
		must(t, err)
	}
	must(t, w.Close())
	footers, _ := footersOver(newPool(t, 16<<20), file.Bytes())
	thrice := func(v types.Value) []types.Value { return []types.Value{v, v, v} }
	r := checkLazily(t, footers, map[string][]types.Value{
		"a": thrice(types.IntValue(-150)), "b": thrice(types.TextValue("red")), "c": thrice(types.TextValue("{}")),
		"d": {types.TextValue("abc"), types.TextValue("abc"), types.TextValue("abd")},
		"f": thrice(types.IntValue(1)), "e": thrice(types.SpanValue(types.Span{Months: 14, Days: 3, Micros: 4e12})),
	}, 1)
	var got []types.Type
	for _, c := range r.scan.Columns {
		got = append(got, c.Type)
	}
	if want := []types.Type{types.Decimal(9, 2), types.Text, types.Text, types.Bytes, types.Interval, types.Time}; !slices.Equal(got, want) {
		t.Errorf("the readable columns are %v, want %v", got, want)
	}
}
