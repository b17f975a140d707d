package plan

import "github.com/weirdb/weir/internal/expr"

// maxCopiedFilters bounds the conditions that are carried across one equality.
const maxCopiedFilters = 8

// maxCopyingEffort bounds the conditions that are looked at, which grow with the square of the equalities.
const maxCopyingEffort = 1 << 20

// copyFilters carries comparisons with constants across a join's equalities: a.k = b.k AND a.k < 10 gives b.k < 10.
func (t *Tree) copyFilters() {
	effort := 0
	t.walkAll(func(n *Node) {
		join, ok := n.Op.(*Join)
		if !ok || join.Kind == Full || effort > maxCopyingEffort {
			return
		}
		equalities, _ := keys(n)
		for _, e := range equalities {
			// What is known says nothing of NULLs, which only plain equality rules out.
			if !e.Is(expr.Equal) || !equatesColumns(e) || effort > maxCopyingEffort {
				continue
			}
			inLeft, inRight := knownOf(n.Inputs[0], e.Args[0].Column, &effort), knownOf(n.Inputs[1], e.Args[1].Column, &effort)
			n.Inputs[1] = sink(n.Inputs[1], about(e.Args[1], inLeft, inRight))
			if join.Kind == Inner || join.Kind == Semi {
				n.Inputs[0] = sink(n.Inputs[0], about(e.Args[0], inRight, inLeft))
			}
		}
	})
}

// about restates comparisons for another column, but for those that are known of it already.
func about(column *expr.Expr, comparisons, known []*expr.Expr) (restated []*expr.Expr) {
	restate := func(e *expr.Expr) *expr.Expr { return test(e.Func, append([]*expr.Expr{column}, e.Args[1:]...)...) }
	var seen []*expr.Expr
	for _, e := range known {
		seen = append(seen, restate(e))
	}
	for _, e := range comparisons {
		if e = restate(e); indexOf(seen, e) < 0 {
			seen, restated = append(seen, e), append(restated, e)
		}
	}
	return restated
}

// knownOf returns comparisons with constants that a column of n passes wherever it is not NULL.
// Their first argument is that column or one equal to it. It counts the conditions that it looks at in effort.
func knownOf(n *Node, column int, effort *int) (known []*expr.Expr) {
	equal := setOf(column)
	var search func(*Node)
	search = func(n *Node) {
		var conditions []*expr.Expr
		switch op := n.Op.(type) {
		case *Scan:
			conditions = op.filters
		case *Filter:
			conditions = op.Conditions
		case *Union:
			return
		case *Join:
			if op.Kind == Inner || op.Kind == Semi {
				conditions = op.Conditions
			}
		}
		*effort += len(conditions)
		for _, e := range conditions {
			switch {
			case e.Is(expr.Equal) && equatesColumns(e) && equal.touches(e):
				equal.add(expr.Columns(e)...)
			case comparesWithConstants(e) && equal[e.Args[0].Column] && len(known) < maxCopiedFilters && !exceeds(e, maxCopiedSize):
				known = append(known, e)
			}
		}
		for _, input := range n.Inputs {
			search(input)
		}
	}
	search(n)
	return known
}
