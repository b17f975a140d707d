package parquet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// randomNested returns lists, structs and maps within one another, around values of the flat kinds.
func randomNested(random *rand.Rand, rows, depth int) arrow.Array {
	if depth == 0 {
		k := kinds[random.IntN(len(kinds)-2)] // arrow-go cannot write the last two inside others
		return randomArray(random, k.arrow, shape{rows, 1 << random.IntN(20), 1 + random.IntN(3), 20 * random.IntN(3)})
	}
	kind, longest, nullPercent := random.IntN(3), 1+random.IntN(6), 15*random.IntN(3)
	valid, offsets, nulls := make(frame.Bitmap, rows/64+1), []int32{0}, 0
	for row := range rows {
		length := random.IntN(longest + 1)
		if random.IntN(2000) == 0 {
			length = 700
		}
		if random.IntN(100) < nullPercent {
			length, nulls = 0, nulls+1
		} else {
			valid.Set(row)
		}
		offsets = append(offsets, offsets[row]+int32(length))
	}
	buffers, entries := []*arrowmemory.Buffer{bufferOf(valid), bufferOf(offsets)}, int(offsets[rows])
	switch kind {
	case 0:
		a, b := randomField(random, rows, depth-1), randomField(random, rows, random.IntN(depth))
		t := arrow.StructOf(arrow.Field{Name: "a", Type: a.DataType(), Nullable: true}, arrow.Field{Name: "b", Type: b.DataType(), Nullable: true})
		return array.MakeFromData(array.NewData(t, rows, buffers[:1], []arrow.ArrayData{a.Data(), b.Data()}, nulls, 0))
	case 1:
		items := randomNested(random, entries, depth-1)
		return array.MakeFromData(array.NewData(arrow.ListOf(items.DataType()), rows, buffers, []arrow.ArrayData{items.Data()}, nulls, 0))
	default:
		keys, items := randomArray(random, varchar, shape{entries, 1 << 30, 1, 0}), randomNested(random, entries, depth-1)
		t := arrow.MapOf(varchar, items.DataType())
		pairs := array.NewData(t.Elem(), entries, []*arrowmemory.Buffer{nil}, []arrow.ArrayData{keys.Data(), items.Data()}, 0, 0)
		return array.MakeFromData(array.NewData(t, rows, buffers, []arrow.ArrayData{pairs}, nulls, 0))
	}
}

// randomField leaves out fixed-length bytes, which arrow-go writes in the wrong rows after a NULL struct.
func randomField(random *rand.Rand, rows, depth int) arrow.Array {
	for {
		field := randomNested(random, rows, depth)
		if id := field.DataType().ID(); id != arrow.DECIMAL128 && id != arrow.FLOAT16 && id != arrow.FIXED_SIZE_BINARY {
			return field
		}
	}
}

// fileWith returns a file of columns c0, c1 and so on, and their values.
func fileWith(t tester, columns []arrow.Array, options ...arrowparquet.WriterProperty) ([]byte, map[string][]types.Value) {
	fields, want := make([]arrow.Field, len(columns)), map[string][]types.Value{}
	for i, column := range columns {
		fields[i] = arrow.Field{Name: fmt.Sprint("c", i), Type: column.DataType(), Nullable: true}
		want[fields[i].Name] = valuesOf(column)
	}
	return writeArrays(t, fields, columns, options...), want
}

func randomNestedFile(t tester, random *rand.Rand, rows int) ([]byte, map[string][]types.Value) {
	return fileWith(t, []arrow.Array{randomNested(random, rows, 0), randomNested(random, rows, 1+random.IntN(3)), randomNested(random, rows, 1)},
		arrowparquet.WithDataPageVersion(arrowparquet.DataPageVersion(random.IntN(2))), arrowparquet.WithDataPageSize(100<<random.IntN(10)),
		arrowparquet.WithBatchSize(37), arrowparquet.WithDictionaryDefault(random.IntN(2) == 0), arrowparquet.WithDictionaryPageSizeLimit(2000),
		arrowparquet.WithCompression(codecs[random.IntN(2)]), arrowparquet.WithMaxRowGroupLength(int64(1+rows>>random.IntN(2))),
		arrowparquet.WithPageIndexEnabled(random.IntN(2) == 0))
}

func TestNestedValuesReadBack(t *testing.T) {
	pools := []int64{256 << 20, 4 << 20} // in the smaller, fewer frames may be lazy
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		random := rand.New(rand.NewPCG(seed, 1))
		data, want := randomNestedFile(t, random, 1+random.IntN(4000)>>random.IntN(8))
		footers, _ := footersOver(newPool(t, pools[random.IntN(2)]), data)
		checkLazily(t, footers, want, seed)
	})
}

