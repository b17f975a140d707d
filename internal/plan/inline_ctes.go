package plan

import "github.com/weirdb/weir/internal/expr"

// inlineCommons replaces a reader by the tree that it reads, if it is the only reader or the tree is
// cheaper to repeat than to store. Filters can then reach the tree's scans.
func (t *Tree) inlineCommons() {
	readers := map[*Common]int{}
	t.walkAll(func(n *Node) {
		if r, ok := n.Op.(*reader); ok {
			readers[r.common]++
		}
	})
	t.rewriteNodes(func(n *Node) *Node {
		r, ok := n.Op.(*reader)
		switch {
		case !ok || r.common.Materialized:
			return n
		case readers[r.common] == 1:
			return t.adopt(r.common.Root, r.sources, r.columns)
		case isCheapToRepeat(r.common.Root):
			root, sources := t.Clone(r.common.Root, r.sources)
			return t.adopt(root, sources, r.columns)
		}
		return n
	})
}

// adopt makes root give its columns sources under the ids columns.
func (t *Tree) adopt(root *Node, sources, columns []int) *Node {
	to := rename(sources, columns)
	to.applyBelow(root)
	var repeats []Definition
	for i, source := range sources {
		if to[source] != columns[i] {
			repeats = append(repeats, Definition{columns[i], t.Ref(to[source])})
		}
	}
	return Extend(root, repeats...)
}

// isCheapToRepeat reports whether n only filters and extends one scan or series, a little.
func isCheapToRepeat(n *Node) bool {
	parts := 0
	return !contains(n, func(n *Node) bool {
		switch n.Op.(type) {
		case *Scan, *Series, *Filter, *Compute:
			return anyExpr(n.Op, func(e *expr.Expr) bool {
				parts += Size(e)
				return parts > maxCopiedSize || expr.Volatile(e)
			})
		}
		return true
	})
}
