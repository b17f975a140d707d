package deadlock

import (
	"math/rand/v2"
	"slices"
)

// A pipe is a lane with room for one row, if it is bounded.
type pipe struct {
	Edge
	consumer *actor
	rows     int
	closed   bool
}

func (p *pipe) ended() bool { return p.closed && p.rows == 0 }

// An actor is a copy of a stage.
type actor struct {
	inputs, outputs []*pipe
	// toMake is the rows that a source has left, and sending has a pipe for each row on its way out.
	toMake  int
	sending []*pipe
	// wanted is the lane of an ordered edge that it has chosen to wait for.
	wanted *pipe
	done   bool
}

// current returns the inputs of the lowest rank that has not ended.
func (a *actor) current() (open []*pipe) {
	for _, p := range a.inputs {
		switch {
		case p.ended():
		case len(open) == 0 || p.Rank < open[0].Rank:
			open = []*pipe{p}
		case p.Rank == open[0].Rank:
			open = append(open, p)
		}
	}
	return open
}

type simulation struct {
	random   *rand.Rand
	spilling map[int]bool
}

// simulate runs all copies of every stage under a random schedule. If they get stuck it returns the edges
// on which producers are blocked, and otherwise nil.
func simulate(g Graph, spilling map[int]bool, seed uint64) (full map[int]bool) {
	s := simulation{rand.New(rand.NewPCG(seed, 0)), spilling}
	actors := s.draw(g)
	for moved := true; moved; {
		s.random.Shuffle(len(actors), func(i, j int) { actors[i], actors[j] = actors[j], actors[i] })
		moved = slices.ContainsFunc(actors, s.step)
	}
	if !slices.ContainsFunc(actors, func(a *actor) bool { return !a.done }) {
		return nil
	}
	full = map[int]bool{}
	for _, a := range actors {
		if len(a.sending) > 0 {
			full[a.sending[0].ID] = true
		}
	}
	return full
}

func (s simulation) draw(g Graph) (actors []*actor) {
	copies := map[int][]*actor{}
	for _, stage := range g.Stages {
		for range stage.Copies {
			copies[stage.ID] = append(copies[stage.ID], &actor{toMake: s.random.IntN(16)})
		}
		actors = append(actors, copies[stage.ID]...)
	}
	for _, e := range g.Edges {
		for i, from := range copies[e.From] {
			for j, to := range copies[e.To] {
				if p := (&pipe{Edge: e, consumer: to}); i == j || !e.Pairwise {
					from.outputs, to.inputs, to.toMake = append(from.outputs, p), append(to.inputs, p), 0
				}
			}
		}
	}
	return actors
}

// step reports whether the actor could move.
func (s simulation) step(a *actor) bool {
	switch open := a.current(); {
	case a.done:
		return false
	case len(a.sending) > 0:
		if !s.accepts(a.sending[0]) {
			return false
		}
		a.sending[0].rows++
		a.sending = a.sending[1:]
	case a.toMake > 0:
		a.toMake--
		s.produce(a)
	case len(open) == 0:
		a.done = true
		for _, p := range a.outputs {
			p.closed = true
		}
	case open[0].Ordered && (a.wanted == nil || a.wanted.ended()):
		a.wanted = open[s.random.IntN(len(open))]
	default:
		open = slices.DeleteFunc(open, func(p *pipe) bool { return p.rows == 0 || p.Ordered && p != a.wanted })
		if len(open) == 0 {
			return false
		}
		open[s.random.IntN(len(open))].rows--
		a.wanted = nil
		s.produce(a)
	}
	return true
}

// produce sends a burst to one lane, which is the skew that fills it while others starve.
func (s simulation) produce(a *actor) {
	if len(a.outputs) > 0 {
		a.sending = slices.Repeat([]*pipe{a.outputs[s.random.IntN(len(a.outputs))]}, s.random.IntN(4))
	}
}

func (s simulation) accepts(p *pipe) bool {
	if !p.Bounded || p.rows == 0 {
		return true
	}
	wanted := p.consumer.wanted
	notStarted := p.consumer.current()[0].Rank < p.Rank
	waitsOnAnother := wanted != nil && wanted != p && wanted.ID == p.ID && wanted.rows == 0
	return s.spilling[p.ID] && (notStarted || waitsOnAnother)
}
