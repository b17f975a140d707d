package writer

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const ample = 512 << 20

var flatTypes = slices.Concat(
	slices.DeleteFunc(slices.Clone(frametest.Types), types.Type.IsNested), []types.Type{types.Time, types.Decimal(19, 0), types.Decimal(28, 4)})

type rows = [][]types.Value

// A sample is a file to write. Its pool holds the writer's minimum and extra bytes.
type sample struct {
	types       []types.Type
	rows        rows
	compression string
	options     Options
	frameRows   int
	extra       int64
}

func (s sample) write(ctx context.Context, out io.Writer) (err error) {
	columns := make([]types.Column, len(s.types))
	for i, t := range s.types {
		columns[i] = types.Column{Name: "c", Type: t}
	}
	s.options.Compression = s.compression
	tally := memory.Tally()
	if _, err := New(out, columns, s.options, tally.Reserve); err != nil {
		return err
	}
	pool, err := memory.NewPool(tally.Tallied().Total() + s.extra)
	if err != nil {
		return err
	}
	grant, err := pool.Admit(context.Background(), tally.Tallied())
	if err != nil {
		return err
	}
	w, _ := New(out, columns, s.options, grant.Reserve)
	defer func() {
		w.Close()
		if pool.Reserved() > 0 {
			err = errors.New("the writer kept memory")
		}
		grant.Close()
		err = errors.Join(err, pool.Close())
	}()
	for part := range slices.Chunk(s.rows, s.frameRows) {
		if err := w.Write(ctx, frametest.Frame(s.types, part)); err != nil {
			return err
		}
	}
	return w.Finish(ctx)
}

type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t fataler, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

// roundTrip has pqarrow read the file back, and returns its footer.
func (s sample) roundTrip(t fataler) (footer format.FileMetaData) {
	t.Helper()
	var out bytes.Buffer
	must(t, s.write(context.Background(), &out))
	data := out.Bytes()
	opened, err := file.NewParquetReader(bytes.NewReader(data))
	must(t, err)
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{}, arrowmemory.DefaultAllocator)
	must(t, err)
	table, err := reader.ReadTable(context.Background())
	must(t, err)
	defer table.Release()
	for c, columnType := range s.types {
		if got := table.Column(c).DataType().String(); !columnType.IsNested() && got != arrowName(columnType) || table.Column(c).Len() != len(s.rows) {
			t.Fatalf("%d rows of %s came back as %d of %s", len(s.rows), columnType, table.Column(c).Len(), got)
		}
		next := 0
		for _, chunk := range table.Column(c).Data().Chunks() {
			for i := range chunk.Len() {
				if got := valueOf(columnType, chunk, i); got != s.rows[next][c] {
					t.Fatalf("row %d of %s is %.99v, want %.99v", next, columnType, got, s.rows[next][c])
				}
				next++
			}
		}
	}
	size := int(binary.LittleEndian.Uint32(data[len(data)-8:]))
	must(t, thrift.Unmarshal(new(thrift.CompactProtocol), data[len(data)-8-size:len(data)-8], &footer))
	return footer
}

func arrowName(t types.Type) string {
	if t.Kind == types.KindDecimal {
		return fmt.Sprintf("decimal(%d, %d)", t.Precision, t.Scale)
	}
	return map[types.Type]string{
		types.Bool: "bool", types.Int16: "int16", types.Int32: "int32", types.Int64: "int64", types.Float32: "float32",
		types.Float64: "float64", types.Text: "utf8", types.Bytes: "binary", types.Date: "date32", types.Timestamp: "timestamp[us]",
		types.TimestampTZ: "timestamp[us, tz=UTC]", types.Time: "time64[us]", types.Interval: "fixed_size_binary[12]",
	}[t]
}

