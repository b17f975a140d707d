package arrow

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/testtool"
	"github.com/weirdb/weir/internal/types"
)

const roomy = 64 << 20

var (
	int32s, text = arrow.PrimitiveTypes.Int32, arrow.BinaryTypes.String
	coded        = &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: text}
	codecs       = [][]ipc.Option{nil, {ipc.WithLZ4()}, {ipc.WithZstd()}, {ipc.WithLZ4(), ipc.WithMinSpaceSavings(0.5)}}
)

// layouts has three values in each way that Arrow lays them out.
var layouts = []struct {
	of           arrow.DataType
	values, want string
}{
	{arrow.Null, `[null, null, null]`, "text\nNULL\nNULL\nNULL"},
	{arrow.FixedWidthTypes.Boolean, `[true, null, false]`, "boolean\ntrue\nNULL\nfalse"},
	{arrow.PrimitiveTypes.Uint64, `[1, null, 18446744073709551615]`, "numeric(20,0)\n1\nNULL\n18446744073709551615"},
	{arrow.FixedWidthTypes.Float16, `[1, 0.5, null]`, "real\n1\n0.5\nNULL"},
	{&arrow.Decimal256Type{Precision: 9, Scale: 2}, `["1.25", null, "-3"]`, "numeric(9,2)\n1.25\nNULL\n-3.00"},
	{arrow.FixedWidthTypes.Date64, `["1969-12-31", null, "2024-02-29"]`, "date\n1969-12-31\nNULL\n2024-02-29"},
	{arrow.FixedWidthTypes.Time32s, `["01:02:03", null, "00:00:00"]`, "time\n01:02:03\nNULL\n00:00:00"},
	{arrow.FixedWidthTypes.Timestamp_s, `[1, null, -1]`, "timestamptz\n1970-01-01 00:00:01+00\nNULL\n1969-12-31 23:59:59+00"},
	{arrow.FixedWidthTypes.Duration_ms, `["1s", null, "2ms"]`, "interval\n00:00:01\nNULL\n00:00:00.002"},
	{arrow.BinaryTypes.LargeString, `["é", null, ""]`, "text\né\nNULL\n"},
	{arrow.BinaryTypes.StringView, `["short", null, "more than twelve bytes"]`, "text\nshort\nNULL\nmore than twelve bytes"},
	{&arrow.FixedSizeBinaryType{ByteWidth: 1}, `["AQ==", null, "/w=="]`, "bytea\n\\x01\nNULL\n\\xff"},
	{extensions.NewUUIDType(), `[null, null, "00112233-4455-6677-8899-aabbccddeeff"]`, "text\nNULL\nNULL\n00112233-4455-6677-8899-aabbccddeeff"},
	{coded, `["x", null, "y"]`, "text\nx\nNULL\ny"},
	{arrow.RunEndEncodedOf(int32s, text), `["x", "x", null]`, "text\nx\nx\nNULL"},
	{arrow.ListOf(coded), `[["x"], null, ["y", null]]`, "text[]\n[x]\nNULL\n[y, NULL]"},
	{arrow.LargeListOf(arrow.ListOf(int32s)), `[[[1], []], [], [[2, 3]]]`, "integer[][]\n[[1], []]\n[]\n[[2, 3]]"},
	{arrow.ListViewOf(int32s), `[[1], null, [2, 3]]`, "integer[]\n[1]\nNULL\n[2, 3]"},
	{arrow.FixedSizeListOf(2, int32s), `[[1, 2], null, [3, null]]`, "integer[]\n[1, 2]\nNULL\n[3, NULL]"},
	{arrow.StructOf(arrow.Field{Name: "x", Type: text, Nullable: true}), `[{"x": "p"}, null, {"x": null}]`, "struct(x text)\n{'x': p}\nNULL\n{'x': NULL}"},
	{arrow.MapOf(text, int32s), `[[], null, [{"key": "k", "value": 1}]]`, "map(text, integer)\n{}\nNULL\n{k=1}"},
}

func TestEveryLayout(t *testing.T) {
	h := newHarness(t, roomy)
	for _, layout := range layouts {
		batch := batchOf("a", fromJSON(t, layout.of, layout.values))
		_, rows, _ := strings.Cut(layout.want, "\n")
		for i := range 2 * len(codecs) {
			h.splitBytes = 1 // a split for each row, unless the batch is compressed
			if got := h.read(encode(t, i%2 == 0, codecs[i/2], batch, batch)); got != "a "+layout.want+"\n"+rows {
				t.Errorf("%s, way %d: got\n%s", layout.of, i, got)
			}
		}
	}
}

