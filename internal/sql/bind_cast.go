package sql

import (
	"maps"
	"regexp"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// plainNumeric stands for numeric without a precision, where the value does not tell one.
var plainNumeric = types.Decimal(types.MaxPrecision, 15)

// typeNames uses the names into which the grammar turns SQL's own, such as int4 for integer.
var typeNames = map[string]types.Type{
	"bool": types.Bool, "int2": types.Int16, "int4": types.Int32, "int8": types.Int64,
	"float4": types.Float32, "float8": types.Float64, "double": types.Float64, "numeric": plainNumeric,
	"text": types.Text, "varchar": types.Text, "bpchar": types.Text, "bytea": types.Bytes,
	"date": types.Date, "timestamp": types.Timestamp, "timestamptz": types.TimestampTZ, "interval": types.Interval,
}

func castAs(e *expr.Expr, c *pg.TypeCast) *expr.Expr {
	name, at := builtinName(c.TypeName.Names), c.TypeName.Location
	refuse(len(c.TypeName.ArrayBounds) > 0 || c.TypeName.Setof, "an array or set of "+name, at)
	t, ok := typeNames[name]
	if !ok {
		candidates := append(slices.Sorted(maps.Keys(typeNames)), "boolean", "smallint", "integer", "bigint", "decimal", "real")
		fail(suggesting(sqlerr.New(sqlerr.UndefinedObject, "type %q is not supported", name), name, candidates), at)
	}
	modifiers := make([]int, len(c.TypeName.Typmods))
	for i, n := range c.TypeName.Typmods {
		refuse(n.GetAConst().GetIval() == nil, "a type modifier that is not an integer", at)
		modifiers[i] = int(n.GetAConst().GetIval().Ival)
	}
	if literal := c.Arg.GetAConst(); literal != nil {
		at = literal.Location
	}
	switch {
	case name == "numeric":
		return castToNumeric(e, modifiers, at)
	case len(modifiers) == 0, slices.Equal(modifiers, []int{6}) && (t == types.Timestamp || t == types.TimestampTZ):
		return cast(e, t, at)
	case t == types.Text && name != "text" && len(modifiers) == 1 && modifiers[0] > 0:
		return call("left", at, cast(e, t, at), expr.Const(types.IntValue(int64(modifiers[0])), types.Int32))
	case t == types.Interval:
		return intervalOfUnit(e, modifiers, at)
	}
	refuse(true, "this modifier of the type "+name, c.TypeName.Location)
	return nil
}

func castToNumeric(e *expr.Expr, modifiers []int, at int32) *expr.Expr {
	if len(modifiers) > 0 {
		precision, scale := modifiers[0], append(modifiers, 0)[1]
		if len(modifiers) > 2 || precision < 1 || precision > types.MaxPrecision || scale < 0 || scale > precision {
			failf(at, sqlerr.BadParameter, "numeric needs a precision from 1 to %d, and a scale from 0 to the precision", types.MaxPrecision)
		}
		return cast(e, types.Decimal(precision, scale), at)
	}
	switch {
	case e.Type.Kind == types.KindDecimal:
		return e
	case e.Type.IsInteger():
		digits, err := expr.CommonType(e, expr.Const(types.Null, types.Decimal(1, 0)))
		check(err, at)
		return cast(e, digits, at)
	case e.Kind == expr.KindConst && !e.Value.Null && (e.Type.IsFloat() || e.Type == types.Text || e.Type == types.Unknown):
		if value, t, err := types.ParseDecimal(evaluate(e, types.Text, at).Text); err == nil {
			return expr.Const(value, t)
		}
	}
	return cast(e, plainNumeric, at)
}

var (
	// intervalUnits gives the unit for each of the grammar's masks that has a single field.
	intervalUnits = map[int]string{1 << 1: "month", 1 << 2: "year", 1 << 3: "day", 1 << 10: "hour", 1 << 11: "minute", 1 << 12: "second"}
	plainAmount   = regexp.MustCompile(`^\s*[-+]?\d+(\.\d*)?\s*$`)
)

// intervalOfUnit reads interval '90' day.
func intervalOfUnit(e *expr.Expr, modifiers []int, at int32) *expr.Expr {
	unit, amount := intervalUnits[modifiers[0]], plainAmount.FindStringSubmatch(e.Value.Text)
	if unit == "" || len(modifiers) > 1 || amount == nil || amount[1] != "" && unit != "second" {
		fail(sqlerr.New(sqlerr.Unsupported, "this form of interval is not supported").
			WithHint("write interval '90' day or interval '1 day 2 hours'"), at)
	}
	return cast(expr.Const(types.TextValue(e.Value.Text+" "+unit), types.Unknown), types.Interval, at)
}
