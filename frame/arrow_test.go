package frame_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/extensions"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

func arrowArray(t rapid.TB, of arrow.DataType, json string) arrow.Array {
	t.Helper()
	values, _, err := array.FromJSON(arrowmemory.DefaultAllocator, of, strings.NewReader(json))
	if err != nil {
		t.Fatal(err)
	}
	return values
}

// throughFrames passes one column through frames of the given rows, and returns the batches that come out.
func throughFrames(column arrow.Array, frameRows int) (types.Type, []arrow.Array, error) {
	schema := arrow.NewSchema([]arrow.Field{{Name: "c", Type: column.DataType(), Nullable: true}}, nil)
	columns, err := frame.ArrowColumns(schema)
	if err != nil {
		return types.Unknown, nil, err
	}
	batch := array.NewRecordBatch(schema, []arrow.Array{column}, int64(column.Len()))
	source, err := array.NewRecordReader(schema, []arrow.RecordBatch{batch.NewSlice(0, 0), batch})
	if err != nil {
		return types.Unknown, nil, err
	}
	var out []arrow.Array
	frames := work.Iterate(context.Background(), frame.ArrowReader(frame.NewBundle(nil, frameRows), source))
	defer frames.Close()
	for f, ok := frames.Next(); ok; f, ok = frames.Next() {
		for row := 0; row < f.Len; {
			exported, err := f.ToArrow(frame.ArrowSchema(columns), row)
			if err != nil {
				return types.Unknown, nil, err
			}
			out = append(out, exported.Column(0))
			row += int(exported.NumRows())
		}
	}
	return columns[0].Type, out, frames.Err()
}

func arrowTexts(arrays ...arrow.Array) (texts []string) {
	for _, values := range arrays {
		nulls := 0
		for i := range values.Len() {
			texts = append(texts, values.ValueStr(i))
			if values.IsNull(i) {
				nulls++
			}
		}
		if nulls != values.NullN() {
			texts = append(texts, "a wrong count of NULLs")
		}
	}
	return texts
}

