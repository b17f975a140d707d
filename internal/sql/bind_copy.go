package sql

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func (b *binder) copyTo(s *pg.CopyStmt) Statement {
	refuse(s.IsProgram, "COPY TO PROGRAM", 0)
	target := b.copyPath(s)
	refuse(target == "", "COPY TO without the name of a file", 0)
	source := b.copySource(s)
	columns := b.setResult(source)
	refuse(len(columns) == 0, "COPY of no columns", 0)
	b.tree.Copy = b.copyOptions(target, source, s.Options)
	for _, c := range columns {
		b.tree.Copy.Columns = append(b.tree.Copy.Columns, c.Name)
	}
	if len(b.tree.Copy.PartitionBy) > 0 {
		b.clusterResult(b.tree.Copy.PartitionBy)
	}
	return &Copy{Tree: b.tree}
}

// copyPath returns the file of a COPY, which may be a parameter, or "" for a standard stream.
func (b *binder) copyPath(s *pg.CopyStmt) string {
	target := s.Filename
	if t := b.source.copyTarget; t != nil {
		param := b.param(t.text[1:], int32(t.start))
		if param.Value.Null || param.Type != types.Text && param.Type != types.Unknown {
			failf(int32(t.start), sqlerr.TypeMismatch, "the file of a COPY must be text")
		}
		target = param.Value.Text
	}
	return target
}

// clusterResult sorts by the partition columns, so that one file is open at a time however many there are.
func (b *binder) clusterResult(partitionBy []int) {
	keys := make([]*expr.Expr, len(partitionBy))
	for i, column := range partitionBy {
		keys[i] = b.tree.Ref(b.tree.Output[column])
		// Equal values of these types can name different folders: 0 and -0, or a month and 30 days.
		if t := keys[i].Type; t.IsFloat() || t == types.Interval {
			var err error
			keys[i], err = expr.Cast(keys[i], types.Text)
			check(err, 0)
		}
	}
	b.tree.Root = plan.Cluster(b.tree.Materialize(b.tree.Root, keys, make([]string, len(keys))))
}

func (b *binder) copySource(s *pg.CopyStmt) relation {
	if s.Relation == nil {
		return b.query(s.Query, nil)
	}
	r := b.table(s.Relation, nil)
	if len(s.Attlist) > 0 {
		all := &scope{columns: r.columns}
		r.columns = nil
		for _, name := range stringsOf(s.Attlist) {
			c, _ := b.lookUp(all, "", name, s.Relation.Location)
			r.columns = append(r.columns, c)
		}
	}
	return r
}
