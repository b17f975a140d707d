package coordinator

import (
	"slices"
	"time"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/protocol"
)

// stillBlocked is how many statuses, of five a second, must show no movement before a phase is shown as blocked.
const stillBlocked = 3

// A report covers the whole plan, and every phase brings several statuses. So those of a long plan are reported only now and then.
const fewPhases, pausePerPhase = 50, time.Millisecond

// report logs new warnings, and brings the tracker up to date.
func (a *attempt) report() {
	a.reported = time.Now()
	for _, risk := range a.plan.Risks {
		if !a.warned[risk] {
			a.warned[risk] = true
			a.log.Warn(risk)
		}
	}
	stats, now, done := a.stats(), progress.Snapshot{Warnings: a.plan.Risks}, float64(a.next)
	for i, phase := range a.plan.Phases {
		for _, s := range phase.Stages {
			described, read := a.describe(s, stats)
			switch described.Phase, described.Inputs = i+1, a.inputs(phase, s); {
			case phase == a.current:
				described.State = "running"
				if i == a.next {
					done += read / float64(len(phase.Stages))
				}
			case i < a.next:
				described.State = "finished"
			}
			now.Stages = append(now.Stages, described)
			now.MemoryBytes, now.SpilledBytes = now.MemoryBytes+described.MemoryBytes, now.SpilledBytes+described.SpilledBytes
			now.PeakMemoryBytes = max(now.PeakMemoryBytes, described.PeakMemoryBytes, now.MemoryBytes)
		}
	}
	unadmitted, started := a.admission()
	a.tracker.Update(func(s *progress.Snapshot) {
		s.Running = s.Running || a.next > 0 || slices.ContainsFunc(a.sites, func(s *site) bool { return s.status.State >= protocol.Admitted })
		s.Fraction, s.Stages, s.Warnings = done/float64(len(a.plan.Phases)), now.Stages, now.Warnings
		s.MemoryBytes, s.PeakMemoryBytes, s.SpilledBytes = now.MemoryBytes, max(s.PeakMemoryBytes, now.PeakMemoryBytes), now.SpilledBytes
		if s.WaitingOn = unadmitted; a.ctx.Err() != nil {
			s.WaitingFor, s.WaitingOn = "", nil
		} else if started {
			s.WaitingFor = a.blocker()
		}
	})
}

// admission returns the nodes on which the current phase waits for memory, and whether it has started on all.
func (a *attempt) admission() (unadmitted []string, started bool) {
	started = a.current != nil && a.current == a.issued
	for _, s := range a.sites {
		if a.current == nil || s.lost != nil || len(s.slots) == 0 {
			continue
		}
		heard := s.status.Order == s.order
		if heard && s.status.State == protocol.Waiting {
			unadmitted = append(unadmitted, s.node.ID)
		}
		started = started && heard && s.status.State >= protocol.Running
	}
	return unadmitted, started
}

// blocker says what holds up a phase in which nothing has moved for a while.
func (a *attempt) blocker() string {
	switch {
	case slices.ContainsFunc(a.sites, func(s *site) bool { return len(s.slots) > 0 && s.still < stillBlocked }):
		return ""
	case a.isFull(0):
		return "its result to be read"
	case a.next == len(a.plan.Phases)-1: // the reader's own thread may be doing the work
		return ""
	case slices.ContainsFunc(a.current.Edges, func(e protocol.Edge) bool { return a.isFull(e.Reader) }):
		return "room in a full queue"
	}
	return "memory, a file or another node"
}

// isFull reports whether a producer is blocked on the current phase's edge to a reader.
func (a *attempt) isFull(reader int) bool {
	return slices.ContainsFunc(a.sites, func(s *site) bool { return len(s.slots) > 0 && slices.Contains(s.status.Full, reader) })
}

func (a *attempt) inputs(phase *protocol.Phase, s *protocol.Stage) (inputs []progress.Input) {
	s.Reads(func(node int, read protocol.Read) {
		in := progress.Input{Stage: read.From.Stage, Filter: node == 0}
		for _, edge := range phase.Edges {
			if node != 0 && edge.Reader == node && edge.From == in.Stage {
				in.Streamed, in.Spills, in.Full = true, edge.Spills, phase == a.current && a.isFull(node)
			}
		}
		if !slices.Contains(inputs, in) {
			inputs = append(inputs, in)
		}
	})
	return inputs
}

// describe also returns how far a stage's sources have come against their estimates.
func (a *attempt) describe(s *protocol.Stage, stats map[int]protocol.OperatorStats) (described progress.Stage, read float64) {
	const nearlyAll = 0.95
	described = progress.Stage{
		ID: s.Output.Stage, State: "pending", Output: s.Output.Kind.String(), Runs: a.runs[s.Output.Stage], Rows: stats[s.Root.ID].Rows,
	}
	var given, expected float64
	var total protocol.OperatorStats
	s.Root.Walk(func(n *protocol.Node) {
		own := stats[n.ID]
		described.Operators, total = append(described.Operators, n.Op.Name()), total.Plus(own)
		if own.Rows > 0 && (n.Inputs == nil || stats[n.Inputs[0].ID].Rows == 0) {
			given, expected = given+float64(own.Rows), expected+n.Rows
		}
	})
	slices.Reverse(described.Operators)
	described.MemoryBytes, described.PeakMemoryBytes, described.SpilledBytes = total.Bytes, total.PeakBytes, total.SpilledBytes
	described.Busy = time.Duration(total.Nanos)
	a.describeWorkers(s, &described)
	return described, min(nearlyAll, given/max(expected, 1))
}

// describeWorkers adds the nodes that run a stage, and how evenly they share it.
func (a *attempt) describeWorkers(s *protocol.Stage, described *progress.Stage) {
	var most, sum int64
	var busiest string
	producers := a.placement.Producers(s.Output)
	for _, site := range a.sites {
		if site.lost != nil || !slices.ContainsFunc(producers, func(slot int) bool { return a.placement.Addresses[slot] == site.node.RPC }) {
			continue
		}
		described.Workers = append(described.Workers, site.node.ID)
		var rows int64
		s.Root.Walk(func(n *protocol.Node) { rows += site.status.Stats[n.ID].Rows })
		if sum += rows; rows > most {
			most, busiest = rows, site.node.ID
		}
	}
	if workers := len(described.Workers); workers > 1 && sum > 0 {
		described.Skew, described.Busiest = float64(most)*float64(workers)/float64(sum), busiest
	}
}