func TestLeavesThatDoNotFitTogetherAreReadByExcerpts(t *testing.T) {
	const rows, poolBytes = 8000, 8 << 20
	random := rand.New(rand.NewPCG(7, 7))
	var columns []arrow.Array
	for i := range 40 {
		columns = append(columns, randomNested(random, rows, i%3))
	}
	data, want := fileWith(t, columns, arrowparquet.WithCompression(codecs[1]), arrowparquet.WithDictionaryPageSizeLimit(20_000))
	roomy, _ := footersOver(newPool(t, 256<<20), data)
	whole := checkLazily(t, roomy, want, 1).scan.BufferBytes
	tight, _ := footersOver(newPool(t, poolBytes), data)
	if least := checkLazily(t, tight, want, 2).scan.BufferBytes; least > whole/3*2 {
		t.Errorf("the pages take %d bytes together, and %d by excerpts", whole, least)
	}
}

// repeatedTexts returns a file of lists of one text, which its dictionary makes tiny.
func repeatedTexts(t tester, text string, lengths []int) []byte {
	lists := array.NewListBuilder(arrowmemory.DefaultAllocator, varchar)
	for _, length := range lengths {
		for lists.Append(true); length > 0; length-- {
			lists.ValueBuilder().(*array.StringBuilder).Append(text)
		}
	}
	return writeArrays(t, []arrow.Field{{Name: "l", Type: lists.Type()}}, []arrow.Array{lists.NewArray()})
}

func TestFramesOfLargeRowsStaySmall(t *testing.T) {
	lengths := make([]int, 9000)
	for row := 6000; row < 6400; row++ {
		lengths[row] = 30
	}
	footers, _ := footersOver(newPool(t, 8<<20), repeatedTexts(t, strings.Repeat("x", 1000), lengths))
	total := 0
	must(t, new(reading).run(footers, func(f *frame.Frame, _ []protocol.Bounds, start int) error {
		if start+f.Len <= 6000 {
			return nil // being passed over must not make the column lazy here
		}
		must(t, f.Load())
		size := 0
		for _, view := range frame.Values[frame.View](f.Columns[0]) {
			size += view.Len()
		}
		if total += size; size > frame.MaxBytes {
			t.Errorf("a frame has %d bytes", size)
		}
		return nil
	}))
	if total < 400*30*1000 {
		t.Errorf("only %d bytes were read", total)
	}
}

func TestOneHugeRowWaitsForMemoryOrFailsClearly(t *testing.T) {
	data := repeatedTexts(t, strings.Repeat("x", 1000), []int{1, 6000, 1})
	pool := newPool(t, 32<<20)
	footers, _ := footersOver(pool, data)
	other, waits := pool.Reserve(memory.Spec{Name: "another holder"}), 0
	must(t, other.Grow(26<<20))
	got, err := (&reading{onBlocked: func() { waits++; other.Close() }}).all(footers)
	if must(t, err); waits != 1 || len(got["l"]) != 3 || len(got["l"][1].Text) < 6000*1000 || got["l"][0] != got["l"][2] {
		t.Errorf("got %d rows after %d waits", len(got["l"]), waits)
	}
	if err := survive(t, newPool(t, 4<<20), data); err == nil || !strings.Contains(err.Error(), `column "l": out of memory`) {
		t.Errorf("got %v, want a lack of memory", err)
	}
}

func TestANestedColumnThatNobodyLoadsIsNotRead(t *testing.T) {
	items := randomArray(rand.New(rand.NewPCG(1, 1)), bigint, shape{60_000, 1 << 30, 1, 0})
	column, err := array.NewStructArray([]arrow.Array{items}, []string{"n"})
	must(t, err)
	data, _ := fileWith(t, []arrow.Array{column})
	footers, fs := footersOver(newPool(t, 64<<20), data)
	must(t, new(reading).run(footers, func(*frame.Frame, []protocol.Bounds, int) error { return nil }))
	if read := fs.read.Load(); read > footerWindow+1024 {
		t.Errorf("%d of %d bytes were read", read, len(data))
	}
}

func BenchmarkNested(b *testing.B) {
	data, _ := fileWith(b, []arrow.Array{randomNested(rand.New(rand.NewPCG(3, 3)), 100_000, 2)})
	footers, _ := footersOver(newPool(b, 256<<20), data)
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		must(b, new(reading).run(footers, func(f *frame.Frame, _ []protocol.Bounds, _ int) error { return f.Load() }))
	}
}
