package plan

import (
	"maps"

	"github.com/weirdb/weir/internal/expr"
)

// simplifyOuterJoins stops a join from padding rows with NULLs that a condition above would drop.
func (t *Tree) simplifyOuterJoins() {
	t.rewriteRoots(func(root *Node) *Node { simplifyBelow(root, columnSet{}); return root })
}

// simplifyBelow takes over rejected: the columns for which a row of n that holds NULL is of no use.
func simplifyBelow(n *Node, rejected columnSet) {
	switch op := n.Op.(type) {
	case *Filter:
		rejected.addRejectedBy(op.Conditions...)
	case *Compute:
		for _, d := range op.Definitions {
			if rejected[d.Column] {
				rejected.addPropagated(d.Expr)
			}
		}
	case *Aggregate, *Sort: // of an aggregate's input, only keys can be in the set
	case *Join:
		simplifyJoin(n, op, rejected)
		return
	default:
		for _, input := range n.Inputs {
			simplifyBelow(input, columnSet{})
		}
		return
	}
	simplifyBelow(n.Inputs[0], rejected)
}

func simplifyJoin(n *Node, join *Join, rejected columnSet) {
	rejects := func(input *Node) (found bool) {
		eachOutput(input, func(id int) { found = found || rejected[id] })
		return found
	}
	if join.Kind == Full && rejects(n.Inputs[1]) {
		n.Inputs[0], n.Inputs[1] = n.Inputs[1], n.Inputs[0]
	}
	if join.Kind == Full && rejects(n.Inputs[0]) {
		join.Kind = Left
	}
	if join.Kind == Left && rejects(n.Inputs[1]) {
		join.Kind = Inner
	}
	if join.Kind == Inner || join.Kind == Semi {
		rejected.addRejectedBy(join.Conditions...)
	}
	right := columnSet{}
	if join.Kind == Inner {
		eachOutput(n.Inputs[1], func(id int) { right[id] = rejected[id] })
	} else if join.Kind != Full {
		right.addRejectedBy(join.Conditions...)
	}
	simplifyBelow(n.Inputs[0], rejected)
	simplifyBelow(n.Inputs[1], right)
}

// addRejectedBy adds the columns for which NULL keeps a condition from being true.
func (s columnSet) addRejectedBy(conditions ...*expr.Expr) {
	for _, e := range conditions {
		switch {
		case e.Is(expr.And):
			s.addRejectedBy(e.Args...)
		case e.Is(expr.Or):
			common := columnSet{}
			common.addRejectedBy(e.Args[0])
			for _, branch := range e.Args[1:] {
				rejected := columnSet{}
				rejected.addRejectedBy(branch)
				maps.DeleteFunc(common, func(id int, _ bool) bool { return !rejected[id] })
			}
			maps.Copy(s, common)
		case e.Is(expr.IsNotNull):
			s.addPropagated(e.Args[0])
		default:
			s.addPropagated(e)
		}
	}
}

// addPropagated adds the columns for which NULL makes e NULL.
func (s columnSet) addPropagated(e *expr.Expr) {
	switch {
	case isColumn(e):
		s[e.Column] = true
	case e.Is(expr.In), e.Is(expr.OnlyRow):
		s.addPropagated(e.Args[0])
	case expr.Strict(e):
		for _, arg := range e.Args {
			s.addPropagated(arg)
		}
	}
}
