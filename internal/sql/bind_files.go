package sql

import (
	"fmt"
	"slices"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// fileFunctions gives the format that each function reads.
var fileFunctions = map[string]string{
	"read_parquet": "parquet", "parquet_scan": "parquet",
	"read_csv": "csv", "read_csv_auto": "csv",
	"read_json": "json", "read_json_auto": "json", "read_ndjson": "json", "read_ndjson_auto": "json",
	"read_arrow": "arrow",
}

// files binds the files that a request matches.
func (b *binder) files(request source.Request, at int32) relation {
	key := fmt.Sprintf("%q %q", request.Format, request.Patterns)
	for _, option := range request.Options {
		key += fmt.Sprintf(" %q %v %#v", option.Name, option.Type, option.Values)
	}
	if b.described[key] == nil {
		table, err := b.env.Files(b.ctx, request)
		check(err, at)
		b.described[key] = table
	}
	return b.scan(b.described[key])
}

// fileFunction binds a call of one of the fileFunctions.
func (b *binder) fileFunction(name string, f *pg.FuncCall, outer *scope) relation {
	if len(f.Args) == 0 {
		failf(f.Location, sqlerr.UndefinedFunction, "%s takes a path, a pattern or an ARRAY of them, and then options by name", name)
	}
	patterns := b.patterns(name, f.Args[0], outer)
	var options []format.Option
	for _, arg := range f.Args[1:] {
		option := b.fileOption(name, arg, outer)
		if slices.ContainsFunc(options, func(other format.Option) bool { return other.Name == option.Name }) {
			failf(int32(option.Position), sqlerr.Syntax, "option %s is given more than once", option.Name)
		}
		options = append(options, option)
	}
	return b.files(source.Request{Format: fileFunctions[name], Patterns: patterns, Options: options}, location(f.Args[0]))
}

func (b *binder) patterns(function string, arg *pg.Node, outer *scope) (patterns []string) {
	at := location(arg)
	if name, _ := namedArgument(arg); name != "" {
		failf(at, sqlerr.UndefinedFunction, "%s takes the path first, and then options by name", function)
	}
	values, t := b.constantList(arg, function, outer)
	if t != types.Text || len(values) == 0 {
		failf(at, sqlerr.UndefinedFunction, "%s takes a path, a pattern or an ARRAY of at least one, as text", function)
	}
	for _, value := range values {
		if value.Null {
			failf(at, sqlerr.BadParameter, "the path for %s is NULL", function)
		}
		patterns = append(patterns, value.Text)
	}
	return patterns
}

func (b *binder) fileOption(function string, arg *pg.Node, outer *scope) format.Option {
	name, value := namedArgument(arg)
	if name == "" {
		fail(sqlerr.New(sqlerr.UndefinedFunction, "%s takes one path, and then options by name", function).
			WithHint("write name => value, or ARRAY['a', 'b'] for several paths"), location(arg))
	}
	option := format.Option{Name: strings.ToLower(name), Position: int(location(arg))}
	if left := arg.GetAExpr().GetLexpr(); left != nil {
		option.Position = int(location(left))
	}
	if word := bareWord(value); word != "" {
		option.Values, option.Type = []types.Value{types.TextValue(word)}, types.Text
	} else {
		option.Values, option.Type = b.constantList(value, function, outer)
	}
	return option
}

// namedArgument takes apart name => value, name := value and name = value. Otherwise the name is empty.
func namedArgument(arg *pg.Node) (name string, value *pg.Node) {
	if named := arg.GetNamedArgExpr(); named != nil {
		return named.Name, named.Arg
	}
	if e := arg.GetAExpr(); e.GetKind() == pg.A_Expr_Kind_AEXPR_OP && builtinName(e.Name) == "=" {
		return bareWord(e.Lexpr), e.Rexpr
	}
	return "", nil
}

// bareWord returns the unqualified name that n is, or "".
func bareWord(n *pg.Node) string {
	if fields := n.GetColumnRef().GetFields(); len(fields) == 1 {
		return fields[0].GetString_().GetSval()
	}
	return ""
}

// constantList evaluates a constant, or the elements of a constant list.
func (b *binder) constantList(n *pg.Node, clause string, outer *scope) (values []types.Value, t types.Type) {
	nodes, at := []*pg.Node{n}, location(n)
	if array := n.GetAArrayExpr(); array != nil {
		nodes = array.Elements
	}
	if len(nodes) == 0 {
		return nil, types.Text
	}
	elements := b.constants(nodes, clause, outer)
	t, err := expr.CommonType(elements...)
	check(err, at)
	for _, element := range elements {
		values = append(values, evaluate(element, t, at))
	}
	if t.Kind != types.KindList || len(values) > 1 || values[0].Null {
		return values, t
	}
	items := nested.Value(values[0].Text).Items()
	for values, t = nil, t.Children()[0].Type; items.More(); {
		values = append(values, items.Next().Decode(t))
	}
	return values, t
}