func TestWhatIsWrittenIsRead(t *testing.T) {
	h := newHarness(t, roomy)
	rapid.Check(t, func(t *rapid.T) {
		var columns []types.Column
		kinds := rapid.SliceOfN(rapid.SampledFrom(frametest.Types).Filter(func(kind types.Type) bool {
			return kind.Kind < types.KindDate // the others are drawn from beyond their ranges
		}), 1, 4).Draw(t, "types")
		for i, kind := range kinds {
			columns = append(columns, types.Column{Name: fmt.Sprint("c", i), Type: kind})
		}
		want := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) (row []types.Value) {
			for _, kind := range kinds {
				row = append(row, frametest.Value(kind).Draw(t, "value"))
			}
			return row
		}), 1, 40).Draw(t, "rows")
		var out bytes.Buffer
		w, err := NewWriter(&out, columns, rapid.Bool().Draw(t, "stream"), rapid.SampledFrom([]string{"", "", "lz4", "zstd"}).Draw(t, "codec"), h.pool.Reserve)
		for start := 0; start < len(want) && err == nil; start += 7 {
			err = w.Write(context.Background(), frametest.Frame(kinds, want[start:min(start+7, len(want))]))
		}
		if err == nil {
			err = w.Finish(context.Background())
		}
		if w.Close(); err != nil {
			t.Fatal(err)
		}
		h.splitBytes = rapid.Int64Range(20, 2000).Draw(t, "split")
		if gotColumns, got, err := h.rows(out.Bytes()); err != nil || !reflect.DeepEqual(got, want) || !reflect.DeepEqual(gotColumns, columns) {
			t.Fatalf("got %v %v, %v", gotColumns, got, err)
		}
	})
}

func TestDictionariesGrowAndAreReplaced(t *testing.T) {
	var batches []arrow.RecordBatch
	want, values := "a text", `"v0"`
	for i := 1; i < 3*maxDeltasAtOnce; i++ {
		if values += fmt.Sprintf(`,"v%d"`, i); i == 40 {
			values = `"new","v40"`
		}
		dictionary := fromJSON(t, text, "["+values+"]")
		indexes := fromJSON(t, coded.IndexType, fmt.Sprintf("[0, %d]", dictionary.Len()-1))
		batches = append(batches, batchOf("a", array.NewDictionaryArray(coded, indexes, dictionary)))
		want += fmt.Sprintf("\n%s\nv%d", dictionary.ValueStr(0), i)
	}
	h := newHarness(t, roomy)
	for _, h.splitBytes = range []int64{1, 4000, defaultSplitBytes} {
		if got := h.read(encode(t, true, []ipc.Option{ipc.WithDictionaryDeltas(true), ipc.WithZstd()}, batches...)); got != want {
			t.Errorf("splits of %d: got\n%s", h.splitBytes, got)
		}
	}
}

func TestFilesOfDifferentSchemas(t *testing.T) {
	h := newHarness(t, roomy)
	a := encode(t, false, nil, batchOf("xl", fromJSON(t, int32s, "[1]"), fromJSON(t, arrow.ListOf(int32s), "[[1]]")))
	b := encode(t, true, nil, batchOf("lyx", fromJSON(t, arrow.ListOf(arrow.PrimitiveTypes.Float64), "[[0.5]]"), fromJSON(t, coded, `["y"]`), fromJSON(t, arrow.PrimitiveTypes.Int64, "[2]")))
	c := encode(t, true, nil, batchOf("yx", fromJSON(t, text, `["z"]`), fromJSON(t, arrow.Null, "[null]")))
	if got := h.read(a, b); !strings.Contains(got, "schemas differ") {
		t.Errorf("got %s", got)
	}
	h.unionByName = true
	if got := h.read(a, b, c, a, b); got != "x bigint, l double precision[], y text\n1|[1]|NULL\n2|[0.5]|y\nNULL|NULL|z\n1|[1]|NULL\n2|[0.5]|y" {
		t.Errorf("got %s", got)
	}
}

func TestColumnsBesideAnUnreadableOne(t *testing.T) {
	union := arrow.DenseUnionOf([]arrow.Field{{Name: "n", Type: int32s}}, []arrow.UnionTypeCode{0})
	content := encode(t, false, nil, batchOf("ua", fromJSON(t, union, "[[0, 1]]"), fromJSON(t, int32s, "[7]")))
	if got := newHarness(t, roomy).read(content); got != "a integer\n7" {
		t.Errorf("got %s", got)
	}
}

func hugeBatch(rows int) arrow.RecordBatch {
	numbers, texts := array.NewInt32Builder(arrowmemory.DefaultAllocator), array.NewStringBuilder(arrowmemory.DefaultAllocator)
	filler := strings.Repeat("x", 3<<20)
	for i := range rows {
		numbers.Append(int32(i))
		if i == rows/2 {
			texts.Append(filler)
		} else {
			texts.Append(filler[:i%200])
		}
	}
	return batchOf("ns", numbers.NewArray(), texts.NewArray())
}

