package plan

import "github.com/weirdb/weir/internal/expr"

// implyFilters filters the inputs of a join by what an OR over both implies for each:
// (a.x = 1 AND b.y = 2) OR (a.x = 3 AND b.y = 4) implies a.x IN (1, 3). The OR itself stays.
func (t *Tree) implyFilters() {
	t.walkAll(func(n *Node) {
		join, ok := n.Op.(*Join)
		if !ok || join.Kind == Full {
			return
		}
		for _, e := range join.Conditions {
			for side, input := range n.Inputs {
				if e.Is(expr.Or) && (side == 1 || join.Kind == Inner || join.Kind == Semi) {
					n.Inputs[side] = sink(input, implied(e, outputs(input)))
				}
			}
		}
	})
}

// implied returns conditions on the given columns that hold wherever an OR does.
func implied(or *expr.Expr, given columnSet) []*expr.Expr {
	var branches []*expr.Expr
	for _, branch := range flatten(expr.Or, or) {
		terms, _ := partition(flatten(expr.And, branch), func(e *expr.Expr) bool { return given.covers(e) && isMovable(e) })
		if len(terms) == 0 {
			return nil
		}
		branches = append(branches, combine(expr.And, terms))
	}
	return factors(combine(expr.Or, branches))
}
