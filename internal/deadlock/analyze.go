package deadlock

import (
	"cmp"
	"slices"
)

// maxEffort bounds the search for a smaller set of edges than the first that is found, to some milliseconds.
const maxEffort = 1 << 20

// Analyze returns the risks of a graph, none if it cannot deadlock. It cannot either once each edge in their
// Spilling spills whenever its consumer has not started on it, or waits on another of its lanes.
//
// No chosen edge can be spared. They are also as few as can be, unless the cycles are too tangled to try every choice.
func Analyze(g Graph) []Risk {
	w := newWaits(g, func(Edge) bool { return true })
	c := chooser{waits: w}
	c.extend(0)
	for _, edge := range c.best {
		w.spills[edge] = true
	}
	slices.Sort(c.best)
	var risks []Risk
	for _, edge := range c.best {
		w.spills[edge] = false
		if cycle := w.cycleAt(edge); cycle != nil {
			w.spills[edge] = true
			risks = w.record(risks, cycle)
		}
	}
	return risks
}

// A chooser finds the fewest edges that break every cycle, by branch and bound.
type chooser struct {
	*waits
	chosen, best []int
}

// extend tries each way to break the next cycle. No cycle rejoins at an edge before start.
func (c *chooser) extend(start int) {
	cycle, start := c.firstCycle(start)
	if cycle == nil {
		c.best = slices.Clone(c.chosen)
		return
	}
	for i, w := range cycle[:len(cycle)-1] {
		if c.best != nil && (len(c.chosen)+1 >= len(c.best) || c.effort > maxEffort) {
			return
		}
		if edge := c.lanes[w.lane].edge; w.full && !cycle[i+1].full {
			c.spills[edge], c.chosen = true, append(c.chosen, edge)
			c.extend(start)
			c.spills[edge], c.chosen = false, c.chosen[:len(c.chosen)-1]
		}
	}
}

// record adds the rejoin that begins a cycle to the risks. Its ancestor is the split that comes next.
func (w *waits) record(risks []Risk, cycle []wait) []Risk {
	spilling, wanted := *w.edgeOf(cycle[0].lane), *w.edgeOf(cycle[1].lane)
	split := 1 + slices.IndexFunc(cycle[1:], func(w wait) bool { return w.full }) // or else cycle[0]
	ancestor := w.edgeOf(cycle[split].lane).From
	at := slices.IndexFunc(risks, func(r Risk) bool {
		return r.Rejoin == spilling.To && r.Ancestor == ancestor && r.Reader == spilling.Reader
	})
	if at < 0 {
		at, risks = len(risks), append(risks, Risk{Rejoin: spilling.To, Ancestor: ancestor, Reader: spilling.Reader})
	}
	r := &risks[at]
	r.Spilling, r.Inbound = append(r.Spilling, spilling), append(r.Inbound, wanted, spilling)
	slices.SortFunc(r.Inbound, func(a, b Edge) int { return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.ID, b.ID)) })
	r.Inbound = slices.Compact(r.Inbound)
	return risks
}
