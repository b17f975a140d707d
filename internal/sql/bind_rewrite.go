package sql

import (
	"context"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Rewrite returns the tree of a compaction. It writes the rows of data, some of a table's files, again in the order
// of the key. If data is nil it writes those of deletes, its delete files, that still name a file of the table.
func Rewrite(ctx context.Context, table, data, deletes *catalog.Table) *plan.Tree {
	b, d := newBinder(ctx, &Parsed{}, &Env{}), destination{Definition: table.Definition}
	if data == nil {
		b.write(&Write{}, b.liveDeletes(d, table, deletes), nil, nil)
		return b.tree
	}
	var order []protocol.SortKey
	for _, c := range d.Key {
		order = append(order, protocol.SortKey{Column: c})
	}
	rows := b.scan(data)
	b.writeOnly(&Write{}, d, rows.sortedBy(order, len(rows.columns)))
	return b.tree
}

func (b *binder) liveDeletes(d destination, table, deletes *catalog.Table) *changes {
	firstIDs := make([][]types.Value, len(table.Files))
	for i, file := range table.Files {
		if table.RecordedPaths != nil {
			file.Path = table.RecordedPaths[i]
		}
		firstIDs[i] = []types.Value{types.TextValue(file.Path), types.IntValue(int64(i) << protocol.PositionBits)}
	}
	files := b.constantRows([]types.Column{{Name: "path", Type: types.Text}, {Name: "first row id", Type: types.Int64}}, firstIDs)
	deleted := b.scan(deletes)
	file, row := b.refs(files.columns), b.refs(deleted.columns)
	c := newChanges(d, plan.Where(product(deleted.node, files.node), call(expr.Equal, -1, row[protocol.DeletedPath], file[0])))
	c.removes = b.compute(&c.node, "row id", call("+", -1, file[1], row[protocol.DeletedPosition]))
	return c
}