func valueOf(t types.Type, column arrow.Array, i int) types.Value {
	if column.IsNull(i) {
		return types.Null
	}
	switch c := column.(type) {
	case array.ListLike, *array.Struct:
		return types.TextValue(string(appendNested(nil, t, c, i)))
	case *array.Boolean:
		return types.BoolValue(c.Value(i))
	case *array.Int16:
		return types.IntValue(int64(c.Value(i)))
	case *array.Int32, *array.Date32:
		return types.IntValue(int64(arrow.GetValues[int32](c.Data(), 1)[i]))
	case *array.Float32:
		return types.FloatValue(float64(c.Value(i)))
	case *array.Float64:
		return types.FloatValue(c.Value(i))
	case *array.Decimal128:
		return types.WideValue(types.Int128{Lo: c.Value(i).LowBits(), Hi: c.Value(i).HighBits()})
	case *array.String:
		return types.TextValue(c.Value(i))
	case *array.Binary:
		return types.TextValue(c.ValueString(i))
	case *array.FixedSizeBinary:
		part := func(n int) uint32 { return binary.LittleEndian.Uint32(c.Value(i)[4*n:]) }
		return types.SpanValue(types.Span{Months: int32(part(0)), Days: int32(part(1)), Micros: 1000 * int64(part(2))})
	default:
		return types.IntValue(arrow.GetValues[int64](c.Data(), 1)[i])
	}
}

func storable(t types.Type) *rapid.Generator[types.Value] {
	return rapid.Map(frametest.Value(t), func(v types.Value) types.Value {
		if s := v.Span(); t == types.Interval && !v.Null {
			return types.SpanValue(types.Span{Months: s.Months & math.MaxInt32, Days: s.Days & math.MaxInt32, Micros: 1000 * int64(uint32(s.Micros))})
		}
		return v
	})
}

func boundOf(t types.Type, plain []byte) types.Value {
	if t.Physical() == types.PhysView {
		return types.TextValue(string(plain))
	}
	if t.Physical() == types.PhysInt128 {
		plain = append(bytes.Repeat([]byte{byte(int8(plain[0]) >> 7)}, 16-len(plain)), plain...)
		slices.Reverse(plain)
	} else if len(plain) == 4 && t.Kind == types.KindDecimal {
		return types.IntValue(int64(int32(binary.LittleEndian.Uint32(plain))))
	}
	v := &frame.Vector{Type: t}
	v.Borrow(plain, 1)
	return v.Value(0)
}

// checkStatistics wants bounds that cover every value, wherever there can be any.
func checkStatistics(t fataler, columnType types.Type, values []types.Value, stats format.Statistics) {
	present := slices.DeleteFunc(slices.Clone(values), func(v types.Value) bool { return v.Null })
	if int(stats.NullCount) != len(values)-len(present) {
		t.Fatalf("%s has a NULL count of %d, want %d", columnType, stats.NullCount, len(values)-len(present))
	}
	unbounded := len(present) == 0 || columnType == types.Interval || slices.ContainsFunc(present, func(v types.Value) bool {
		return columnType.IsFloat() && math.IsNaN(v.Float()) || strings.HasPrefix(v.Text, strings.Repeat("\xff", maxBoundBytes))
	})
	if (stats.MinValue == nil) != unbounded || (stats.MaxValue == nil) != unbounded {
		t.Fatalf("%s has the bounds %#v and %#v", columnType, stats.MinValue, stats.MaxValue)
	}
	if unbounded {
		return
	}
	least, greatest := boundOf(columnType, stats.MinValue), boundOf(columnType, stats.MaxValue)
	for _, v := range present {
		if types.Compare(columnType, least, v) > 0 || types.Compare(columnType, v, greatest) > 0 || len(greatest.Text) > maxBoundBytes+1 {
			t.Fatalf("%v of %s is outside %v and %v", v, columnType, least, greatest)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := sample{
			types:       flatTypes,
			rows:        make(rows, rapid.SampledFrom([]int{0, 1, 2, 9, 70, 1000, 12_000}).Draw(t, "rows")),
			compression: rapid.SampledFrom([]string{"", "snappy", "zstd", "gzip", "lz4", "uncompressed"}).Draw(t, "compression"),
			frameRows:   rapid.SampledFrom([]int{13, 100, frame.MaxRows}).Draw(t, "frame"),
			extra:       rapid.SampledFrom([]int64{0, ample}).Draw(t, "extra"),
		}
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		for _, columnType := range s.types {
			choices := rapid.SliceOfN(storable(columnType), 1, 40).Draw(t, "values")
			for i := range s.rows {
				s.rows[i] = append(s.rows[i], choices[random.IntN(len(choices))])
			}
		}
		rest := s.rows
		for _, group := range s.roundTrip(t).RowGroups {
			for c, chunk := range group.Columns {
				var values []types.Value
				for _, row := range rest[:group.NumRows] {
					values = append(values, row[c])
				}
				checkStatistics(t, s.types[c], values, chunk.MetaData.Statistics)
			}
			rest = rest[group.NumRows:]
		}
	})
}

