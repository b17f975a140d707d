package weir

import (
	dbsql "database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func paramsOf(args []any) (map[string]sql.Param, error) {
	params := make(map[string]sql.Param, len(args))
	for i, arg := range args {
		name := strconv.Itoa(i + 1)
		if named, ok := arg.(dbsql.NamedArg); ok {
			name, arg = named.Name, named.Value
		}
		param, err := paramOf(arg, 0)
		if err != nil {
			return nil, sqlerr.New(sqlerr.BadParameter, "argument $%s: %w", name, err)
		}
		params[name] = param
	}
	return params, nil
}

// paramOf converts the types that database/sql would lose or refuse, and leaves the others to it.
func paramOf(arg any, depth int) (sql.Param, error) {
	switch v := arg.(type) {
	case int16:
		return sql.Param{Value: types.IntValue(int64(v)), Type: types.Int16}, nil
	case int32:
		return sql.Param{Value: types.IntValue(int64(v)), Type: types.Int32}, nil
	case float32:
		return sql.Param{Value: types.FloatValue(float64(v)), Type: types.Float32}, nil
	case time.Duration:
		return sql.Param{Value: types.SpanValue(types.Span{Micros: v.Microseconds()}), Type: types.Interval}, nil
	case arrow.MonthDayNanoInterval:
		span := types.Span{Months: v.Months, Days: v.Days, Micros: v.Nanoseconds / 1000}
		return sql.Param{Value: types.SpanValue(span), Type: types.Interval}, nil
	case arrow.Date32:
		if v < types.MinDate || v > types.MaxDate {
			return sql.Param{}, fmt.Errorf("a date %d days from 1970 is out of range", v)
		}
		return sql.Param{Value: types.IntValue(int64(v)), Type: types.Date}, nil
	case arrow.Time64:
		if v < 0 || v > types.MicrosPerDay {
			return sql.Param{}, fmt.Errorf("a time %d microseconds after midnight is out of range", v)
		}
		return sql.Param{Value: types.IntValue(int64(v)), Type: types.Time}, nil
	case driver.Valuer:
	default:
		if value := reflect.ValueOf(arg); value.Kind() == reflect.Pointer && !value.IsNil() {
			return paramOf(value.Elem().Interface(), depth)
		} else if value.Kind() == reflect.Slice && value.Type().Elem().Kind() != reflect.Uint8 {
			return listParam(value, depth)
		} else if value.CanUint() && value.Uint() > math.MaxInt64 {
			digits, t, err := types.ParseDecimal(strconv.FormatUint(value.Uint(), 10))
			return sql.Param{Value: digits, Type: t}, err
		}
	}
	value, err := driver.DefaultParameterConverter.ConvertValue(arg)
	if err != nil {
		return sql.Param{}, err
	}
	return driverParam(value)
}

// listParam converts a slice that lies within depth others.
func listParam(slice reflect.Value, depth int) (sql.Param, error) {
	if depth == types.MaxDepth {
		return sql.Param{}, types.ErrTooDeep()
	}
	if slice.IsNil() {
		return driverParam(nil)
	}
	elements := make([]*expr.Expr, slice.Len())
	for i := range elements {
		element, err := paramOf(slice.Index(i).Interface(), depth+1)
		if err != nil {
			return sql.Param{}, err
		}
		elements[i] = expr.Const(element.Value, element.Type)
	}
	list, err := expr.List(elements)
	if err != nil {
		return sql.Param{}, err
	}
	value, err := expr.Eval(list)
	return sql.Param{Value: value, Type: list.Type}, err
}

func driverParam(value driver.Value) (sql.Param, error) {
	switch v := value.(type) {
	case nil:
		return sql.Param{Value: types.Null, Type: types.Unknown}, nil
	case bool:
		return sql.Param{Value: types.BoolValue(v), Type: types.Bool}, nil
	case int64:
		return sql.Param{Value: types.IntValue(v), Type: types.Int64}, nil
	case float64:
		return sql.Param{Value: types.FloatValue(v), Type: types.Float64}, nil
	case string:
		if !utf8.ValidString(v) {
			return sql.Param{}, errors.New("the string is not UTF-8; pass it as a []byte")
		}
		return sql.Param{Value: types.TextValue(v), Type: types.Unknown}, nil
	case []byte:
		return sql.Param{Value: types.Value{Text: string(v), Null: v == nil}, Type: types.Bytes}, nil
	case time.Time:
		if v.Before(time.UnixMicro(types.MinTimestamp)) || v.After(time.UnixMicro(types.MaxTimestamp)) {
			return sql.Param{}, fmt.Errorf("the time %s is out of range", v)
		}
		return sql.Param{Value: types.IntValue(v.UnixMicro()), Type: types.TimestampTZ}, nil
	default:
		return sql.Param{}, fmt.Errorf("unsupported type %T", value)
	}
}
