package deadlock

import (
	"cmp"
	"slices"
)

// drawnCopies is how many of a stage's copies are drawn. They are all alike, and a wait tells apart only
// this copy and another.
const drawnCopies = 2

// A lane joins two nodes, which are copies of stages. edge indexes Graph.Edges.
type lane struct{ edge, from, to int }

// A node lists its lanes, the inputs by rank and then by edge.
type node struct{ inputs, outputs []int }

// A wait is on a lane: its producer's for room if it is full, or else its consumer's for rows.
type wait struct {
	lane int
	full bool
}

func (w wait) index() int {
	if w.full {
		return 2*w.lane + 1
	}
	return 2 * w.lane
}

// waits says which wait can hold up which. A cycle of them is a possible deadlock.
//
//	a full lane    is held up by a full output of its consumer, or
//	               by an empty input that its consumer wants first: a rejoin
//	an empty lane  is held up by an empty input of its producer, or
//	               by another output of its producer that is full: a split
//
// Full lanes lead downstream and empty ones upstream, so every cycle has a rejoin and a split.
// An edge that spills starts no rejoin. It still fills behind a consumer whose output is full.
type waits struct {
	edges []Edge
	lanes []lane
	nodes []node
	// lanesOf, fills and spills are indexed as edges is.
	lanesOf       [][]int
	fills, spills []bool
	// effort counts the lanes of all searches so far.
	effort int
}

func newWaits(g Graph, fills func(Edge) bool) *waits {
	n := len(g.Edges)
	w := &waits{edges: g.Edges, lanesOf: make([][]int, n), fills: make([]bool, n), spills: make([]bool, n)}
	copies := map[int][]int{}
	for _, stage := range g.Stages {
		for range max(1, min(stage.Copies, drawnCopies)) {
			copies[stage.ID] = append(copies[stage.ID], len(w.nodes))
			w.nodes = append(w.nodes, node{})
		}
	}
	for e, edge := range g.Edges {
		w.fills[e] = edge.Bounded && fills(edge)
		for i, from := range copies[edge.From] {
			for j, to := range copies[edge.To] {
				if i == j || !edge.Pairwise {
					w.addLane(lane{e, from, to})
				}
			}
		}
	}
	for _, n := range w.nodes {
		slices.SortStableFunc(n.inputs, func(a, b int) int { return cmp.Compare(w.edgeOf(a).Rank, w.edgeOf(b).Rank) })
	}
	return w
}

func (w *waits) addLane(l lane) {
	id := len(w.lanes)
	w.lanes = append(w.lanes, l)
	w.lanesOf[l.edge] = append(w.lanesOf[l.edge], id)
	w.nodes[l.from].outputs = append(w.nodes[l.from].outputs, id)
	w.nodes[l.to].inputs = append(w.nodes[l.to].inputs, id)
}

func (w *waits) edgeOf(lane int) *Edge { return &w.edges[w.lanes[lane].edge] }

// firstCycle returns a cycle that rejoins at the first edge from start on that has one, and that edge.
func (w *waits) firstCycle(start int) (cycle []wait, edge int) {
	for edge = start; edge < len(w.edges); edge++ {
		if cycle = w.cycleAt(edge); cycle != nil {
			break
		}
	}
	return cycle, edge
}

// cycleAt returns a shortest cycle that begins with a rejoin from a full lane of the edge, or nil.
func (w *waits) cycleAt(edge int) (shortest []wait) {
	if !w.fills[edge] || w.spills[edge] {
		return nil
	}
	for _, l := range w.lanesOf[edge] {
		first := w.edgeOf(w.nodes[w.lanes[l].to].inputs[0])
		if !w.edges[edge].Ordered && first.Rank == w.edges[edge].Rank {
			continue
		}
		if cycle := w.newSearch().cycleFrom(l); cycle != nil && (shortest == nil || len(cycle) < len(shortest)) {
			shortest = cycle
		}
	}
	return shortest
}

// A search goes through waits breadth first, in time linear in the lanes.
type search struct {
	*waits
	queue []wait
	// cause is, for each wait that was reached, one more than the place in queue of the wait that led to it.
	cause []int32
	// unseen is the lanes of each node that have not been reached from it.
	unseen []node
}

func (w *waits) newSearch() *search {
	w.effort += len(w.lanes)
	return &search{waits: w, cause: make([]int32, 2*len(w.lanes)), unseen: slices.Clone(w.nodes)}
}

func (s *search) cycleFrom(start int) []wait {
	first := wait{start, true}
	s.queue = append(s.queue, first)
	s.rejoin(0)
	for at := 1; at < len(s.queue) && s.cause[first.index()] == 0; at++ {
		l := s.lanes[s.queue[at].lane]
		if s.queue[at].full {
			s.fillOutputs(at, l.to)
			s.rejoin(at)
			continue
		}
		s.fillOutputs(at, l.from)
		for _, input := range s.unseen[l.from].inputs {
			s.reach(at, wait{input, false})
		}
		s.unseen[l.from].inputs = nil
	}
	var cycle []wait
	for at := s.cause[first.index()] - 1; at > 0; at = s.cause[s.queue[at].index()] - 1 {
		cycle = append(cycle, s.queue[at])
	}
	if cycle != nil {
		cycle = append(cycle, first)
		slices.Reverse(cycle)
	}
	return cycle
}

func (s *search) reach(from int, next wait) {
	if s.cause[next.index()] == 0 {
		s.cause[next.index()] = int32(from + 1)
		s.queue = append(s.queue, next)
	}
}

// fillOutputs reaches the outputs of a node, except the one that is being waited on.
func (s *search) fillOutputs(at, node int) {
	outputs := s.unseen[node].outputs
	s.unseen[node].outputs = nil
	for i, output := range outputs {
		if output == s.queue[at].lane {
			s.unseen[node].outputs = outputs[i : i+1]
		} else if s.fills[s.lanes[output].edge] {
			s.reach(at, wait{output, true})
		}
	}
}

// rejoin reaches the inputs for which the consumer of a full lane may leave it unread.
func (s *search) rejoin(at int) {
	full := s.queue[at].lane
	l, edge := s.lanes[full], s.edgeOf(full)
	if s.spills[l.edge] {
		return
	}
	for n := &s.unseen[l.to]; len(n.inputs) > 0 && s.edgeOf(n.inputs[0]).Rank < edge.Rank; n.inputs = n.inputs[1:] {
		s.reach(at, wait{n.inputs[0], false})
	}
	for _, other := range s.lanesOf[l.edge] {
		if edge.Ordered && other != full && s.lanes[other].to == l.to {
			s.reach(at, wait{other, false})
		}
	}
}
