package stage

import (
	"slices"

	"github.com/weirdb/weir/internal/protocol"
)

// A stretch is the phases from a shared input's producer through its last reader.
type stretch struct {
	first, last int
	shared      []int
}

// streamShared returns the phases, with each short stretch made into one, in which the shared inputs
// stream to their readers and need not be stored. Stretches that overlap go together or not at all.
func (c *cutter) streamShared() (phases []*protocol.Phase) {
	next := 0
	for _, s := range c.stretches() {
		if c.streams(s) {
			phases = append(append(phases, c.phases[next:s.first]...), join(c.phases[s.first:s.last+1], s.shared))
			next = s.last + 1
		}
	}
	return append(phases, c.phases[next:]...)
}

func (c *cutter) stretches() (found []stretch) {
	readers, lastReader := map[int]int{}, map[int]int{}
	for i, phase := range c.phases {
		for _, s := range phase.Stages {
			s.Reads(func(_ int, read protocol.Read) {
				readers[read.From.Stage]++
				lastReader[read.From.Stage] = i
			})
		}
	}
	for i, phase := range c.phases {
		x := phase.Last().Output
		if x.Kind != protocol.Keep || readers[x.Stage] < 2 || x.Home && c.shape.Remote {
			continue
		}
		if len(found) == 0 || found[len(found)-1].last < i {
			found = append(found, stretch{first: i})
		}
		s := &found[len(found)-1]
		s.last, s.shared = max(s.last, lastReader[x.Stage]), append(s.shared, x.Stage)
	}
	return found
}

func (c *cutter) streams(s stretch) bool {
	if streamed, ran := c.facts.Streamed[s.shared[0]]; ran {
		return streamed
	}
	stages := 0
	for _, phase := range c.phases[s.first : s.last+1] {
		stages += len(phase.Stages)
		// The coordinator must see a sort's samples between phases.
		if x := phase.Last().Output; x.Kind == protocol.Keep && x.Sort != nil {
			return false
		}
	}
	return stages <= c.shape.MaxStages && !c.shape.Retain
}

func join(phases []*protocol.Phase, shared []int) *protocol.Phase {
	joined := *phases[0]
	joined.Stages, joined.Edges = nil, nil
	for _, phase := range phases {
		joined.Stages, joined.Edges = append(joined.Stages, phase.Stages...), append(joined.Edges, phase.Edges...)
		for _, s := range phase.Stages {
			s.Reads(func(node int, read protocol.Read) {
				if slices.Contains(shared, read.From.Stage) {
					joined.Edges = append(joined.Edges, protocol.Edge{Reader: node, From: read.From.Stage, To: s.Output.Stage})
				}
			})
		}
	}
	return &joined
}
