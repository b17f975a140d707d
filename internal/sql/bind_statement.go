package sql

import (
	"strconv"
	"strings"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func (b *binder) statement(n *pg.Node) Statement {
	if b.source.describes {
		return b.describe(n)
	}
	switch s := n.Node.(type) {
	case *pg.Node_SelectStmt:
		return b.topQuery(n)
	case *pg.Node_CopyStmt:
		if b.env.HasClient && b.source.copiesWithClient() {
			return b.copyWithClient(s.CopyStmt)
		} else if s.CopyStmt.IsFrom {
			return b.copyFrom(s.CopyStmt)
		}
		return b.copyTo(s.CopyStmt)
	case *pg.Node_InsertStmt:
		return b.insert(s.InsertStmt)
	case *pg.Node_UpdateStmt:
		return b.update(s.UpdateStmt)
	case *pg.Node_DeleteStmt:
		return b.delete(s.DeleteStmt)
	case *pg.Node_MergeStmt:
		return b.merge(s.MergeStmt)
	case *pg.Node_CreateStmt:
		return b.createTable(s.CreateStmt)
	case *pg.Node_CreateTableAsStmt:
		return b.createTableAs(s.CreateTableAsStmt)
	case *pg.Node_AlterTableStmt:
		return b.alterTable(s.AlterTableStmt)
	case *pg.Node_RenameStmt:
		return b.rename(s.RenameStmt)
	case *pg.Node_TruncateStmt:
		return b.truncate(s.TruncateStmt)
	case *pg.Node_VacuumStmt:
		return b.vacuum(s.VacuumStmt)
	case *pg.Node_ExplainStmt:
		return b.explain(s.ExplainStmt)
	case *pg.Node_ViewStmt:
		return b.createView(s.ViewStmt)
	case *pg.Node_CreateFunctionStmt:
		return b.createFunction(s.CreateFunctionStmt)
	case *pg.Node_DropStmt:
		if s.DropStmt.RemoveType == pg.ObjectType_OBJECT_FUNCTION {
			return b.dropFunctions(s.DropStmt)
		}
		return b.drop(s.DropStmt)
	case *pg.Node_VariableSetStmt:
		return setting(s.VariableSetStmt)
	case *pg.Node_VariableShowStmt:
		if name := foldName(s.VariableShowStmt.Name); name != "tables" {
			return &Show{Name: name}
		}
		return b.showTables()
	}
	refuseNode(n)
	return nil
}

// setResult makes r the result of the tree.
func (b *binder) setResult(r relation) []types.Column {
	b.tree.Root, b.tree.Output = r.node, r.ids()
	columns := make([]types.Column, len(r.columns))
	for i, c := range r.columns {
		c.checkReadable(-1)
		columns[i] = types.Column{Name: c.name, Type: b.tree.Ref(c.id).Type}
	}
	return columns
}

func (b *binder) explain(s *pg.ExplainStmt) Statement {
	explain := &Explain{Tree: b.tree}
	for _, n := range s.Options {
		option := n.GetDefElem()
		refuse(option.Defname != "analyze", "the EXPLAIN option "+strings.ToUpper(option.Defname), option.Location)
		explain.Analyze = optionBool(option)
	}
	switch bound := b.statement(s.Query).(type) {
	case *Query:
		refuse(b.env.Configured != nil, "EXPLAIN of "+setConfigName, 0)
	case *Write:
		refuse(bound.Tree == nil, "EXPLAIN of a statement without a plan", 0)
		explain.Write, bound.Batch = bound, nil
	default:
		refuse(true, "EXPLAIN of a statement without a plan", 0)
	}
	return explain
}

func optionText(option *pg.DefElem) string {
	switch arg := option.Arg.GetNode().(type) {
	case *pg.Node_String_:
		return arg.String_.Sval
	case *pg.Node_Integer:
		return strconv.Itoa(int(arg.Integer.Ival))
	case *pg.Node_Boolean:
		return strconv.FormatBool(arg.Boolean.Boolval)
	}
	failf(option.Location, sqlerr.Syntax, "option %s needs one value", strings.ToUpper(option.Defname))
	return ""
}

func optionBool(option *pg.DefElem) bool {
	if option.Arg == nil {
		return true
	}
	value, err := types.Parse(types.Bool, optionText(option))
	check(err, option.Location)
	return value.Bool()
}

func setting(s *pg.VariableSetStmt) Statement {
	refuse(s.IsLocal, "SET LOCAL", 0)
	name := foldName(s.Name)
	switch s.Kind {
	case pg.VariableSetKind_VAR_RESET_ALL:
		return &Reset{Name: "all"}
	case pg.VariableSetKind_VAR_RESET, pg.VariableSetKind_VAR_SET_DEFAULT:
		return &Reset{Name: name}
	case pg.VariableSetKind_VAR_SET_CURRENT:
		refuse(true, "SET FROM CURRENT", 0)
	case pg.VariableSetKind_VAR_SET_MULTI:
		refuse(true, "SET "+s.Name, 0)
	}
	values := make([]string, len(s.Args))
	for i, arg := range s.Args {
		switch value := arg.GetAConst().GetVal().(type) {
		case *pg.A_Const_Sval:
			values[i] = value.Sval.Sval
		case *pg.A_Const_Fval:
			values[i] = value.Fval.Fval
		case *pg.A_Const_Ival:
			values[i] = strconv.Itoa(int(value.Ival.Ival))
		default:
			refuse(true, "a setting that is not a word, a string or a number", location(arg))
		}
	}
	return &Set{Name: name, Value: strings.Join(values, ", ")}
}