func TestArrowTypesSurviveFrames(t *testing.T) {
	const words = `"", "short", "twelve bytes", "longer than a view holds"`
	const blobs = `"", "AAE=", "AAECAwQFBgcICQoLDA0ODw=="`
	primitive, fixed, binary := arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes
	const lists = `[], [1, null, 3], [4]`
	shorts := types.List(types.Int16)
	record := arrow.StructOf(arrow.Field{Name: "a", Type: arrow.ListOf(binary.LargeString), Nullable: true}, arrow.Field{Name: "b", Type: fixed.Boolean, Nullable: true})
	recordType := types.Struct([]types.Column{{Name: "a", Type: types.List(types.Text)}, {Name: "b", Type: types.Bool}})
	for _, test := range []struct {
		from     arrow.DataType
		to       types.Type
		in, want string // want is in, unless it is set
	}{
		{arrow.Null, types.Text, `null`, ""},
		{fixed.Boolean, types.Bool, `true, false`, ""},
		{primitive.Int8, types.Int16, `-128, 127`, ""},
		{primitive.Uint8, types.Int16, `0, 255`, ""},
		{primitive.Int16, types.Int16, `-32768, 32767`, ""},
		{primitive.Uint16, types.Int32, `65535`, ""},
		{primitive.Int32, types.Int32, `-2147483648, 2147483647`, ""},
		{primitive.Uint32, types.Int64, `4294967295`, ""},
		{primitive.Int64, types.Int64, `-9223372036854775808, 9223372036854775807`, ""},
		{primitive.Uint64, types.Decimal(20, 0), `"18446744073709551615", "0"`, ""},
		{fixed.Float16, types.Float32, `1.5, -0.25`, ""},
		{primitive.Float32, types.Float32, `1.5, "NaN"`, ""},
		{primitive.Float64, types.Float64, `1e300, "-Inf"`, ""},
		{&arrow.Decimal32Type{Precision: 9, Scale: 2}, types.Decimal(9, 2), `"-1234567.25"`, ""},
		{&arrow.Decimal64Type{Precision: 18, Scale: 0}, types.Decimal(18, 0), `"-999999999999999999"`, ""},
		{&arrow.Decimal128Type{Precision: 10, Scale: 2}, types.Decimal(10, 2), `"-1.25", "3.50"`, ""},
		{&arrow.Decimal128Type{Precision: 38, Scale: 0}, types.Decimal(38, 0), `"-1234567890123456789012345678901"`, ""},
		{&arrow.Decimal256Type{Precision: 30, Scale: 1}, types.Decimal(30, 1), `"-12345678901234567890123.5", "2"`, ""},
		{binary.String, types.Text, words, ""},
		{binary.LargeString, types.Text, words, ""},
		{binary.StringView, types.Text, words, ""},
		{binary.Binary, types.Bytes, blobs, ""},
		{binary.LargeBinary, types.Bytes, blobs, ""},
		{binary.BinaryView, types.Bytes, blobs, ""},
		{&arrow.FixedSizeBinaryType{ByteWidth: 2}, types.Bytes, `"AAE="`, ""},
		{&arrow.DictionaryType{IndexType: primitive.Uint8, ValueType: binary.String}, types.Text, words, ""},
		{&arrow.DictionaryType{IndexType: primitive.Int64, ValueType: primitive.Int8}, types.Int16, `7, -7`, ""},
		{fixed.Date32, types.Date, `"1969-12-31", "2024-02-29"`, ""},
		{fixed.Date64, types.Date, `-1, 86400000`, `"1969-12-31", "1970-01-02"`},
		{&arrow.TimestampType{Unit: arrow.Second}, types.Timestamp, `-2`, `-2000000`},
		{fixed.Timestamp_ms, types.TimestampTZ, `2`, `2000`},
		{&arrow.TimestampType{Unit: arrow.Microsecond, TimeZone: "+02:00"}, types.TimestampTZ, `5`, ""},
		{fixed.Timestamp_ns, types.TimestampTZ, `-1, 1999`, `-1, 1`},
		{fixed.Duration_s, types.Interval, `"2s"`, `{"months": 0, "days": 0, "nanoseconds": 2000000000}`},
		{fixed.Time32ms, types.Time, `1500`, `1500000`},
		{fixed.Time64ns, types.Time, `1999`, `1`},
		{&arrow.Decimal256Type{Precision: 76, Scale: 2}, types.Decimal(38, 2), `"-1.25"`, ""},
		{arrow.RunEndEncodedOf(primitive.Int16, binary.String), types.Text, `"a", "a", "b"`, ""},
		{extensions.NewUUIDType(), types.Text, `"00112233-4455-6677-8899-aabbccddeeff"`, ""},
		{arrow.ListOf(primitive.Int8), shorts, lists, ""},
		{arrow.LargeListOf(&arrow.DictionaryType{IndexType: primitive.Uint8, ValueType: primitive.Int8}), shorts, lists, ""},
		{arrow.ListViewOf(primitive.Int8), shorts, lists, ""},
		{arrow.FixedSizeListOf(2, primitive.Int8), shorts, `[1, null], [2, 3]`, ""},
		{record, recordType, `{"a": ["\u0000\u0001 and enough to be long", null], "b": true}, {"a": null, "b": null}`, ""},
		{arrow.MapOf(binary.String, record), types.Map(types.Text, recordType), `[], [{"key": "k", "value": null}, {"key": "l", "value": {"a": [""]}}]`, ""},
		{fixed.MonthInterval, types.Interval, `{"months": -3}`, `{"months": -3, "days": 0, "nanoseconds": 0}`},
		{fixed.DayTimeInterval, types.Interval, `{"days": 2, "milliseconds": 3}`, `{"months": 0, "days": 2, "nanoseconds": 3000000}`},
		{fixed.MonthDayNanoInterval, types.Interval, `{"months": 1, "days": -2, "nanoseconds": 3000}`, ""},
	} {
		if test.want == "" {
			test.want = test.in
		}
		repeated := func(values string) string { return "[" + strings.Repeat(values+", null, ", 70) + "null]" }
		t.Run(test.from.String(), func(t *testing.T) {
			in := arrowArray(t, test.from, repeated(test.in))
			want := arrowArray(t, frame.ArrowSchema([]types.Column{{Type: test.to}}).Field(0).Type, repeated(test.want))
			rapid.Check(t, func(t *rapid.T) {
				start := rapid.Int64Range(0, int64(in.Len())).Draw(t, "start")
				end := rapid.Int64Range(start, int64(in.Len())).Draw(t, "end")
				got, out, err := throughFrames(array.NewSlice(in, start, end), 128)
				if err != nil || got != test.to {
					t.Fatalf("got %s, %v; want %s", got, err, test.to)
				}
				if got, want := arrowTexts(out...), arrowTexts(array.NewSlice(want, start, end)); !slices.Equal(got, want) {
					t.Fatalf("got %q, want %q", got, want)
				}
			})
		})
	}
}

