// Package ranges chooses where to split the keys of a distributed sort, from samples of them.
//
// A key has a value for each of the sort's terms, in their order. Range i holds the keys from
// boundary i-1 on that sort before boundary i.
package ranges

import (
	"slices"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A group is a key and the rows that it stands for.
type group struct {
	key  []types.Value
	rows float64
}

// Boundaries returns sorted keys that give range i a share of the rows in proportion to weights[i], as nearly
// as keeping equal keys together allows. They are at most len(weights)-1, and fewer if the keys run out.
// columns are those of the sort's input.
func Boundaries(op *protocol.Sort, columns []types.Type, samples []protocol.Sample, weights []float64) [][]types.Value {
	groups := distinct(samples, func(a, b []types.Value) int { return compareKeys(op, columns, a, b) })
	var rowsLeft, weightLeft float64
	for _, g := range groups {
		rowsLeft += g.rows
	}
	for _, weight := range weights {
		weightLeft += weight
	}
	var boundaries [][]types.Value
	for _, weight := range weights[:max(len(weights)-1, 0)] {
		// Each share is of what is left, so the ranges after a very common key divide the rest evenly.
		share, taken := rowsLeft*weight/weightLeft, 0.0
		for weight > 0 && len(groups) > 0 && (taken == 0 || taken+groups[0].rows/2 <= share) {
			taken, groups = taken+groups[0].rows, groups[1:]
		}
		if len(groups) == 0 {
			break
		}
		boundaries = append(boundaries, groups[0].key)
		rowsLeft, weightLeft = rowsLeft-taken, weightLeft-weight
	}
	return boundaries
}

// distinct returns the samples' keys in order, each once.
func distinct(samples []protocol.Sample, compare func(a, b []types.Value) int) []group {
	var all []group
	for _, sample := range samples {
		for _, key := range sample.Keys {
			all = append(all, group{key, float64(sample.Rows) / float64(len(sample.Keys))})
		}
	}
	slices.SortStableFunc(all, func(a, b group) int { return compare(a.key, b.key) })
	groups := all[:0]
	for _, g := range all {
		if last := len(groups) - 1; last >= 0 && compare(groups[last].key, g.key) == 0 {
			groups[last].rows += g.rows
		} else {
			groups = append(groups, g)
		}
	}
	return groups
}

func compareKeys(op *protocol.Sort, columns []types.Type, a, b []types.Value) int {
	for i, term := range op.Keys {
		switch x, y := a[i], b[i]; {
		case x.Null && y.Null:
		case x.Null || y.Null:
			if x.Null == term.NullsFirst {
				return -1
			}
			return 1
		default:
			if term.Descending {
				x, y = y, x
			}
			if order := types.Compare(columns[term.Column], x, y); order != 0 {
				return order
			}
		}
	}
	return 0
}
