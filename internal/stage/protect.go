package stage

import (
	"slices"

	"github.com/weirdb/weir/internal/deadlock"
	"github.com/weirdb/weir/internal/protocol"
)

// Protect looks for deadlock risks in a phase, marks the edges that are to spill, and describes the risks.
func Protect(phase *protocol.Phase, shape Shape) (risks []string) {
	if !shape.DetectDeadlocks || len(phase.Edges) == 0 {
		return nil
	}
	for _, risk := range deadlock.Analyze(Graph(phase, shape.Slots)) {
		if !shape.MitigateDeadlocks {
			risks = append(risks, risk.String()+" (but deadlock_mitigation is off)")
			continue
		}
		risks = append(risks, risk.String())
		for i, edge := range phase.Edges {
			phase.Edges[i].Spills = edge.Spills || slices.ContainsFunc(risk.Spilling, func(e deadlock.Edge) bool { return e.ID == edge.Reader })
		}
	}
	return risks
}

// Graph draws a phase for the deadlock analysis. An edge's id is its Read node. The threads of a stage
// on one slot share their inputs, so a copy is a slot.
func Graph(phase *protocol.Phase, slots int) deadlock.Graph {
	var g deadlock.Graph
	inPhase := map[int]bool{}
	for _, s := range phase.Stages {
		id, copies := s.Output.Stage, slots
		if s.Output.Home {
			copies = 1
		}
		g.Stages, inPhase[id] = append(g.Stages, deadlock.Stage{ID: id, Copies: copies}), true
		rank, meeting := 0, meetingPoint(s.Root)
		s.Reads(func(node int, read protocol.Read) {
			x := read.From
			if !inPhase[x.Stage] {
				return
			}
			edge := deadlock.Edge{ID: node, From: x.Stage, To: id, Pairwise: read.Share == protocol.Own, Reader: meeting}
			if node == 0 {
				edge.ID = -len(g.Edges) - 1
			}
			// A stage waits for all of its stored inputs, and then reads its streams from left to right.
			if slices.ContainsFunc(phase.Edges, func(e protocol.Edge) bool { return e.Reader == node && e.From == x.Stage }) {
				rank++
				edge.Bounded, edge.Rank, edge.Ordered = true, rank, x.Ordered || x.Kind == protocol.Merge
			}
			g.Edges = append(g.Edges, edge)
		})
	}
	return g
}

// meetingPoint names the topmost operator that has several inputs, or else what the stage reads.
func meetingPoint(n *protocol.Node) string {
	for len(n.Inputs) == 1 {
		n = n.Inputs[0]
	}
	if read, ok := n.Op.(*protocol.Read); ok {
		return read.From.Kind.String()
	}
	return n.Op.Name()
}
