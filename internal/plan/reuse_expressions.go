package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
)

// maxReusingDefinitions bounds the definitions that are compared with one another.
const maxReusingDefinitions = 100

// reuseExpressions computes first the columns of a Compute that are also parts of its other columns.
func (t *Tree) reuseExpressions() {
	t.walkAll(func(n *Node) {
		compute, ok := n.Op.(*Compute)
		if !ok || len(compute.Definitions) > maxReusingDefinitions {
			return
		}
		parts, wholes := partition(compute.Definitions, func(part Definition) bool {
			isPart := func(e *expr.Expr) bool { return has(e, func(e *expr.Expr) bool { return expr.Same(e, part.Expr) }) }
			return part.Expr.Kind == expr.KindCall && !exceeds(part.Expr, maxCopiedSize) && !expr.Volatile(part.Expr) &&
				slices.ContainsFunc(compute.Definitions, func(d Definition) bool { return slices.ContainsFunc(d.Expr.Args, isPart) })
		})
		for i, d := range wholes {
			wholes[i].Expr = expr.Rewrite(d.Expr, func(e *expr.Expr) *expr.Expr {
				if at := slices.IndexFunc(parts, func(part Definition) bool { return expr.Same(e, part.Expr) }); at >= 0 {
					return t.Ref(parts[at].Column)
				}
				return nil
			})
		}
		compute.Definitions, n.Inputs[0] = wholes, Extend(n.Inputs[0], parts...)
	})
}
