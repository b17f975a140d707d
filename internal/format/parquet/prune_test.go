package parquet

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// indexedFile has the row's number in its first column, but for some NULLs, and small pages.
func indexedFile(t tester, random *rand.Rand, rows int, options ...arrowparquet.WriterProperty) ([]byte, map[string][]types.Value) {
	numbers := array.NewInt64Builder(arrowmemory.DefaultAllocator)
	for row := range rows {
		numbers.AppendValues([]int64{int64(row)}, []bool{row < rows/2 || row > rows/2+rows/10})
	}
	columns := []arrow.Array{numbers.NewArray(), randomArray(random, varchar, shape{rows, 50, 1, 10}), randomNested(random, rows, 1), randomNested(random, rows, 2)}
	return fileWith(t, columns, append(options, arrowparquet.WithDataPageSize(500), arrowparquet.WithBatchSize(50),
		arrowparquet.WithDictionaryFor("c0", false), arrowparquet.WithDictionaryPageSizeLimit(2000), arrowparquet.WithPageIndexEnabled(true))...)
}

// holdsAny is the test of c0 IN (values), in which a NULL stands for IS NULL.
func holdsAny(values ...types.Value) func(format.Statistics) bool {
	return func(s format.Statistics) bool {
		return slices.ContainsFunc(values, func(v types.Value) bool {
			return encloses(s.Bounds(0), types.Int64, v) && (v.Null || s.MayContain(0, v))
		})
	}
}

func TestPagesAreSkippedAndPositionsStayTrue(t *testing.T) {
	const rows = 12_000
	for seed := range uint64(4) {
		random, othersIndexed := rand.New(rand.NewPCG(seed, 0)), seed%3 > 0
		data, want := indexedFile(t, random, rows, arrowparquet.WithPageIndexEnabledFor("c1", othersIndexed),
			arrowparquet.WithMaxRowGroupLength(rows/2-100), arrowparquet.WithDataPageVersion(arrowparquet.DataPageVersion(seed%2)))
		footers, fs := footersOver(newPool(t, 64<<20), data)
		checkLazily(t, footers, want, seed)
		for _, sought := range [][]types.Value{{number(0), number(3000), number(rows/2 - 101), number(11_000)}, {types.Null}} {
			seen, missed, before := 0, slices.Clone(want["c0"]), fs.read.Load()
			r := reading{wanted: holdsAny(sought...)}
			must(t, r.run(footers, func(f *frame.Frame, _ []protocol.Bounds, start int) error {
				must(t, f.Load())
				for i, c := range r.scan.Columns {
					checkRows(t, c.Name, f.Columns[i], frame.Range(0, f.Len), want[c.Name][start:], protocol.Unbounded)
				}
				for row := range f.Len {
					missed[start+row], seen = number(-1), seen+1
				}
				return nil
			}))
			if slices.ContainsFunc(missed, func(v types.Value) bool { return slices.Contains(sought, v) }) {
				t.Errorf("seed %d: one of %v was missed", seed, sought)
			}
			if read := fs.read.Load() - before; seen > rows/7 || othersIndexed && read > int64(len(data))/2 {
				t.Errorf("seed %d: %d of %d rows and %d of %d bytes were read for %v", seed, seen, rows, read, len(data), sought)
			}
		}
	}
}

func TestBloomFiltersKnowEveryValueAndFewOthers(t *testing.T) {
	pool, random := newPool(t, 64<<20), rand.New(rand.NewPCG(1, 2))
	for _, k := range kinds {
		if k.weir == types.Bool || k.weir.IsFloat() || k.arrow == arrow.Null {
			continue
		}
		data, want := fileWith(t, []arrow.Array{randomArray(random, k.arrow, shape{30, 1 << 30, 1, 10})},
			arrowparquet.WithBloomFilterEnabled(true), arrowparquet.WithBloomFilterNDV(100), arrowparquet.WithDictionaryDefault(false))
		others, passed := valuesOf(randomArray(random, k.arrow, shape{100, 1 << 30, 1, 0})), 0
		footers, _ := footersOver(pool, data)
		r := reading{wanted: func(s format.Statistics) bool {
			if i := slices.IndexFunc(want["c0"], func(v types.Value) bool { return !s.MayContain(0, v) }); i >= 0 {
				t.Errorf("%s: %+v is denied", k.arrow, want["c0"][i])
			}
			passed = len(slices.DeleteFunc(others, func(v types.Value) bool { return slices.Contains(want["c0"], v) || !s.MayContain(0, v) }))
			return false
		}}
		must(t, r.run(footers, func(*frame.Frame, []protocol.Bounds, int) error { t.Errorf("a rejected group was read"); return nil }))
		if unit, ok := k.arrow.(*arrow.TimestampType); passed > 5 && (!ok || unit.Unit != arrow.Nanosecond) {
			t.Errorf("%s: %d of 100 absent values pass", k.arrow, passed)
		}
	}
}

// fuzzIndexes adds seeds that change the indexes and filters of a sound file, and returns their test.
// The file may then give any rows, but no crash.
func fuzzIndexes(f *testing.F, pool *memory.Pool) func(t *testing.T, offset uint32, patch []byte) {
	data, _ := indexedFile(f, rand.New(rand.NewPCG(1, 1)), frame.MaxRows+300,
		arrowparquet.WithBloomFilterEnabledFor("c0", true), arrowparquet.WithBloomFilterNDV(500))
	parsed, err := readFooter(f.Context(), memoryFile{fs: &memoryFS{files: map[string][]byte{"": data}}}, int64(len(data)), func(int64) error { return nil })
	must(f, err)
	for _, place := range parsed.indexes {
		for _, offset := range []int64{place.bounds, place.locations, place.bloom} {
			for shift := range int64(8) {
				f.Add(uint32(offset+shift*shift), []byte{0x7f})
			}
		}
	}
	return func(t *testing.T, offset uint32, patch []byte) {
		changed := slices.Clone(data)
		copy(changed[int(offset)%len(data):], patch)
		footers, _ := footersOver(pool, changed)
		_, err := (&reading{wanted: holdsAny(number(700), number(2200))}).all(footers)
		checkNamed(t, err)
	}
}
