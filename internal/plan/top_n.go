package plan

import "math"

// limitSorts tells each Sort under a Limit how many rows are wanted.
func (t *Tree) limitSorts() {
	t.walkAll(func(n *Node) {
		limit, ok := n.Op.(*Limit)
		if !ok || limit.Count < 0 || limit.Count > math.MaxInt64-limit.Offset {
			return
		}
		if sorted := sortUnder(n); sorted != nil {
			sorted.Op.(*Sort).top = max(1, limit.Offset+limit.Count)
			sorted.rows = min(sorted.rows, float64(limit.Offset+limit.Count))
		}
	})
}

// sortUnder returns the Sort whose rows reach a Limit one for one, or nil.
func sortUnder(limit *Node) *Node {
	for n := limit.Inputs[0]; ; n = n.Inputs[0] {
		switch n.Op.(type) {
		case *Sort:
			return n
		case *Compute:
		default:
			return nil
		}
	}
}
