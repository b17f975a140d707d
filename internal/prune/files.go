package prune

import (
	"slices"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Files returns the indexes of the table's files in which a row may pass the filters, and opens none.
// Column i of the filters is the table's column fields[i]. interrupted, if set, is asked now and then whether to give up.
func Files(table *catalog.Table, fields []int, filters []*expr.Expr, interrupted func() error) ([]int, error) {
	const filesBetweenChecks = 64
	f := &file{table: table, fields: fields}
	perFile := slices.DeleteFunc(expr.Columns(filters...), func(column int) bool { return f.origin(column).Kind != protocol.PerFile })
	var kept []int
	conditions := filters
	for f.index = range table.Files {
		if f.index%filesBetweenChecks == 0 && interrupted != nil {
			if err := interrupted(); err != nil {
				return nil, err
			}
		}
		// The files of a partition are neighbours.
		if slices.ContainsFunc(perFile, f.differsFromLast) {
			conditions = f.specialise(filters)
		}
		if len(perFile) == 0 && table.FileBounds == nil || (judge{Statistics: f}).mayPass(conditions) {
			kept = append(kept, f.index)
		}
	}
	return kept, nil
}

// A file is the statistics that a table has of one of its files.
type file struct {
	table  *catalog.Table
	fields []int
	index  int
}

func (f *file) origin(column int) protocol.Origin { return f.table.Columns[f.fields[column]].Origin }

func (f *file) differsFromLast(column int) bool {
	constants, i := f.table.Constants, f.origin(column).Index
	return f.index == 0 || constants[f.index][i] != constants[f.index-1][i]
}

// specialise puts the file's constants into the filters, and computes what then depends on nothing else.
func (f *file) specialise(filters []*expr.Expr) []*expr.Expr {
	conditions := make([]*expr.Expr, len(filters))
	for i, filter := range filters {
		conditions[i] = expr.Fold(expr.Rewrite(filter, func(e *expr.Expr) *expr.Expr {
			if e.Kind != expr.KindColumn || f.origin(e.Column).Kind != protocol.PerFile {
				return nil
			}
			return expr.Const(f.table.Constants[f.index][f.origin(e.Column).Index], e.Type)
		}))
	}
	return conditions
}

func (f *file) Bounds(column int) protocol.Bounds {
	if f.table.FileBounds == nil || !f.origin(column).InFile() {
		return protocol.Unbounded
	}
	return f.table.FileBounds(f.index, f.fields[column])
}

func (*file) MayContain(int, types.Value) bool { return true }
