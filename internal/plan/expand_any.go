package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
)

// expandAny replaces each join that has a three-valued Test by two-valued ones: one that looks for a
// match on which the test is true, and others that look for one on which it is NULL.
func (t *Tree) expandAny() {
	t.rewriteNodes(func(n *Node) *Node {
		join, ok := n.Op.(*Join)
		if !ok || join.Test == nil {
			return n
		}
		left, right := n.Inputs[0], n.Inputs[1]
		x := anyExpander{Tree: t, join: join, left: outputs(left), set: share(right, "subquery")}
		searches := x.searchesForNull()
		searches = slices.Insert(searches, 0, search{right, slices.Concat(join.Conditions, flatten(expr.And, join.Test))})
		var found []*expr.Expr
		for _, s := range searches {
			step := &Join{Kind: join.Kind, Conditions: s.conditions}
			if join.Kind == Mark {
				step.Marker = t.twin(join.Marker)
				found = append(found, t.Ref(step.Marker))
			}
			left = New(step, left, s.rows)
		}
		if join.Kind == Anti {
			return left
		}
		result := test(expr.Case, found[0], trueConst, combine(expr.Or, found[1:]), null(trueConst.Type), falseConst)
		return Extend(left, Definition{join.Marker, result})
	})
}

// search is the right input of a join, and its conditions.
type search struct {
	rows       *Node
	conditions []*expr.Expr
}

type anyExpander struct {
	*Tree
	join *Join
	left columnSet
	set  *Common
}

// read returns a new reader of the right input, and how its columns are renamed.
func (x *anyExpander) read() (*Node, renaming) {
	sources := outputs(x.set.Root).sorted()
	rows, ids := x.Read(x.set, sources)
	return rows, rename(sources, ids)
}

func (x *anyExpander) searchesForNull() []search {
	// A comparison is NULL only if one of its sides is.
	var leftNulls, rightNulls []*expr.Expr
	terms := flatten(expr.And, x.join.Test)
	for _, term := range terms {
		if _, compares := mirrored[term.Func]; !compares {
			return []search{x.searchWhere(trueConst)}
		}
		for _, side := range term.Args {
			switch {
			case x.left.covers(side):
				leftNulls = append(leftNulls, test(expr.IsNull, side))
			case x.left.touches(side):
				return []search{x.searchWhere(trueConst)}
			default:
				rightNulls = append(rightNulls, test(expr.IsNull, side))
			}
		}
	}
	leftNull, rightNull := combine(expr.Or, append(leftNulls, falseConst)), combine(expr.Or, append(rightNulls, falseConst))
	if len(terms) == 1 {
		return []search{x.searchSummary(leftNull, rightNull)}
	}
	// Only left rows with a NULL need to meet the whole set. Hashing on that fact spares the others.
	whole := x.searchWhere(trueConst)
	always := x.Define("", trueConst)
	whole = search{Extend(whole.rows, always), append(whole.conditions, test(expr.Equal, leftNull, x.Ref(always.Column)))}
	return []search{x.searchWhere(rightNull), whole}
}

// searchWhere evaluates the test itself, on the right rows that pass a filter.
func (x *anyExpander) searchWhere(filter *expr.Expr) search {
	rows, to := x.read()
	conditions := append(slices.Clone(x.join.Conditions), test(expr.IsNull, x.join.Test))
	return search{Where(rows, expr.Remap(filter, to.of)), to.exprs(conditions)}
}

// searchSummary is for a single comparison. Besides what the conditions read, all that matters of a right
// row is whether its side is NULL, so an uncorrelated set shrinks to two rows at most.
func (x *anyExpander) searchSummary(leftNull, rightNull *expr.Expr) search {
	rows, to := x.read()
	isNull := x.Define("", expr.Remap(expr.Fold(rightNull), to.of))
	kept := slices.DeleteFunc(expr.Columns(x.join.Conditions...), func(id int) bool { return x.left[id] })
	summary := New(&Aggregate{Keys: append(to.all(kept), isNull.Column)}, Extend(rows, isNull))
	return search{summary, append(to.exprs(x.join.Conditions), test(expr.Or, expr.Fold(leftNull), x.Ref(isNull.Column)))}
}
