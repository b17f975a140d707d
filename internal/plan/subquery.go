package plan

import (
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Scalar returns a tree of exactly one row, and an expression over it for a column of a subquery: NULL
// if that has no row, and an error if it has several. The tree is nil if the expression needs none.
func (t *Tree) Scalar(subquery *Node, column int) (*Node, *expr.Expr) {
	value := t.Ref(column)
	if !isOneRow(subquery) {
		only, count := t.twin(column), t.NewColumn("rows", types.Int64)
		calls := []Call{{only, protocol.Min, column}, {Column: count, Func: protocol.CountRows}}
		return New(&Aggregate{Calls: calls}, subquery), call(expr.OnlyRow, value.Type, t.Ref(only), t.Ref(count))
	}
	// What a correlated subquery computes last is better computed by the outer query, under its guards.
	correlated := len(OuterColumns(subquery)) > 0
	for {
		switch op := subquery.Op.(type) {
		case *Values:
			if len(op.Columns) == 0 {
				return nil, value
			}
		case *Compute:
			_, bare := subquery.Inputs[0].Op.(*Values)
			if lifted, ok := substitute(value, op.Definitions); ok && (correlated || bare) {
				subquery, value = subquery.Inputs[0], lifted
				continue
			}
		}
		return subquery, value
	}
}

// isOneRow reports whether n plainly gives exactly one row.
func isOneRow(n *Node) bool {
	switch op := n.Op.(type) {
	case *Values:
		return len(op.Rows) == 1
	case *Aggregate:
		return len(op.Keys) == 0
	case *Compute, *Sort:
		return isOneRow(n.Inputs[0])
	}
	return false
}

// Existence returns a simpler tree that has rows exactly when the subquery has.
func Existence(subquery *Node) *Node {
	skip := false
	switch op := subquery.Op.(type) {
	case *Compute, *Sort:
		skip = true
	case *Limit:
		skip = op.Offset == 0 && op.Count != 0
	case *Aggregate:
		skip = len(op.Keys) > 0
	}
	if skip {
		return Existence(subquery.Inputs[0])
	}
	if len(OuterColumns(subquery)) == 0 {
		return New(&Limit{Count: 1}, subquery)
	}
	return subquery
}
