package sql

import (
	"context"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Destination returns the table that a stream's statement writes, or "" for a query, and refuses any other statement.
// It binds nothing else, so it needs no batch.
func Destination(ctx context.Context, parsed *Parsed, env *Env) (_ string, err error) {
	defer catch(func(e *sqlerr.Error) { err = e })
	var write interface {
		GetRelation() *pg.RangeVar
		GetReturningList() []*pg.Node
	}
	switch s := parsed.root.Node.(type) {
	case *pg.Node_SelectStmt:
		if !parsed.describes && s.SelectStmt.IntoClause == nil {
			return "", nil
		}
	case *pg.Node_InsertStmt:
		write = s.InsertStmt
	case *pg.Node_MergeStmt:
		write = s.MergeStmt
	case *pg.Node_UpdateStmt:
		write = s.UpdateStmt
	case *pg.Node_DeleteStmt:
		write = s.DeleteStmt
	}
	switch {
	case write == nil:
		return "", sqlerr.New(sqlerr.Unsupported, "a stream's statement is a query, or an INSERT, REPLACE, MERGE, UPDATE or DELETE").
			WithHint("it reads the new files as the table batch")
	case len(write.GetReturningList()) > 0:
		return "", sqlerr.New(sqlerr.Unsupported, "a stream's statement cannot have RETURNING: a crash after the commit would lose those rows").
			WithHint("run a second stream, with a query, on the same files")
	}
	return newBinder(ctx, parsed, env).storedTable(write.GetRelation(), false).name, nil
}
