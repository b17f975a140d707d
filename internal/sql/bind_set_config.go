package sql

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/proto"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	setConfigName = "set_config"
	// maxConfigBytes bounds a computed setting. Servers count what a session keeps by the length of its statements.
	maxConfigBytes = 1 << 10
)

// topQuery binds a statement that is a query. If it is a select list and nothing else, each output is computed
// just once, and so may change a setting.
func (b *binder) topQuery(n *pg.Node) *Query {
	s := n.GetSelectStmt()
	if proto.Equal(s, &pg.SelectStmt{TargetList: s.TargetList, Op: s.Op, LimitOption: s.LimitOption}) {
		b.onlyOutputs = s.TargetList
	}
	query := &Query{Columns: b.setResult(b.query(n, nil)), Tree: b.tree}
	if b.snapshot != nil {
		b.env.Configured = b.snapshot.Changed
	}
	return query
}

// setConfig binds set_config(name, value, false) to the value that the setting will show.
func (q *block) setConfig(f *pg.FuncCall) *expr.Expr {
	at := f.Location
	if checkPlainCall(setConfigName, f); len(f.Args) != 3 {
		failf(at, sqlerr.UndefinedFunction, "function %s does not take %d arguments", setConfigName, len(f.Args))
	}
	if !slices.ContainsFunc(q.onlyOutputs, func(n *pg.Node) bool { return n.GetResTarget().Val.GetFuncCall() == f }) {
		fail(sqlerr.New(sqlerr.Unsupported, "%s is supported only as an output of a SELECT that has no other clause", setConfigName).WithHint("write SET"), at)
	}
	args := q.constants(f.Args, setConfigName, nil)
	name, value := evaluate(args[0], types.Text, at), evaluate(args[1], types.Text, at)
	switch local := evaluate(args[2], types.Bool, at); {
	case !local.Null && local.Bool():
		fail(sqlerr.New(sqlerr.Unsupported, "%s for a transaction alone is not supported", setConfigName).WithHint("write SET LOCAL"), at)
	case len(value.Text) > maxConfigBytes:
		failf(at, sqlerr.LimitExceeded, "%s takes a value of at most %d bytes", setConfigName, maxConfigBytes)
	case name.Null: // as it is while a statement is described
		return expr.Const(types.Null, types.Text)
	}
	shown, err := q.catalog(at).Change(foldName(name.Text), value)
	check(err, at)
	return expr.Const(types.TextValue(shown), types.Text)
}