func TestLargeStringsAreCutIntoBoundedBatches(t *testing.T) {
	builder := array.NewStringBuilder(arrowmemory.DefaultAllocator)
	for i, size := range []int{1, 400_000, 400_000, 400_000, 2 * frame.MaxBytes, 5, 5} {
		builder.Append(strings.Repeat(fmt.Sprint(i), size))
		builder.AppendNull()
	}
	in := builder.NewArray()
	_, out, err := throughFrames(in, frame.MaxRows)
	if err != nil || !slices.Equal(arrowTexts(out...), arrowTexts(in)) {
		t.Fatalf("the strings changed, or %v", err)
	}
	for _, batch := range out {
		if size := len(batch.(*array.String).ValueBytes()); size > frame.MaxBytes && batch.Len() > 1 {
			t.Errorf("a batch of %d rows holds %d bytes", batch.Len(), size)
		}
	}
}

func TestLargeListsAreCutIntoBoundedFrames(t *testing.T) {
	builder := array.NewListBuilder(arrowmemory.DefaultAllocator, arrow.PrimitiveTypes.Int64)
	for i := range 30 {
		builder.Append(true)
		builder.ValueBuilder().(*array.Int64Builder).AppendValues(slices.Repeat([]int64{int64(i)}, 5000), nil)
	}
	in := builder.NewArray()
	_, out, err := throughFrames(in, frame.MaxRows)
	if err != nil || len(out) < 2 {
		t.Fatalf("got %d batches, %v", len(out), err)
	}
	if whole, err := array.Concatenate(out, arrowmemory.DefaultAllocator); err != nil || !array.Equal(whole, in) {
		t.Errorf("the lists changed, or %v", err)
	}
}

func TestArrowValuesThatDoNotFitAreRefused(t *testing.T) {
	relabelled := func(to arrow.DataType, values arrow.Array) arrow.Array {
		return array.MakeFromData(array.NewData(to, values.Len(), values.Data().Buffers(), nil, 0, 0))
	}
	indexed := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}
	for want, in := range map[string]arrow.Array{
		"Arrow type decimal256(50":  arrowArray(t, arrow.ListOf(&arrow.Decimal256Type{Precision: 50, Scale: 40}), `[["1"]]`),
		"out of range for time":     arrowArray(t, arrow.ListOf(arrow.FixedWidthTypes.Time32s), `[[90000]]`),
		"out of range for timestam": arrowArray(t, arrow.FixedWidthTypes.Timestamp_s, `[10000000000000]`),
		"out of range for date":     arrowArray(t, arrow.FixedWidthTypes.Date64, `[900000000000000000]`),
		"out of range for numeric":  relabelled(&arrow.Decimal64Type{Precision: 2}, arrowArray(t, arrow.PrimitiveTypes.Int64, `[100]`)),
		"Arrow's nanoseconds":       relabelled(arrow.FixedWidthTypes.Duration_s, arrowArray(t, arrow.PrimitiveTypes.Int64, `[100000000000]`)),
		"outside a dictionary": array.NewDictionaryArray(indexed,
			arrowArray(t, indexed.IndexType, `[1]`), arrowArray(t, indexed.ValueType, `["a"]`)),
	} {
		if _, _, err := throughFrames(in, 64); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), `column "c"`) {
			t.Errorf("got %v, want an error with %q and the column", err, want)
		}
	}
}
