package syscatalog

import (
	"fmt"
	"slices"
	"time"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// A row has a Go value for each column of its table's definition. Nil is NULL.
type row []any

func (r row) values() []types.Value {
	values := make([]types.Value, len(r))
	for i, cell := range r {
		values[i] = valueOf(cell)
	}
	return values
}

func valueOf(cell any) types.Value {
	switch v := cell.(type) {
	case nil:
		return types.Null
	case string:
		return types.TextValue(v)
	case bool:
		return types.BoolValue(v)
	case int:
		return types.IntValue(int64(v))
	case int64:
		return types.IntValue(v)
	case OID:
		return types.IntValue(int64(v))
	case float64:
		return types.FloatValue(v)
	case time.Time:
		return types.IntValue(v.UnixMicro())
	case time.Duration:
		return types.SpanValue(types.Span{Micros: v.Microseconds()})
	case types.Value:
		return v
	}
	panic(fmt.Sprintf("a catalog cannot hold a %T", cell))
}

// orNull gives NULL for the zero value.
func orNull[T comparable](v T) any {
	var zero T
	if v == zero {
		return nil
	}
	return v
}

func listOf[T any](elem types.Type, items []T) types.Value {
	encoded := nested.AppendOpen(nil)
	for _, item := range items {
		encoded = nested.AppendValue(encoded, elem, valueOf(item))
	}
	return types.TextValue(string(nested.AppendEnd(encoded)))
}

// mapOf returns a map of rows that are a key and a value. Of those with one key, the first counts.
func mapOf(key, value types.Type, entries []row) (types.Value, types.Type) {
	encoded := nested.AppendOpen(nil)
	for _, entry := range slices.Backward(entries) {
		encoded = nested.AppendValue(nested.AppendValue(encoded, key, valueOf(entry[0])), value, valueOf(entry[1]))
	}
	return types.TextValue(string(nested.AppendEnd(encoded))), types.Map(key, value)
}
