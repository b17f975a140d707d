package parquet

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

type encodings = []arrowparquet.Encoding

var (
	byName         = arrowparquet.Encodings
	plainOnly      = encodings{byName.Plain}
	floatEncodings = encodings{byName.Plain, byName.ByteStreamSplit}
	intEncodings   = encodings{byName.Plain, byName.ByteStreamSplit, byName.DeltaBinaryPacked}
	textEncodings  = encodings{byName.Plain, byName.DeltaByteArray, byName.DeltaLengthByteArray}
)

type kind struct {
	arrow     arrow.DataType
	weir      types.Type
	encodings encodings
}

var kinds = []kind{
	{arrow.FixedWidthTypes.Boolean, types.Bool, encodings{byName.Plain, byName.RLE}},
	{arrow.PrimitiveTypes.Int8, types.Int16, intEncodings},
	{arrow.PrimitiveTypes.Uint8, types.Int16, intEncodings},
	{arrow.PrimitiveTypes.Int16, types.Int16, intEncodings},
	{arrow.PrimitiveTypes.Uint16, types.Int32, intEncodings},
	{arrow.PrimitiveTypes.Int32, types.Int32, intEncodings},
	{arrow.PrimitiveTypes.Uint32, types.Int64, intEncodings},
	{arrow.PrimitiveTypes.Int64, types.Int64, intEncodings},
	{arrow.PrimitiveTypes.Uint64, types.Decimal(20, 0), intEncodings},
	{arrow.FixedWidthTypes.Float16, types.Float32, floatEncodings},
	{arrow.PrimitiveTypes.Float32, types.Float32, floatEncodings},
	{arrow.PrimitiveTypes.Float64, types.Float64, floatEncodings},
	{arrow.FixedWidthTypes.Date32, types.Date, intEncodings},
	{&arrow.TimestampType{Unit: arrow.Millisecond}, types.Timestamp, intEncodings},
	{&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "UTC"}, types.TimestampTZ, intEncodings},
	{&arrow.TimestampType{Unit: arrow.Nanosecond}, types.Timestamp, intEncodings},
	{&arrow.Decimal128Type{Precision: 7, Scale: 2}, types.Decimal(7, 2), floatEncodings},
	{&arrow.Decimal128Type{Precision: 18, Scale: 4}, types.Decimal(18, 4), floatEncodings},
	{&arrow.Decimal128Type{Precision: 25, Scale: 0}, types.Decimal(25, 0), floatEncodings},
	{&arrow.Decimal128Type{Precision: 38, Scale: 9}, types.Decimal(38, 9), floatEncodings},
	{arrow.BinaryTypes.String, types.Text, textEncodings},
	{arrow.BinaryTypes.Binary, types.Bytes, textEncodings},
	{&arrow.FixedSizeBinaryType{ByteWidth: 19}, types.Bytes, floatEncodings},
	{extensions.NewUUIDType(), types.Text, floatEncodings},
	{arrow.Null, types.Text, plainOnly},
}

var codecs = []compress.Compression{
	compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd, compress.Codecs.Brotli, compress.Codecs.Lz4Raw,
}

// A shape says how a column's values are spread.
type shape struct{ rows, distinct, runLength, nullPercent int }

func randomArray(random *rand.Rand, t arrow.DataType, s shape) arrow.Array {
	if t.ID() == arrow.NULL {
		return array.NewNull(s.rows)
	}
	if extension, ok := t.(arrow.ExtensionType); ok {
		return array.NewExtensionArrayWithStorage(extension, randomArray(random, extension.StorageType(), s))
	}
	valid, values, offsets := make(frame.Bitmap, s.rows/64+1), []byte{}, []int32{0}
	var value []byte
	null, nulls := false, 0
	for row := range s.rows {
		if row == 0 || random.IntN(s.runLength) == 0 {
			value, null = randomValue(rand.New(rand.NewPCG(random.Uint64N(uint64(s.distinct)), 0)), t), random.IntN(100) < s.nullPercent
		}
		if nulls += kernel.Bit(null); !null {
			valid.Set(row)
		}
		values = append(values, value...)
		offsets = append(offsets, int32(len(values)))
	}
	buffers := []*arrowmemory.Buffer{arrowmemory.NewBufferBytes(kernel.Bytes(valid))}
	if arrow.IsBaseBinary(t.ID()) {
		buffers = append(buffers, arrowmemory.NewBufferBytes(kernel.Bytes(offsets)))
	}
	return array.MakeFromData(array.NewData(t, s.rows, append(buffers, arrowmemory.NewBufferBytes(values)), nil, nulls, 0))
}

func randomValue(random *rand.Rand, t arrow.DataType) []byte {
	switch t := t.(type) {
	case *arrow.Decimal128Type:
		n := decimal128.New(int64(random.Uint64()), random.Uint64()).BigInt()
		return kernel.Bytes([]decimal128.Num{decimal128.FromBigInt(n.Rem(n, decimal128.GetScaleMultiplier(int(t.Precision)).BigInt()))})
	case *arrow.TimestampType:
		return kernel.Bytes([]int64{int64(random.Uint64()) >> 16})
	case *arrow.Date32Type:
		return kernel.Bytes([]int32{types.MinDate + random.Int32N(types.MaxDate-types.MinDate)})
	case arrow.FixedWidthDataType:
		return kernel.Bytes([]uint64{random.Uint64(), random.Uint64(), random.Uint64()})[:(t.BitWidth()+7)/8]
	default:
		return fmt.Append(nil, strings.Repeat("é", random.IntN(40)>>random.IntN(6)), fmt.Sprint(random.Uint64())[:random.IntN(9)])
	}
}

