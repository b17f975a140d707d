package sql

import (
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/types"
)

// fewRows is the longest list of rows after IN that is compared one row at a time, which can also prune files.
const fewRows = 200

// inRows binds "left IN (rows)" as a join, whose time and size do not multiply with the list's length.
// It returns nil unless the rows are constants, of which those in one column compare in one type.
func (q *block) inRows(left []*expr.Expr, rows [][]*expr.Expr, truthOnly bool, at int32) *expr.Expr {
	keys, list := make([]*expr.Expr, len(left)), &plan.Values{Rows: make([][]types.Value, len(rows))}
	for r, row := range rows {
		if len(row) != len(left) {
			return nil
		}
		list.Rows[r] = make([]types.Value, len(row))
		for c, item := range row {
			if list.Rows[r][c] = types.Null; isNull(item) && item.Type == types.Unknown {
				continue
			}
			equal := call(expr.Equal, at, left[c], item)
			if !equal.Is(expr.Equal) || equal.Args[1].Kind != expr.KindConst || keys[c] != nil && !expr.Same(keys[c], equal.Args[0]) {
				return nil
			}
			keys[c], list.Rows[r][c] = equal.Args[0], equal.Args[1].Value
		}
	}
	listed := make([]*expr.Expr, len(keys))
	for c, key := range keys {
		if key == nil || expr.Volatile(key) {
			return nil
		}
		list.Columns = append(list.Columns, q.tree.NewColumn("listed", key.Type))
		listed[c] = q.tree.Ref(list.Columns[c])
	}
	return q.mark(plan.New(list), q.operator(expr.Equal, keys, listed, at), truthOnly)
}
