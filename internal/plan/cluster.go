package plan

import (
	"slices"

	"github.com/weirdb/weir/internal/protocol"
)

// Cluster brings together the rows that agree in some columns. Among themselves they keep the order of input's ORDER BY.
func Cluster(input *Node, columns []int) *Node {
	keys := mapped(columns, func(id int) protocol.SortKey { return protocol.SortKey{Column: id} })
	for _, key := range orderOf(input) {
		if !slices.Contains(columns, key.Column) {
			keys = append(keys, key)
		}
	}
	return New(&Sort{Keys: keys}, input)
}

func orderOf(n *Node) []protocol.SortKey {
	for ; ; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case *Sort:
			return op.Keys
		case *Compute, *Filter, *Limit:
		default:
			return nil
		}
	}
}
