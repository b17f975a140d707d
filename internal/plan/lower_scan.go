package plan

import (
	"fmt"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/prune"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func (l *lowerer) lowerScan(n *Node, op *Scan) lowered {
	needed := setOf(expr.Columns(op.filters...)...)
	for _, f := range op.keyFilters {
		needed.add(f.Column)
	}
	for _, id := range op.Columns {
		needed[id] = needed[id] || l.isRead(id)
	}
	ids, fields := keep(op.Columns, op.Columns, needed), keep(op.Fields, op.Columns, needed)
	columns := mapped(fields, func(field int) types.Column {
		c := op.Table.Columns[field]
		if c.Unreadable != "" {
			l.err = sqlerr.New(sqlerr.Unsupported, "column %q has the unsupported type %s", c.Name, c.Unreadable).
				WithHint("select only the other columns")
		}
		return types.Column{Name: c.Name, Type: c.Type}
	})
	if op.Table.Stored != 0 {
		return l.physical(&protocol.Stored{Table: op.Table.Stored, Columns: fields}, ids, n.rows, l.names(ids))
	}
	at := positions(ids)
	scan := &protocol.Scan{
		Source:     op.Table.Source,
		Columns:    columns,
		Origins:    mapped(fields, func(field int) protocol.Origin { return op.Table.Columns[field].Origin }),
		Filters:    mapped(op.filters, func(e *expr.Expr) *expr.Expr { return expr.Remap(e, at) }),
		KeyFilters: mapped(op.keyFilters, func(f protocol.KeyFilter) protocol.KeyFilter { f.Column = at(f.Column); return f }),
	}
	kept, err := prune.Files(op.Table, fields, scan.Filters, l.Interrupted)
	if err == nil && op.Table.Check != nil {
		err = op.Table.Check(kept)
	}
	if err != nil {
		l.err = err
	}
	scan.Narrow(kept)
	detail := clauses("", describeFiles(op.Table, len(kept)), "", l.names(ids), "where ", l.conjunction(op.filters),
		"key filters ", l.describeKeyFilters(scan.KeyFilters, ids))
	return l.physical(scan, ids, n.rows, detail)
}

func describeFiles(table *catalog.Table, kept int) string {
	files := table.Files
	share := fmt.Sprintf("%d of %d files", kept, len(files))
	switch {
	case table.Definition != nil:
		return table.Definition.Name + "; " + share
	case len(files) == 0:
		return ""
	case len(files) == 1 && kept == 1:
		return files[0].Path
	case len(files) == 1:
		return files[0].Path + "; " + share
	}
	return fmt.Sprintf("%s and %d more; %s", files[0].Path, len(files)-1, share)
}
