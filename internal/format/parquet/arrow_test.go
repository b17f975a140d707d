package parquet

import (
	"bytes"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	arrowparquet "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// writeArrays writes named columns with arrow-go.
func writeArrays(t tester, fields []arrow.Field, columns []arrow.Array, options ...arrowparquet.WriterProperty) []byte {
	t.Helper()
	var file bytes.Buffer
	schema := arrow.NewSchema(fields, nil)
	w, err := pqarrow.NewFileWriter(schema, &file, arrowparquet.NewWriterProperties(options...), pqarrow.DefaultWriterProps())
	must(t, err)
	must(t, w.Write(array.NewRecordBatch(schema, columns, int64(columns[0].Len()))))
	must(t, w.Close())
	return file.Bytes()
}

// valuesOf returns what weir should read for an Arrow array.
func valuesOf(a arrow.Array) []types.Value {
	values := make([]types.Value, a.Len())
	for i := range values {
		if values[i] = types.Null; a.IsValid(i) && a.DataType().ID() != arrow.NULL {
			values[i] = valueOf(a, i)
		}
	}
	return values
}

// appendItem encodes a value as part of a nested one.
func appendItem(dst []byte, a arrow.Array, i int) []byte {
	if a.DataType().ID() == arrow.NULL || a.IsNull(i) {
		return nested.AppendNull(dst)
	}
	switch a := a.(type) {
	case *array.Struct:
		dst = nested.AppendOpen(dst)
		for field := range a.NumField() {
			dst = appendItem(dst, a.Field(field), i)
		}
	case *array.Map:
		dst = nested.AppendOpen(dst)
		for at, end := a.ValueOffsets(i); at < end; at++ {
			dst = appendItem(appendItem(dst, a.Keys(), int(at)), a.Items(), int(at))
		}
	case array.ListLike:
		dst = nested.AppendOpen(dst)
		for at, end := a.ValueOffsets(i); at < end; at++ {
			dst = appendItem(dst, a.ListValues(), int(at))
		}
	default:
		t := types.Text
		if k := slices.IndexFunc(kinds, func(k kind) bool { return arrow.TypeEqual(k.arrow, a.DataType()) }); k >= 0 {
			t = kinds[k].weir
		}
		return nested.AppendValue(dst, t, valueOf(a, i))
	}
	return nested.AppendEnd(dst)
}

func valueOf(a arrow.Array, i int) types.Value {
	switch a := a.(type) {
	case *array.Boolean:
		return types.BoolValue(a.Value(i))
	case *array.Int8:
		return types.IntValue(int64(a.Value(i)))
	case *array.Uint8:
		return types.IntValue(int64(a.Value(i)))
	case *array.Int16:
		return types.IntValue(int64(a.Value(i)))
	case *array.Uint16:
		return types.IntValue(int64(a.Value(i)))
	case *array.Int32:
		return types.IntValue(int64(a.Value(i)))
	case *array.Uint32:
		return types.IntValue(int64(a.Value(i)))
	case *array.Int64:
		return types.IntValue(a.Value(i))
	case *array.Uint64:
		return types.WideValue(types.Int128{Lo: a.Value(i)})
	case *array.Date32:
		return types.IntValue(int64(a.Value(i)))
	case *array.Timestamp:
		return types.IntValue(a.Value(i).ToTime(a.DataType().(*arrow.TimestampType).Unit).UnixMicro())
	case *array.Float16:
		if bits := a.Value(i).Uint16(); bits&0x7c00 == 0 { // arrow-go misreads subnormals
			return types.FloatValue(math.Copysign(float64(bits&0x3ff)*0x1p-24, float64(int16(bits))))
		}
		return types.FloatValue(float64(a.Value(i).Float32()))
	case *array.Float32:
		return types.FloatValue(float64(a.Value(i)))
	case *array.Float64:
		return types.FloatValue(a.Value(i))
	case *array.Decimal128:
		return types.WideValue(types.Int128{Lo: a.Value(i).LowBits(), Hi: a.Value(i).HighBits()})
	case *array.Time32:
		return types.IntValue(int64(a.Value(i)) * 1000)
	case *array.Time64:
		return types.IntValue(int64(a.Value(i)) * int64(a.DataType().(*arrow.Time64Type).Unit.Multiplier()) / 1000)
	case *array.Struct, array.ListLike:
		return types.TextValue(string(appendItem(nil, a, i)))
	case *array.Dictionary:
		return valueOf(a.Dictionary(), a.GetValueIndex(i))
	case interface{ Value(int) []byte }:
		return types.TextValue(string(a.Value(i)))
	default:
		return types.TextValue(a.ValueStr(i))
	}
}

func bufferOf[T any](values []T) *arrowmemory.Buffer {
	return arrowmemory.NewBufferBytes(kernel.Bytes(values))
}
