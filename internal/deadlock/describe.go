package deadlock

import (
	"cmp"
	"fmt"
	"strings"
)

// String describes the risk in one line.
func (r Risk) String() string {
	return fmt.Sprintf("deadlock risk: %s in stage %d rejoins streams that split at stage %d; inbound: %s; spilling: %s",
		cmp.Or(r.Reader, "the reader"), r.Rejoin, r.Ancestor, list(r.Inbound), list(r.Spilling))
}

// String names the edge by its ends.
func (e Edge) String() string { return fmt.Sprintf("stage %d -> stage %d", e.From, e.To) }

// list gives the input's number too where the same two stages are joined more than once.
func list(edges []Edge) string {
	counts := map[string]int{}
	for _, e := range edges {
		counts[e.String()]++
	}
	names := make([]string, len(edges))
	for i, e := range edges {
		if names[i] = e.String(); counts[names[i]] > 1 {
			names[i] += fmt.Sprintf(" (input %d)", e.Rank+1)
		}
	}
	return strings.Join(names, ", ")
}

// Cycle describes a cycle of waits in which producers are blocked only on the edges whose IDs are in full.
// It does not prove a deadlock: the caller must have seen that nothing moves.
func Cycle(g Graph, full map[int]bool) (description string, found bool) {
	w := newWaits(g, func(e Edge) bool { return full[e.ID] })
	cycle, _ := w.firstCycle(0)
	steps := make([]string, len(cycle))
	for i, step := range cycle {
		if e := w.edgeOf(step.lane); step.full {
			steps[i] = fmt.Sprintf("stage %d waits for room in %s", e.From, e)
		} else {
			steps[i] = fmt.Sprintf("stage %d waits for rows from stage %d", e.To, e.From)
			if cycle[i-1].full && e.Reader != "" {
				steps[i] = e.Reader + " in " + steps[i]
			}
		}
	}
	return strings.Join(steps, "; "), cycle != nil
}
