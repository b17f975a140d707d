package deadlock

import (
	"math/bits"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// graph numbers stages, given by their copies, and edges from zero.
func graph(copies []int, edges ...Edge) Graph {
	g := Graph{Edges: edges}
	for id, n := range copies {
		g.Stages = append(g.Stages, Stage{id, n})
	}
	for id := range edges {
		edges[id].ID = id
	}
	return g
}

func flow(from, to int) Edge { return Edge{From: from, To: to, Bounded: true} }
func merged(from, to int) Edge {
	return Edge{From: from, To: to, Bounded: true, Ordered: true, Reader: "Merge"}
}
func build(from, to int) Edge { return Edge{From: from, To: to, Reader: "HashJoin"} }
func probe(from, to int) Edge {
	return Edge{From: from, To: to, Bounded: true, Rank: 1, Reader: "HashJoin"}
}

func union(from, to, rank int) Edge {
	return Edge{From: from, To: to, Bounded: true, Rank: rank, Reader: "Union"}
}

func pairwise(e Edge) Edge {
	e.Pairwise = true
	return e
}

func spilling(risks []Risk) map[int]bool {
	ids := map[int]bool{}
	for _, r := range risks {
		for _, e := range r.Spilling {
			ids[e.ID] = true
		}
	}
	return ids
}

func getsStuck(g Graph, spilling map[int]bool) bool {
	for seed := range uint64(100) {
		if simulate(g, spilling, seed) != nil {
			return true
		}
	}
	return false
}

func TestShapes(t *testing.T) {
	for name, c := range map[string]struct {
		g    Graph
		want string
	}{
		"both sides of a join": {graph([]int{2, 2, 2}, flow(0, 1), build(1, 2), probe(0, 2)),
			"HashJoin in stage 2 rejoins streams that split at stage 0; inbound: stage 1 -> stage 2, stage 0 -> stage 2; spilling: stage 0 -> stage 2"},
		"both inputs of a union": {graph([]int{1, 1}, union(0, 1, 0), union(0, 1, 1)),
			"Union in stage 1 rejoins streams that split at stage 0; inbound: stage 0 -> stage 1 (input 1), stage 0 -> stage 1 (input 2); spilling: stage 0 -> stage 1"},
		"repartition and merge": {graph([]int{1, 3, 1}, flow(0, 1), merged(1, 2)),
			"Merge in stage 2 rejoins streams that split at stage 0; inbound: stage 1 -> stage 2; spilling: stage 1 -> stage 2"},
		"opposite joins": {graph([]int{1, 1, 1, 1}, build(0, 2), probe(1, 2), build(1, 3), probe(0, 3)),
			"HashJoin in stage 2 rejoins streams that split at stage 0; inbound: stage 0 -> stage 2, stage 1 -> stage 2; spilling: stage 1 -> stage 2"},
		"joins in the same order": {g: graph([]int{2, 2, 2, 2}, build(0, 2), probe(1, 2), build(0, 3), probe(1, 3))},
		"independent sources":     {g: graph([]int{3, 3, 3, 1}, union(0, 2, 0), union(1, 2, 1), flow(2, 3))},
		"repartitions and gather": {g: graph([]int{3, 3, 3, 1}, flow(0, 1), flow(1, 2), flow(2, 3))},
		"merge of sources":        {g: graph([]int{3, 1}, merged(0, 1))},
		"merge of parallel lines": {g: graph([]int{3, 3, 1}, pairwise(flow(0, 1)), merged(1, 2))},
		"readers that only store": {g: graph([]int{2, 2, 2}, flow(0, 1), flow(0, 2))},
		"nothing":                 {},
	} {
		t.Run(name, func(t *testing.T) {
			risks := Analyze(c.g)
			if c.want == "" && len(risks) > 0 || c.want != "" && (len(risks) != 1 || risks[0].String() != "deadlock risk: "+c.want) {
				t.Errorf("got %v", risks)
			}
			if without, with := getsStuck(c.g, nil), getsStuck(c.g, spilling(risks)); without != (c.want != "") || with {
				t.Errorf("stuck without spilling: %t, and with it: %t", without, with)
			}
		})
	}
}

func TestCycleUsesOnlyFullEdges(t *testing.T) {
	g := graph([]int{1, 1, 1, 1}, build(0, 2), probe(1, 2), build(1, 3), probe(0, 3))
	if description, found := Cycle(g, map[int]bool{1: true}); found {
		t.Errorf("one full edge gave %q", description)
	}
	const want = "stage 1 waits for room in stage 1 -> stage 2; HashJoin in stage 2 waits for rows from stage 0; " +
		"stage 0 waits for room in stage 0 -> stage 3; HashJoin in stage 3 waits for rows from stage 1"
	if description, found := Cycle(g, map[int]bool{1: true, 3: true}); !found || description != want {
		t.Errorf("got %q", description)
	}
}

func wideUnion(inputs int) Graph {
	var edges []Edge
	for rank := range inputs {
		edges = append(edges, union(0, 1, rank))
	}
	return graph([]int{2, 2}, edges...)
}

func TestAWideUnionIsOneRisk(t *testing.T) {
	if risks := Analyze(wideUnion(300)); len(risks) != 1 || len(risks[0].Inbound) != 300 || len(risks[0].Spilling) != 299 {
		t.Errorf("got %d risks and %d spilling edges", len(risks), len(spilling(risks)))
	}
}

func TestTooManyChoicesStillBreakEachCycleOnce(t *testing.T) {
	const pairs = 60
	var edges []Edge
	for s := 0; s < 4*pairs; s += 4 {
		edges = append(edges, build(s, s+2), probe(s+1, s+2), build(s+1, s+3), probe(s, s+3))
	}
	if risks := Analyze(graph(slices.Repeat([]int{2}, 4*pairs), edges...)); len(risks) != pairs {
		t.Errorf("got %d risks", len(risks))
	}
}

func drawGraph(t *rapid.T) Graph {
	copies := rapid.SliceOfN(rapid.IntRange(1, 3), 2, 7).Draw(t, "copies")
	var edges []Edge
	for to := 1; to < len(copies); to++ {
		rank := 0
		for i := range rapid.IntRange(0, 3).Draw(t, "inputs") {
			e := Edge{From: rapid.IntRange(0, to-1).Draw(t, "from"), To: to}
			e.Bounded, e.Ordered = rapid.IntRange(0, 3).Draw(t, "bounded") < 3, rapid.IntRange(0, 3).Draw(t, "ordered") == 3
			e.Pairwise = copies[e.From] == copies[to] && rapid.Bool().Draw(t, "pairwise")
			if i > 0 && (e.Ordered || edges[len(edges)-1].Ordered || rapid.IntRange(0, 3).Draw(t, "later") < 3) {
				rank++
			}
			e.Rank = rank
			edges = append(edges, e)
		}
	}
	return graph(copies, rapid.Permutation(edges).Draw(t, "edges")...)
}

func TestNoScheduleGetsStuckOnceTheEdgesSpill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		chosen := spilling(Analyze(g))
		for seed := range uint64(10) {
			if full := simulate(g, chosen, seed); full != nil {
				t.Fatalf("%#v is stuck on %v though %v spill", g, full, chosen)
			}
			if full := simulate(g, nil, seed); full != nil {
				if _, found := Cycle(g, full); !found {
					t.Fatalf("%#v is stuck on %v without a cycle", g, full)
				}
			}
		}
	})
}

func TestNoFewerEdgesBreakEveryCycle(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		g := drawGraph(t)
		g.Edges = g.Edges[:min(len(g.Edges), 10)]
		chosen, w := spilling(Analyze(g)), newWaits(g, func(Edge) bool { return true })
		for set := range uint(1) << len(g.Edges) {
			if bits.OnesCount(set) != len(chosen)-1 {
				continue
			}
			for i := range w.spills {
				w.spills[i] = set>>i&1 == 1
			}
			if cycle, _ := w.firstCycle(0); cycle == nil {
				t.Fatalf("%#v needs only %b, not %v", g, set, chosen)
			}
		}
	})
}
