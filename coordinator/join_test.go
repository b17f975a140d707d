package coordinator

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// A joinCase joins keyedRows on their first column, unless it is keyless. With residual,
// the probe's number must also be less than the build's by more than margin.
type joinCase struct {
	kind                          protocol.JoinKind
	keyType                       types.Type
	probe, build                  []tuple
	nullsMatch, residual, keyless bool
	margin                        int64
}

func eachKind(t *testing.T, c joinCase, check func(*testing.T, *protocol.Node, []tuple)) {
	for c.kind = protocol.InnerJoin; c.kind <= protocol.RightAntiJoin; c.kind++ {
		if testing.Short() && c.kind != protocol.FullJoin {
			continue // the full join is the one whose threads share the most
		}
		t.Run(c.kind.String(), func(t *testing.T) { check(t, c.plan(t), c.model()) })
	}
}

func call(t *testing.T, name string, args ...*expr.Expr) *expr.Expr {
	e, err := expr.Call(name, args...)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func (c joinCase) plan(t *testing.T) *protocol.Node {
	side := []types.Type{c.keyType, types.Int64, types.Text}
	op := &protocol.Join{Kind: c.kind}
	if !c.keyless {
		op.ProbeKeys, op.BuildKeys, op.NullsMatch = []int{0}, []int{0}, []bool{c.nullsMatch}
	}
	if c.residual {
		op.Residual = call(t, "<", call(t, "+", expr.Col(1, types.Int64), expr.Const(types.IntValue(c.margin), types.Int64)), expr.Col(4, types.Int64))
	}
	n := &protocol.Node{Op: op, Inputs: []*protocol.Node{valuesNode(c.probe, side...), valuesNode(c.build, side...)}, Types: side}
	if c.kind <= protocol.FullJoin {
		n.Types = slices.Concat(side, side)
	} else if c.kind == protocol.MarkJoin {
		n.Types = append(slices.Clone(side), types.Bool)
	}
	return n
}

func (c joinCase) model() (out []tuple) {
	keyOf := func(r tuple) types.Value {
		if c.keyless {
			return types.Value{}
		}
		return r[0]
	}
	byKey := map[types.Value][]int{}
	for i, b := range c.build {
		if !keyOf(b).Null || c.nullsMatch {
			byKey[keyOf(b)] = append(byKey[keyOf(b)], i)
		}
	}
	nulls, buildMatched := tuple{types.Null, types.Null, types.Null}, make([]bool, len(c.build))
	for _, p := range c.probe {
		matched := false
		for _, i := range byKey[keyOf(p)] {
			if b := c.build[i]; !c.residual || !p[1].Null && !b[1].Null && p[1].Int()+c.margin < b[1].Int() {
				if matched, buildMatched[i] = true, true; c.kind <= protocol.FullJoin {
					out = append(out, slices.Concat(p, b))
				}
			}
		}
		switch {
		case !matched && (c.kind == protocol.LeftJoin || c.kind == protocol.FullJoin):
			out = append(out, slices.Concat(p, nulls))
		case matched && c.kind == protocol.SemiJoin, !matched && c.kind == protocol.AntiJoin:
			out = append(out, p)
		case c.kind == protocol.MarkJoin:
			out = append(out, append(slices.Clone(p), types.BoolValue(matched)))
		}
	}
	for i, b := range c.build {
		switch matched := buildMatched[i]; {
		case !matched && (c.kind == protocol.RightJoin || c.kind == protocol.FullJoin):
			out = append(out, slices.Concat(nulls, b))
		case matched && c.kind == protocol.RightSemiJoin, !matched && c.kind == protocol.RightAntiJoin:
			out = append(out, b)
		}
	}
	return out
}

func TestJoinAgreesWithAModel(t *testing.T) {
	keys := []struct {
		name string
		typ  types.Type
		make keyMaker
	}{
		{"direct", types.Int32, integerKeys(900, 1)}, {"ranked", types.Int64, integerKeys(3000, 40)},
		{"sparse", types.Int64, integerKeys(900, 1<<53)}, {"text", types.Text, textKeys(900)}, {"few", types.Int16, integerKeys(40, 1)},
	}
	for seed := range uint64(20) {
		random, key := rand.New(rand.NewPCG(seed, 2)), keys[seed%5]
		sizes := []int{0, 1, 100, 2500, 2500}
		c := joinCase{
			keyType: key.typ, nullsMatch: random.IntN(4) == 0, residual: random.IntN(2) == 0,
			probe: keyedRows(seed, sizes[random.IntN(5)], 8, key.make), build: keyedRows(seed+99, sizes[random.IntN(5)]/2, 8, key.make),
		}
		t.Run(fmt.Sprint(key.name, seed), func(t *testing.T) {
			eachKind(t, c, func(t *testing.T, plan *protocol.Node, want []tuple) {
				newRig(t, roomyPool, 1+int(seed%3)).expect(plan, want)
			})
		})
	}
}

func TestJoinSpillsByPartition(t *testing.T) {
	keys := integerKeys(40_000, 3)
	eachKind(t, joinCase{keyType: types.Int64, residual: true, probe: keyedRows(1, 36_000, 20, keys), build: keyedRows(2, 40_000, 300, keys)}, tightAndRoomy)
}

func TestJoinSurvivesOneHotKey(t *testing.T) {
	hot := func(share int) keyMaker {
		return func(r *rand.Rand) types.Value {
			if r.IntN(1000) < share {
				return types.TextValue("hot")
			}
			return textKeys(2000)(r)
		}
	}
	c := joinCase{keyType: types.Text, residual: true, margin: 450, probe: keyedRows(3, 3000, 5, hot(5)), build: keyedRows(4, 20_000, 400, hot(900))}
	eachKind(t, c, tightAndRoomy)
}

func TestNestedLoopJoinSpills(t *testing.T) {
	keys := integerKeys(10, 1)
	c := joinCase{keyType: types.Int64, keyless: true, residual: true, margin: 900, probe: keyedRows(5, 60, 5, keys), build: keyedRows(6, 20_000, 400, keys)}
	eachKind(t, c, tightAndRoomy)
}

func TestABroadcastThatOutgrowsItsBudgetIsPartitioned(t *testing.T) {
	keys := integerKeys(40_000, 1)
	c := joinCase{kind: protocol.FullJoin, keyType: types.Int64, probe: keyedRows(7, 40_000, 200, keys), build: keyedRows(8, 40_000, 400, keys)}
	plan := c.plan(t)
	plan.Inputs[1].Rows = 1
	tightAndRoomy(t, plan, c.model())
}

// The result is left unread, so the table stays in use until another statement needs the memory.
func TestATableInUseIsRevokedForAnotherQuery(t *testing.T) {
	keys := integerKeys(30_000, 1)
	c := joinCase{keyType: types.Int64, probe: keyedRows(9, 80_000, 50, keys), build: keyedRows(10, 30_000, 500, keys)}
	for _, c.kind = range []protocol.JoinKind{protocol.FullJoin, protocol.AntiJoin} {
		r := newRig(t, 40<<20, 2)
		e, err := r.start(t.Context(), c.plan(t), r.defaultSettings())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(e.Close)
		r.squeezeOnceLent(22 << 20)
		got, spilled, err := drain(e)
		if err != nil || spilled == 0 {
			t.Fatalf("spilled %d bytes, error %v", spilled, err)
		}
		sameRows(t, got, c.model())
	}
}
