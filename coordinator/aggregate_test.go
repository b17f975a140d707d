package coordinator

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// groupedBy returns a plan that groups keyedRows, and the rows that it should give.
func groupedBy(rows []tuple, keyType types.Type, keys ...int) (*protocol.Node, []tuple) {
	input := []types.Type{keyType, types.Int64, types.Text}
	op := &protocol.Aggregate{Keys: keys, Calls: []protocol.AggCall{
		{Func: protocol.CountRows}, {Func: protocol.Count, Arg: 1}, {Func: protocol.Sum, Arg: 1},
		{Func: protocol.Min, Arg: 1}, {Func: protocol.Max, Arg: 2},
	}}
	plan := &protocol.Node{Op: op, Inputs: []*protocol.Node{valuesNode(rows, input...)}}
	for _, key := range keys {
		plan.Types = append(plan.Types, input[key])
	}
	plan.Types = append(plan.Types, types.Int64, types.Int64, types.Decimal(38, 0), types.Int64, types.Text)

	var want []tuple
	groups := map[string]tuple{}
	statesOf := func(key tuple) tuple {
		if groups[show(key)] == nil {
			want = append(want, slices.Concat(key, tuple{{}, {}, types.Null, types.Null, types.Null}))
			groups[show(key)] = want[len(want)-1][len(key):]
		}
		return groups[show(key)]
	}
	if len(keys) == 0 {
		statesOf(nil)
	}
	for _, r := range rows {
		var key tuple
		for _, c := range keys {
			key = append(key, r[c])
		}
		s := statesOf(key)
		if s[0] = types.IntValue(s[0].Int() + 1); !r[1].Null {
			s[1], s[2] = types.IntValue(s[1].Int()+1), types.IntValue(s[2].Int()+r[1].Int())
			if s[3].Null || r[1].Int() < s[3].Int() {
				s[3] = r[1]
			}
		}
		if !r[2].Null && (s[4].Null || r[2].Text > s[4].Text) {
			s[4] = r[2]
		}
	}
	return plan, want
}

func TestAggregateAgreesWithAModel(t *testing.T) {
	position := int64(0)
	runs := func(*rand.Rand) types.Value {
		position++
		return types.IntValue(position / 3)
	}
	for name, c := range map[string]struct {
		rows    []tuple
		keyType types.Type
		keys    []int
	}{
		"no rows":         {nil, types.Int64, []int{0}},
		"no rows or keys": {nil, types.Int64, nil},
		"no keys":         {keyedRows(1, 70_000, 10, integerKeys(5, 1)), types.Int64, nil},
		"few groups":      {keyedRows(2, 70_000, 10, integerKeys(5, 1)), types.Int32, []int{0}},
		"returning keys":  {keyedRows(3, 300_000, 1, integerKeys(50_000, 1<<20)), types.Int64, []int{0}},
		"two keys":        {keyedRows(4, 100_000, 10, textKeys(300)), types.Text, []int{0, 1}},
		"runs":            {slices.DeleteFunc(keyedRows(5, 150_000, 1, runs), func(r tuple) bool { return r[0].Null }), types.Int64, []int{0}},
		"no NULLs": {
			slices.DeleteFunc(keyedRows(6, 9000, 9, integerKeys(6, 1)), func(r tuple) bool { return slices.Contains(r, types.Null) }),
			types.Int64, []int{0},
		},
	} {
		if testing.Short() && len(c.rows) > 70_000 {
			continue
		}
		t.Run(name, func(t *testing.T) { newRig(t, roomyPool, 2).expect(groupedBy(c.rows, c.keyType, c.keys...)) })
	}
}

func TestAggregateSpillsByPartition(t *testing.T) {
	plan, want := groupedBy(keyedRows(7, 150_000, 100, textKeys(100_000)), types.Text, 0)
	tightAndRoomy(t, plan, want)
}

func TestAggregateTakesRowsLargerThanAFrame(t *testing.T) {
	var rows []tuple
	for i := range 24 {
		rows = append(rows, tuple{types.IntValue(int64(i % 12)), types.IntValue(1), types.TextValue(strings.Repeat(fmt.Sprint(i%10), 1_500_000))})
	}
	newRig(t, 24<<20, 2).expect(groupedBy(rows, types.Int64, 0))
}

func TestAFailedSpillFailsTheQueryOrIsMadeGood(t *testing.T) {
	if testing.Short() {
		t.Skip("too slow under the race detector")
	}
	keys := integerKeys(20_000, 1)
	join := joinCase{kind: protocol.FullJoin, keyType: types.Int64, probe: keyedRows(1, 20_000, 100, keys), build: keyedRows(2, 20_000, 300, keys)}
	grouped, groups := groupedBy(keyedRows(3, 30_000, 300, keys), types.Int64, 0)
	for plan, want := range map[*protocol.Node][]tuple{join.plan(t): join.model(), grouped: groups} {
		for call := 1; call < 200; call += 1 + call {
			r := newRig(t, tightPool, 2)
			r.fs.FailAt(call, syscall.EIO)
			got, _, err := r.try(t.Context(), plan)
			if r.checkIdle(); err == nil {
				sameRows(t, got, want)
			} else if !errors.Is(err, syscall.EIO) {
				t.Errorf("call %d: %v", call, err)
			}
			if !r.fs.Failed() {
				t.Errorf("the query made fewer than %d calls", call)
			}
		}
	}
}
