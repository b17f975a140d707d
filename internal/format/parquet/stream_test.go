package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/klauspost/compress/s2"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

func TestHugePagesAreStreamed(t *testing.T) {
	const rows = 3000
	random := rand.New(rand.NewPCG(8, 8))
	lists := array.NewListBuilder(arrowmemory.DefaultAllocator, varchar)
	texts := lists.ValueBuilder().(*array.StringBuilder)
	texts.ReserveData(2 * streamedBytes)
	for row := range rows {
		switch lists.Append(true); {
		case row%17 == 0:
			texts.AppendNull()
		case row == 1000:
			texts.Append(strings.Repeat("long", streamWindowBytes/3))
		default:
			word := string(randomValue(random, varchar)) + "-"
			texts.Append(strings.Repeat(word, random.IntN(18_000)/len(word)))
		}
	}
	list := lists.NewListArray()
	for i, c := range []struct {
		column   arrow.Array
		codec    compress.Compression
		encoding arrowparquet.Encoding
		// isHeld is for arrow-go's Snappy and Zstandard, which may look back further than a stream remembers.
		isHeld bool
	}{
		{list.ListValues(), compress.Codecs.Uncompressed, byName.Plain, false},
		{list, compress.Codecs.Gzip, byName.DeltaLengthByteArray, false},
		{list.ListValues(), compress.Codecs.Zstd, byName.DeltaLengthByteArray, false},
		{list.ListValues(), compress.Codecs.Snappy, byName.Plain, true},
	} {
		if testing.Short() && i != 1 {
			continue
		}
		data, want := fileWith(t, []arrow.Array{c.column}, arrowparquet.WithDictionaryDefault(false), arrowparquet.WithDataPageSize(1<<30),
			arrowparquet.WithCompression(c.codec), arrowparquet.WithCompressionLevel(1), arrowparquet.WithEncoding(c.encoding),
			arrowparquet.WithDataPageVersion(arrowparquet.DataPageVersion(i%2)))
		footers, _ := footersOver(newPool(t, 128<<20), data)
		if r := checkLazily(t, footers, want, uint64(i)); r.scan.BufferBytes > 13<<20 || !c.isHeld && r.peak > streamedBytes {
			t.Errorf("%s: BufferBytes is %d, and %d were taken", c.codec, r.scan.BufferBytes, r.peak)
		}
	}
}

func TestAFrugalScanStreamsSmallerPagesWhereThatSavesMemory(t *testing.T) {
	const pageBytes = 6 << 20
	column := randomArray(rand.New(rand.NewPCG(4, 4)), bigint, shape{pageBytes / 8, 1 << 30, 50, 0})
	for _, c := range []struct {
		columns   int
		mostBytes int64
	}{
		{1, 4 << 20},
		{3, pageBytes + 1<<20}, // three windows take more than turns with one page
	} {
		data, want := fileWith(t, slices.Repeat([]arrow.Array{column}, c.columns), arrowparquet.WithDictionaryDefault(false), arrowparquet.WithDataPageSize(1<<30))
		footers, _ := footersOver(newPool(t, 1<<30), data)
		r := reading{scan: protocol.Scan{Frugal: true}}
		r.checkLazily(t, footers, want, 1)
		if r.scan.BufferBytes > c.mostBytes || r.peak > r.scan.BufferBytes {
			t.Errorf("%d columns: BufferBytes is %d, and %d were taken", c.columns, r.scan.BufferBytes, r.peak)
		}
	}
}

func TestRemoteFilesAreSurveyedByAFewPages(t *testing.T) {
	column := randomArray(rand.New(rand.NewPCG(3, 3)), bigint, shape{1_200_000, 1 << 30, 50, 0})
	data := writeArrays(t, []arrow.Field{{Name: "n", Type: bigint}}, []arrow.Array{column},
		arrowparquet.WithDictionaryDefault(false), arrowparquet.WithDataPageSize(32<<10))
	fs := &memoryFS{files: map[string][]byte{"s3://bucket/key": data}}
	scan := protocol.Scan{Columns: []types.Column{{Name: "n", Type: types.Int64}}}
	scan.Files, _ = fs.Glob(t.Context(), "")
	must(t, New(newFooters(fs, newPool(t, 64<<20))).Survey(t.Context(), &scan, []int{0}))
	if reads := fs.reads.Load(); reads > 4 || scan.BufferBytes > 2<<20 {
		t.Errorf("%d reads gave a BufferBytes of %d", reads, scan.BufferBytes)
	}
}

// FuzzSnappyStream holds the stream to the library's decoder, through the smallest input buffer there is.
func FuzzSnappyStream(f *testing.F) {
	random := rand.New(rand.NewPCG(9, 9))
	for _, size := range []int{0, 100, 5000, 60_000} {
		var plain []byte
		for len(plain) < size {
			plain = append(plain, bytes.Repeat(randomValue(random, varchar), random.IntN(4))...)
		}
		f.Add(s2.EncodeSnappy(nil, plain))
	}
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := s2.DecodedLen(block)
		if err != nil || size > 1<<20 {
			return
		}
		var stream snappyStream
		var got []byte
		if err = stream.reset(bufio.NewReaderSize(bytes.NewReader(block), 0), size); err == nil {
			got, err = io.ReadAll(&stream)
		}
		// The library also takes S2's repeats, which are not Snappy.
		want, wantErr := s2.Decode(nil, block)
		if wantErr == nil && (err == nil && !bytes.Equal(got, want) || errors.Is(err, errFarCopy) && size <= snappyHistory) {
			t.Errorf("got %d bytes and %v, want %d", len(got), err, len(want))
		}
		if whole := s2.EncodeSnappy(nil, block[:min(len(block), snappyHistory)]); stream.reset(bufio.NewReaderSize(bytes.NewReader(whole), 0), min(len(block), snappyHistory)) != nil {
			t.Fatal("a valid block was refused")
		} else if got, err := io.ReadAll(&stream); err != nil || !bytes.Equal(got, block[:min(len(block), snappyHistory)]) {
			t.Errorf("a valid block gave %d bytes and %v", len(got), err)
		}
	})
}