func TestDictionariesAreUsedWhereTheyPay(t *testing.T) {
	s := sample{types: []types.Type{types.Int64, types.Text, types.Int32, types.Text, types.Bool}, frameRows: frame.MaxRows, extra: ample}
	for i := range groupRows + 20_000 {
		s.rows = append(s.rows, []types.Value{
			types.IntValue(int64(i)), types.TextValue(strconv.Itoa(i)), types.IntValue(int64(i % 3000)), types.TextValue(strconv.Itoa(i % 7)), types.BoolValue(i%3 == 0),
		})
		if i%1000 == 0 {
			s.rows[i][i/1000%5] = types.Null
		}
	}
	groups := s.roundTrip(t).RowGroups
	for c, want := range []bool{false, false, true, true, false} {
		if got := groups[0].Columns[c].MetaData.DictionaryPageOffset > 0; got != want || len(groups) != 2 {
			t.Errorf("column %d has a dictionary: %v, in the first of %d row groups", c, got, len(groups))
		}
	}
}

func TestLessMemoryMakesMoreRowGroups(t *testing.T) {
	s := sample{types: []types.Type{types.Int64, types.Text}, frameRows: frame.MaxRows}
	for i := range 5000 {
		s.rows = append(s.rows, []types.Value{types.IntValue(int64(i)), types.TextValue(strings.Repeat(strconv.Itoa(i), 500))})
	}
	tight := len(s.roundTrip(t).RowGroups)
	s.extra = ample
	if roomy := len(s.roundTrip(t).RowGroups); roomy != 1 || tight < 4 {
		t.Errorf("there were %d row groups with room and %d without", roomy, tight)
	}
}

func TestValuesLongerThanAPage(t *testing.T) {
	s := sample{types: []types.Type{types.Bytes}, frameRows: 10, extra: 10 << 20}
	noise := make([]byte, 3<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	for _, size := range []int{5, mostSegment - 12, mostSegment - 4, mostSegment, pageBytes - 80, pageBytes - 70, pageBytes, 3 << 20, 0, 3 << 20} {
		s.rows = append(s.rows, []types.Value{types.TextValue(string(noise[:size]))}, []types.Value{types.Null})
	}
	for _, s.compression = range []string{"snappy", "zstd", "gzip", "lz4", "uncompressed"} {
		s.roundTrip(t)
	}
	s.extra = 0
	if err := s.write(t.Context(), io.Discard); !errors.Is(err, memory.ErrShort) {
		t.Errorf("a value larger than the pool gave %v", err)
	}
}

func TestThousandsOfColumnsWithOneName(t *testing.T) {
	s := sample{types: slices.Repeat([]types.Type{types.Int32}, 3000), frameRows: 7}
	for i := range 50 {
		s.rows = append(s.rows, slices.Repeat([]types.Value{types.IntValue(int64(i))}, len(s.types)))
	}
	if schema := s.roundTrip(t).Schema; schema[1].Name != "c" || schema[3000].Name != "c_2999" {
		t.Errorf("the names run from %s to %s", schema[1].Name, schema[3000].Name)
	}
}

func TestIntervalsThatParquetCannotHold(t *testing.T) {
	for _, span := range []types.Span{{Months: -1}, {Days: -1}, {Micros: -1000}, {Micros: 1}, {Micros: 1000 << 32}} {
		s := sample{types: []types.Type{types.Interval}, rows: rows{{types.SpanValue(span)}}, frameRows: 1}
		if err := s.write(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), `column "c": Parquet cannot hold`) {
			t.Errorf("%+v gave %v", span, err)
		}
	}
}

func TestCancelStopsARowGroup(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	s := sample{types: []types.Type{types.Int32}, rows: rows{{types.Null}}, frameRows: 1}
	if err := s.write(ctx, io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
