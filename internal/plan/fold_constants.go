package plan

import "github.com/weirdb/weir/internal/expr"

// foldConstants computes now what does not depend on a row.
func (t *Tree) foldConstants() {
	t.walkAll(func(n *Node) {
		visit(n.Op, visitor{evaluates: func(e **expr.Expr) { *e = expr.Fold(*e) }})
		if conditions := conditionsOf(n); conditions != nil {
			*conditions = flatten(expr.And, *conditions...)
		}
	})
}

// conditionsOf returns where a Filter or a Join keeps its conditions, and nil for other nodes.
func conditionsOf(n *Node) *[]*expr.Expr {
	switch op := n.Op.(type) {
	case *Filter:
		return &op.Conditions
	case *Join:
		return &op.Conditions
	}
	return nil
}
