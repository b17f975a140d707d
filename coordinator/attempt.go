package coordinator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/ranges"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/worker"
)

// An attempt is one try at a query, on the workers that there were when it began.
// One goroutine runs it; each site has two more, which share what mu guards.
type attempt struct {
	*query
	layout
	id     protocol.Attempt
	ctx    context.Context
	cancel context.CancelCauseFunc
	home   *worker.Attempt
	links  sync.WaitGroup

	facts stage.Facts
	// kept has the stages, of the first swept phases, whose output the workers have not been told to drop.
	kept  []int
	swept int
	// lastReaders, unless the plan has been cut again, has for each stage the last phase that reads it.
	lastReaders map[int]int
	// holders has, for the last stage of each phase, the slots that have finished it and are not lost.
	holders   map[int]map[int]bool
	orders    int
	succeeded bool
	// written is from the phases so far. A plan that writes runs none of them twice.
	written protocol.Written

	mu      sync.Mutex
	changed work.Signal
	sites   []*site
	// next is the first phase that has never been completed, and current the one that has been ordered.
	next    int
	current *protocol.Phase
	// issued is the last phase whose orders have all been sent.
	issued *protocol.Phase
	// runs counts the starts of each stage on a slot.
	runs     map[int]int
	warned   map[string]bool
	reported time.Time
}

func (q *query) newAttempt(ctx context.Context, number int, l layout) *attempt {
	a := &attempt{
		query: q, layout: l, id: protocol.Attempt{Query: q.tracker.ID, Number: number},
		facts:   stage.Facts{Sizes: map[int]protocol.Summary{}, Boundaries: map[int][][]types.Value{}, Streamed: map[int]bool{}},
		holders: map[int]map[int]bool{}, runs: map[int]int{}, warned: map[string]bool{},
	}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.home = q.coordinator.worker.OpenHere(a.ctx, a.id)
	a.mu.Lock()
	defer a.mu.Unlock()
	for slot, node := range l.nodes {
		a.sites = append(a.sites, a.connect(node, slot))
	}
	return a
}

// run returns once the last phase has started.
func (a *attempt) run() error {
	var stored protocol.Summary
	for {
		index, slots := a.nextWork()
		phase := a.plan.Phases[index]
		if index == len(a.plan.Phases)-1 {
			a.dismissWorkers()
			_, err := a.runPhase(phase, []int{protocol.HomeSlot}, protocol.Running)
			return err
		}
		summary, err := a.runPhase(phase, slots, protocol.Done)
		if index == a.next {
			stored = stored.Plus(summary)
		}
		if errors.Is(err, remote.ErrLost) && a.shape.Retain && a.ctx.Err() == nil {
			err = a.reassign(err)
		} else if err == nil && index == a.next {
			a.learn(phase, stored)
			stored = protocol.Summary{}
		}
		if err != nil {
			return err
		}
	}
}

// nextWork returns the first phase that must be run, and on which slots. That is the next phase on all,
// unless it, or one after it, reads output that was lost: then that is made again first, for the lost slots only.
func (a *attempt) nextWork() (index int, slots []int) {
	index, slots = a.next, a.missing(a.plan.Phases[a.next])
	wanted := map[int]bool{}
	for i := len(a.plan.Phases) - 1; i >= 0 && a.shape.Retain; i-- {
		phase := a.plan.Phases[i]
		if i < a.next {
			if !wanted[phase.Last().Output.Stage] || a.missing(phase) == nil {
				continue
			}
			index, slots = i, a.missing(phase)
		}
		for _, s := range phase.Stages {
			s.Reads(func(_ int, read protocol.Read) { wanted[read.From.Stage] = true })
		}
	}
	if !a.shape.Retain || a.plan.Phases[index].Edges != nil {
		slots = nil
		for slot := range a.nodes {
			slots = append(slots, slot)
		}
	}
	return index, slots
}

func (a *attempt) missing(phase *protocol.Phase) (slots []int) {
	output := phase.Last().Output
	for _, slot := range a.placement.Producers(output) {
		if !a.holders[output.Stage][slot] {
			slots = append(slots, slot)
		}
	}
	return slots
}

// learn takes in a phase that has been completed for the first time, and cuts the rest of the plan by what it stored.
func (a *attempt) learn(phase *protocol.Phase, stored protocol.Summary) {
	plan := a.plan
	if a.shape.Slots > 1 {
		for _, s := range phase.Stages {
			a.facts.Streamed[s.Output.Stage] = slices.ContainsFunc(phase.Edges, func(e protocol.Edge) bool { return e.From == s.Output.Stage })
		}
		x := phase.Last().Output
		sampled := x.Kind == protocol.Keep && x.Sort != nil
		if sampled {
			a.facts.Boundaries[x.Stage] = ranges.Boundaries(x.Sort, x.Types, stored.Samples, a.placement.Weights)
		}
		if a.facts.Sizes[x.Stage] = (protocol.Summary{Rows: stored.Rows, Bytes: stored.Bytes}); x.ForJoin || sampled {
			plan, a.lastReaders = stage.Cut(a.root, a.shape, a.facts), nil
		}
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.plan, a.current = plan, nil
	a.next++
}

// releasable returns the stages that have run and that no phase will read any more, once each.
func (a *attempt) releasable() []int {
	if a.shape.Retain {
		return nil
	}
	if a.lastReaders == nil {
		a.lastReaders = map[int]int{}
		for i, phase := range a.plan.Phases {
			for _, s := range phase.Stages {
				s.Reads(func(_ int, read protocol.Read) { a.lastReaders[read.From.Stage] = i })
			}
		}
	}
	var unread []int
	for _, phase := range a.plan.Phases[a.swept:a.next] {
		for _, s := range phase.Stages {
			a.kept = append(a.kept, s.Output.Stage)
		}
	}
	a.swept, a.kept = a.next, slices.DeleteFunc(a.kept, func(stage int) bool {
		if a.lastReaders[stage] < a.next {
			unread = append(unread, stage)
		}
		return a.lastReaders[stage] < a.next
	})
	return unread
}

// reassign gives the slots of lost workers to those that have fewest, and forgets what the slots had made.
// With no worker left it returns cause, for the query to start again.
func (a *attempt) reassign(cause error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var able []*site
	for _, s := range a.sites {
		if s.lost == nil && slices.ContainsFunc(s.slots, func(slot int) bool { return a.placement.Position(slot) >= 0 }) {
			able = append(able, s)
		}
	}
	if able == nil {
		return cause
	}
	a.placement.Addresses = slices.Clone(a.placement.Addresses)
	for _, s := range a.sites {
		for ; s.lost != nil && len(s.slots) > 0; s.slots = s.slots[1:] {
			slot, heir := s.slots[0], slices.MinFunc(able, func(x, y *site) int { return len(x.slots) - len(y.slots) })
			heir.slots, a.placement.Addresses[slot] = append(heir.slots, slot), heir.node.RPC
			for _, holders := range a.holders {
				delete(holders, slot)
			}
		}
	}
	return a.retry("redoing a lost worker's part of the query", cause)
}

// close returns once this node holds nothing of the attempt. The other nodes drop theirs as they hear of it.
func (a *attempt) close() {
	a.cancel(nil)
	a.home.Close()
	a.links.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.sites[protocol.HomeSlot].status, a.current = a.home.Status(), nil
	if a.succeeded {
		a.next = len(a.plan.Phases)
	}
	a.report()
}
