package plan

import (
	"cmp"
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// The executor cannot number rows, so a LIMIT for each group is built from joins and aggregates.
const (
	// maxNarrowingKeys bounds the columns for firstOfEach, which makes a pass for each.
	maxNarrowingKeys = 64
	// maxCorrelatedLimit bounds the count for sliceOfEach, which tries that many copies of each row it keeps.
	maxCorrelatedLimit = 10_000
)

// readAgain shares n, whose own dependent joins it removes first, and returns a second reader of some columns.
func (u *unnester) readAgain(n *Node, ids []int) (*Node, []int) {
	u.err = cmp.Or(u.err, u.unnestBelow(n))
	return u.Read(share(n, "ranked rows"), ids)
}

// firstOfEach keeps the first row of each group: the rows with the best first key, of those the rows
// with the best second key, and so on. The order must name every column but the group's.
func (u *unnester) firstOfEach(rows *Node, group []int, order []protocol.SortKey) *Node {
	all := slices.Clone(group)
	for _, key := range order {
		all = append(all, key.Column)
		again, copies := u.readAgain(rows, append(slices.Clone(group), key.Column))
		groupAgain, value := copies[:len(group)], copies[len(group)]
		extreme := Call{u.twin(value), protocol.Min, value}
		if key.Descending {
			extreme.Func = protocol.Max
		}
		calls, best := []Call{extreme}, u.Ref(extreme.Column)
		if key.NullsFirst {
			present, total := u.NewColumn("values", types.Int64), u.NewColumn("rows", types.Int64)
			calls = append(calls, Call{present, protocol.Count, value}, Call{Column: total, Func: protocol.CountRows})
			best = call(expr.Case, best.Type, test(expr.Equal, u.Ref(present), u.Ref(total)), best, null(best.Type))
		}
		conditions := append(u.sameValues(group, groupAgain), test(expr.NotDistinct, u.Ref(key.Column), best))
		rows = New(&Join{Kind: Semi, Conditions: conditions}, rows, New(&Aggregate{slices.Clone(groupAgain), calls}, again))
	}
	return New(&Aggregate{Keys: all}, rows)
}

// sliceOfEach applies a limit to each group, in time quadratic in a group's size. It collapses equal
// rows into one with a count, adds up the counts of the rows before each, and repeats a row once for
// each of its places that the limit covers.
func (u *unnester) sliceOfEach(rows *Node, group []int, order []protocol.SortKey, limit *Limit) *Node {
	all := slices.Clone(group)
	for _, key := range order {
		all = append(all, key.Column)
	}
	count := u.NewColumn("copies", types.Int64)
	counted := New(&Aggregate{slices.Clone(all), []Call{{Column: count, Func: protocol.CountRows}}}, rows)
	all = append(all, count)
	others, copies := u.readAgain(counted, all)
	conditions := append(u.sameValues(group, copies), u.precedes(rename(all, copies), order))
	before := u.NewColumn("rows before", types.Int64)
	ranked := New(&Aggregate{all, []Call{{before, protocol.SumCounts, copies[len(copies)-1]}}},
		New(&Join{Kind: Left, Conditions: conditions}, counted, others))

	// Counted from the offset, a row's copies take the places after first, up to last.
	first := call("-", types.Int64, u.Ref(before), bigint(limit.Offset))
	last := call("+", types.Int64, first, u.Ref(count))
	ranked = Where(ranked, test(expr.Less, first, bigint(limit.Count)), test(expr.Greater, last, bigint(0)))
	place := u.NewColumn("place", types.Int64)
	places := New(&Series{place, protocol.Series{Start: 1, Stop: limit.Count, Step: 1}})
	covered := []*expr.Expr{test(expr.Less, first, u.Ref(place)), test(expr.GreaterEq, last, u.Ref(place))}
	return New(&Join{Conditions: covered}, ranked, places)
}

// precedes returns the condition that the row in the other columns sorts before the row in the keys' own.
func (t *Tree) precedes(other renaming, order []protocol.SortKey) *expr.Expr {
	var branches []*expr.Expr
	for _, key := range order {
		a, b := t.Ref(other[key.Column]), t.Ref(key.Column)
		before, nullFirst := test(expr.Less, a, b), test(expr.IsNull, b)
		if key.Descending {
			before = test(expr.Greater, a, b)
		}
		if key.NullsFirst {
			nullFirst = test(expr.IsNull, a)
		}
		differ := test(expr.Not, test(expr.NotDistinct, a, b))
		branches = append(branches, differ, test(expr.Coalesce, before, nullFirst))
	}
	if len(branches) == 0 {
		return falseConst
	}
	return test(expr.Case, append(branches, falseConst)...)
}