// randomFile returns a file in random encodings, and its values.
func randomFile(t tester, random *rand.Rand, chosen []kind, rows int) ([]byte, map[string][]types.Value) {
	oneOf := func(choices ...int) int { return choices[random.IntN(len(choices))] }
	options := []arrowparquet.WriterProperty{
		arrowparquet.WithDataPageVersion(arrowparquet.DataPageVersion(random.IntN(2))),
		arrowparquet.WithDataPageSize(int64(oneOf(200, 3000, 1<<20))),
		arrowparquet.WithBatchSize(int64(oneOf(37, 1024))),
		arrowparquet.WithDictionaryPageSizeLimit(int64(oneOf(500, 1<<20))),
		arrowparquet.WithMaxRowGroupLength(int64(oneOf(rows/3+1, 1<<20))),
		arrowparquet.WithCompressionLevel(1),
	}
	var fields []arrow.Field
	var columns []arrow.Array
	want := map[string][]types.Value{}
	for i, k := range chosen {
		name, s := fmt.Sprint("c", i), shape{rows, oneOf(1, 5, 300, 1<<30), oneOf(1, 1, 50, 3000), oneOf(0, 0, 2, 50, 100)}
		fields = append(fields, arrow.Field{Name: name, Type: k.arrow, Nullable: s.nullPercent > 0 || k.arrow == arrow.Null || random.IntN(2) == 0})
		columns = append(columns, randomArray(random, k.arrow, s))
		want[name] = valuesOf(columns[i])
		options = append(options,
			arrowparquet.WithCompressionFor(name, codecs[random.IntN(len(codecs))]),
			arrowparquet.WithDictionaryFor(name, random.IntN(3) == 0),
			arrowparquet.WithEncodingFor(name, k.encodings[random.IntN(len(k.encodings))]))
	}
	return writeArrays(t, fields, columns, options...), want
}

func TestEveryTypeEncodingAndCodecReadsBack(t *testing.T) {
	pool := newPool(t, 256<<20)
	rapid.Check(t, func(t *rapid.T) {
		seed := rapid.Uint64().Draw(t, "seed")
		random := rand.New(rand.NewPCG(seed, 1))
		chosen := make([]kind, 4)
		for i := range chosen {
			chosen[i] = kinds[random.IntN(len(kinds))]
		}
		data, want := randomFile(t, random, chosen, 1+random.IntN(7000)>>random.IntN(4))
		footers, _ := footersOver(pool, data)
		r := checkLazily(t, footers, want, seed)
		for i, c := range r.scan.Columns {
			if c.Type != chosen[i].weir {
				t.Fatalf("%s is read as %s, want %s", chosen[i].arrow, c.Type, chosen[i].weir)
			}
		}
		if r.peak > r.scan.BufferBytes {
			t.Fatalf("the reader took %d bytes, but BufferBytes is %d", r.peak, r.scan.BufferBytes)
		}
	})
}

func TestPagesThatDoNotFitTogetherAreReadByExcerpts(t *testing.T) {
	const rows, poolBytes = 30_000, 6 << 20
	random := rand.New(rand.NewPCG(2, 2))
	var fields []arrow.Field
	var columns []arrow.Array
	want := map[string][]types.Value{}
	options := []arrowparquet.WriterProperty{arrowparquet.WithCompression(compress.Codecs.Snappy), arrowparquet.WithDictionaryDefault(false)}
	for i := range 2 * len(kinds) {
		name, k, s := fmt.Sprint("c", i), kinds[i/2], shape{rows, 1 << 30, 1, 10 * (i % 3)}
		if i%2 == 0 {
			s.distinct, options = 100, append(options, arrowparquet.WithDictionaryFor(name, true))
		}
		fields = append(fields, arrow.Field{Name: name, Type: k.arrow, Nullable: true})
		columns = append(columns, randomArray(random, k.arrow, s))
		want[name] = valuesOf(columns[i])
	}
	data := writeArrays(t, fields, columns, options...)
	roomy, _ := footersOver(newPool(t, 256<<20), data)
	if whole := checkLazily(t, roomy, want, 1).peak; whole <= poolBytes {
		t.Fatalf("the pages take only %d bytes together", whole)
	}
	tight, _ := footersOver(newPool(t, poolBytes), data)
	if r := checkLazily(t, tight, want, 2); r.peak > r.scan.BufferBytes {
		t.Errorf("the reader took %d bytes, but BufferBytes is %d", r.peak, r.scan.BufferBytes)
	}
}

func TestMemoryFollowsPagesAndNotRowGroups(t *testing.T) {
	column := randomArray(rand.New(rand.NewPCG(3, 3)), arrow.PrimitiveTypes.Int64, shape{1_200_000, 1 << 30, 20, 0})
	data := writeArrays(t, []arrow.Field{{Name: "n", Type: column.DataType()}}, []arrow.Array{column},
		arrowparquet.WithDictionaryDefault(false), arrowparquet.WithDataPageSize(32<<10), arrowparquet.WithCompression(compress.Codecs.Snappy))
	footers, _ := footersOver(newPool(t, 64<<20), data)
	if r := checkLazily(t, footers, map[string][]types.Value{"n": valuesOf(column)}, 3); r.scan.BufferBytes > 128<<10 || r.peak > r.scan.BufferBytes {
		t.Errorf("pages of 32 KiB took %d bytes, and BufferBytes is %d", r.peak, r.scan.BufferBytes)
	}
}
