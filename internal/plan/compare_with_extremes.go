package plan

import (
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
)

// compareWithExtremes spares a semi, anti or mark join on one inequality its nested loop: some value
// is above x exactly if the greatest is, and some value differs from x if the least or the greatest does.
func (t *Tree) compareWithExtremes() {
	t.walkAll(func(n *Node) {
		join, ok := n.Op.(*Join)
		if !ok || join.Kind < Semi || len(join.Conditions) != 1 {
			return
		}
		e := orient(join.Conditions[0], outputs(n.Inputs[0]))
		if e == nil || isEquality(e) || !isMovable(e) {
			return
		}
		var definitions []Definition
		value := t.materialize(e.Args[1], &definitions)
		extremes := &Aggregate{}
		var branches []*expr.Expr
		compare := func(f protocol.AggFunc) {
			extreme := t.twin(value)
			extremes.Calls = append(extremes.Calls, Call{extreme, f, value})
			branches = append(branches, test(e.Func, e.Args[0], t.Ref(extreme)))
		}
		if !e.Is(expr.Less) && !e.Is(expr.LessEq) {
			compare(protocol.Min)
		}
		if !e.Is(expr.Greater) && !e.Is(expr.GreaterEq) {
			compare(protocol.Max)
		}
		join.Conditions[0] = combine(expr.Or, branches)
		n.Inputs[1] = New(extremes, Extend(n.Inputs[1], definitions...))
	})
}
