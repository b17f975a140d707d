package sql

import (
	"maps"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// clockFunctions gives the type in which each function tells the statement's start.
var clockFunctions = map[string]types.Type{
	"now": types.TimestampTZ, "transaction_timestamp": types.TimestampTZ, "statement_timestamp": types.TimestampTZ,
	"current_timestamp": types.TimestampTZ, "localtimestamp": types.Timestamp, "current_date": types.Date, "localtime": types.Time,
}

func (b *binder) now(t types.Type) *expr.Expr {
	return cast(expr.InZone(expr.Const(types.IntValue(b.env.Now.UnixMicro()), types.TimestampTZ), b.env.Zone), t, -1)
}

// namedDays gives the distance from today of each day that a literal can name.
var namedDays = map[string]int64{"yesterday": -1, "today": 0, "tomorrow": 1}

// namedMoment returns what the literal means in 'now'::timestamp or date 'today'. For any other cast it returns nil.
func (b *binder) namedMoment(c *pg.TypeCast) *expr.Expr {
	t := types.ByName[builtinName(c.TypeName.Names)]
	if !t.IsMoment() && t != types.Time || len(c.TypeName.ArrayBounds) > 0 {
		return nil
	}
	word := foldName(strings.TrimSpace(c.Arg.GetAConst().GetSval().GetSval()))
	if word == "now" {
		return b.now(t)
	}
	if days, ok := namedDays[word]; ok && t != types.Time {
		return expr.InZone(expr.Const(types.IntValue(b.now(types.Date).Value.Int()+days), types.Date), b.env.Zone)
	}
	return nil
}

// clockValue binds current_timestamp and its like.
func (b *binder) clockValue(f *pg.SQLValueFunction) *expr.Expr {
	t, ok := clockFunctions[valueFunctionName(f)]
	refuse(!ok, strings.ToUpper(valueFunctionName(f)), f.Location)
	if strings.HasSuffix(f.Op.String(), "_N") {
		return roundSeconds(b.now(t), int(f.Typmod), f.Location)
	}
	return b.now(t)
}

// scalarCall binds a call of a function in the registry.
func (q *block) scalarCall(name string, f *pg.FuncCall) *expr.Expr {
	if name == setConfigName {
		return q.setConfig(f)
	}
	args := q.arguments(name, f)
	if name == "age" && len(args) == 1 {
		args = slices.Insert(args, 0, q.now(types.Date))
	}
	e, err := expr.Call(name, args...)
	if err != nil && !expr.IsBuiltIn(name) {
		known := slices.Sorted(maps.Keys(aggregates))
		for _, d := range expr.Functions() {
			known = append(known, d.Name)
		}
		fail(suggesting(sqlerr.From(err, sqlerr.Internal), name, known), f.Location)
	}
	check(err, f.Location)
	checkPlainCall(name, f)
	return e
}

// arguments binds a call's arguments, and puts those that it names in their places.
func (q *block) arguments(name string, f *pg.FuncCall) []*expr.Expr {
	names := expr.ParameterNames(name)
	if names == nil || len(f.Args) > len(names) {
		return q.exprs(f.Args)
	}
	zero := expr.Const(types.IntValue(0), types.Int32)
	args := slices.Repeat([]*expr.Expr{zero}, len(names))
	for place, n := range f.Args {
		if named := n.GetNamedArgExpr(); named != nil {
			if n, place = named.Arg, slices.Index(names, named.Name); place < 0 {
				fail(suggesting(sqlerr.New(sqlerr.UndefinedFunction, "%s has no parameter %q", name, named.Name), named.Name, names), named.Location)
			}
		}
		if args[place] != zero {
			failf(location(n), sqlerr.Syntax, "the argument %q is given more than once", names[place])
		}
		args[place] = q.expr(n)
	}
	return args
}

// jsonPredicate binds IS JSON.
func (q *block) jsonPredicate(p *pg.JsonIsPredicate) *expr.Expr {
	at := p.Location
	refuse(p.UniqueKeys, "WITH UNIQUE KEYS", at)
	text := q.repeated(q.expr(p.Expr), 3, at)
	valid := call("json_valid", at, text)
	kinds := map[pg.JsonValueType][]string{
		pg.JsonValueType_JS_TYPE_OBJECT: {"object"}, pg.JsonValueType_JS_TYPE_ARRAY: {"array"}, pg.JsonValueType_JS_TYPE_SCALAR: {"string", "number", "boolean", "null"},
	}[p.ItemType]
	if kinds == nil {
		return valid
	}
	document, err := expr.TryCast(text, types.JSON)
	check(err, at)
	list := []*expr.Expr{call("json_typeof", at, document)}
	for _, kind := range kinds {
		list = append(list, expr.Const(types.TextValue(kind), types.Text))
	}
	return call(expr.And, at, valid, call(expr.In, at, list...))
}