func TestABatchLargerThanThePool(t *testing.T) {
	const rows = 200_000
	h, batch := newHarness(t, 16<<20), hugeBatch(rows)
	count := func(content []byte) (n int, err error) {
		scan, err := h.plan(content)
		if err != nil {
			return 0, err
		}
		err = h.frames(scan, func(f *frame.Frame) {
			for i, value := range frame.Values[int32](f.Columns[0]) {
				if int(value) == n && (len(f.Columns) == 1 || frame.Values[frame.View](f.Columns[1])[i].Len() == batch.Column(1).(*array.String).ValueLen(n)) {
					n++
				}
			}
		})
		return n, err
	}
	compressed := encode(t, false, codecs[1], batch)
	if _, err := count(compressed); err == nil || !strings.Contains(err.Error(), "--memory") {
		t.Errorf("compressed: %v", err)
	}
	if n, err := count(encode(t, false, nil, batch)); n != rows || err != nil {
		t.Errorf("uncompressed: %d rows, %v", n, err)
	}
	h.only = "n"
	if n, err := count(compressed); n != rows || err != nil {
		t.Errorf("one compressed column: %d rows, %v", n, err)
	}
}

func TestBadFilesAreRefusedByName(t *testing.T) {
	batch := batchOf("a", fromJSON(t, text, `["abcdefg", "hij"]`))
	file, stream := encode(t, false, nil, batch), encode(t, true, nil, batch)
	offsets := func(last uint32) []byte { return binary.LittleEndian.AppendUint32([]byte{7, 0, 0, 0}, last) }
	h := newHarness(t, roomy)
	for want, content := range map[string][]byte{
		"Feather version 1 is not supported":     []byte("FEA1 and so on"),
		"not an Arrow IPC file":                  []byte("a,b\n1,2\n3,4\n"),
		"it has no footer":                       file[:len(file)-1],
		"may have been cut short":                stream[:len(stream)-20],
		"more data follows the end":              append(stream[:len(stream):len(stream)], stream...),
		`the offsets of "a" do not ascend`:       bytes.Replace(file, offsets(10), offsets(3), 1),
		"is too short for its values":            bytes.Replace(file, offsets(10), offsets(1<<30), 1),
		"rows 1 to 2: a string is not valid UTF": bytes.Replace(file, []byte("hij"), []byte("h\xffj"), 1),
		"claim to hold": bytes.Replace(encode(t, false, codecs[2], batch),
			[]byte("\x0c\x00\x00\x00\x00\x00\x00\x00\x28\xb5"), []byte("\x0c\x00\x00\x00\x01\x00\x00\x00\x28\xb5"), 1),
	} {
		if got := h.read(content); !strings.HasPrefix(got, "error: a.arrow: ") || !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestOtherWritersAgree(t *testing.T) {
	h, first := newHarness(t, roomy), ""
	for _, name := range []string{"pyarrow.arrows", "pyarrow-lz4.arrow", "polars.arrows"} {
		content, err := os.ReadFile(testtool.DataFolder(t) + "/writers/" + name)
		if err != nil {
			t.Fatal(err)
		}
		got := h.read(content)
		if first == "" {
			first = got
		}
		if got != first || !strings.Contains(got, "\n1|-127|4294967294|-4.875|-39.99|1000000000000000000000.001|false|Zoë|green|1970-01-10|") {
			t.Errorf("%s: got %.800s", name, got)
		}
	}
}

// FuzzRead reads any bytes in a small pool.
func FuzzRead(f *testing.F) {
	for i, layout := range layouts {
		f.Add(encode(f, i%3 > 0, codecs[i%5%len(codecs)], batchOf("a", fromJSON(f, layout.of, layout.values))))
	}
	h := newHarness(f, roomy)
	h.splitBytes, h.mostRows = 200, 10_000
	f.Fuzz(func(t *testing.T, content []byte) {
		if got := h.read(content); strings.HasPrefix(got, "error: ") && !strings.Contains(got, "a.arrow") {
			t.Fatalf("the file is not named: %s", got)
		}
	})
}

func BenchmarkRead(b *testing.B) {
	for name, options := range map[string][]ipc.Option{"plain": nil, "lz4": codecs[1], "zstd": codecs[2]} {
		b.Run(name, func(b *testing.B) {
			const rows = 200_000
			h := newHarness(b, roomy)
			scan, err := h.plan(encode(b, false, options, hugeBatch(rows)))
			must(b, err)
			for b.Loop() {
				must(b, h.frames(scan, func(*frame.Frame) {}))
			}
			b.ReportMetric(float64(b.N)*rows/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
