package coordinator

import (
	"context"
	"slices"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/memory"
)

// A layout is where a query runs, and how its plan is cut for that.
type layout struct {
	// nodes has the first holder of each slot.
	nodes     []protocol.Member
	placement protocol.Placement
	shape     stage.Shape
	plan      *stage.Plan
	// narrower is the index of the next shape, or 0 if there is none.
	narrower int
}

// layOut places a query on the workers. If it fits on none, it tries again with scans that take the least memory.
func (q *query) layOut(ctx context.Context) (layout, error) {
	l, refusal := q.layOutWhereItFits(ctx)
	if refusal == nil || sqlerr.From(refusal, sqlerr.Internal).Code != sqlerr.OutOfMemory {
		return l, refusal
	}
	again := false
	for n := range distinctNodes(q.root) {
		if scan, ok := n.Op.(*protocol.Scan); ok {
			changed, err := q.coordinator.formats.Economize(ctx, scan)
			if err != nil {
				return l, err
			}
			again = again || changed
		}
	}
	if !again {
		return l, refusal
	}
	return q.layOutWhereItFits(ctx)
}

// layOutWhereItFits leaves out the workers whose pools are too small for the query, while others remain.
func (q *query) layOutWhereItFits(ctx context.Context) (layout, error) {
	c := q.coordinator
	workers, err := c.chooseWorkers(ctx)
	if err != nil {
		return layout{}, err
	}
	for {
		l := layout{nodes: append([]protocol.Member{c.self()}, workers...)}
		threads := q.settings.threads
		if threads == q.settings.caps.threads { // a worker that joined after the session began may have more
			threads = slices.MaxFunc(l.nodes, func(a, b protocol.Member) int { return a.Threads - b.Threads }).Threads
		}
		l.placement = place(l.nodes, c.cluster.Works, threads)
		cramped, err := q.fit(ctx, &l, threads)
		if cramped == protocol.HomeSlot || len(l.placement.Working) == 1 {
			return l, err
		}
		workers = slices.Delete(workers, cramped-1, cramped)
	}
}

// fit cuts the plan so that each phase's minimum leaves at least half of a pool to sorts and hash tables.
// It lowers a phase's threads first, then tries narrower shapes, which have less fan-out and more phases.
// The narrowest may take nearly the whole pool. If even that is too little, the error names a limit that
// works, and cramped is the slot that lacks it.
func (q *query) fit(ctx context.Context, l *layout, threads int) (cramped int, err error) {
	smallest := slices.MinFunc(l.placement.Working, func(a, b int) int { return int(l.nodes[a].PoolBytes - l.nodes[b].PoolBytes) })
	setting := stage.Setting{
		Slots: len(l.placement.Working), Remote: len(l.nodes) > 1, PoolBytes: l.nodes[smallest].PoolBytes,
		DetectDeadlocks: q.settings.detectDeadlocks, MitigateDeadlocks: q.settings.mitigateDeadlocks,
	}
	setting.Retain = q.settings.retainOutput && setting.Slots > 1 && q.repeatable
	for _, slot := range l.placement.Working {
		setting.Threads = max(setting.Threads, min(threads, l.nodes[slot].Threads))
	}
	var best demand
	shapes := stage.Shapes(setting)
	for i, shape := range shapes[q.widest:] {
		plan := stage.Cut(q.root, shape, stage.Facts{})
		worst, err := q.worstDemand(ctx, l, plan, shape.Retain, slices.Compact([]int{protocol.HomeSlot, smallest}))
		if err != nil {
			return protocol.HomeSlot, err
		}
		// A narrower shape is slower, so it must save something worth having, or be the only way.
		if l.plan == nil || worst.share() < best.share()*7/8 || !best.fits() {
			l.shape, l.plan, l.narrower, best = shape, plan, (q.widest+i+1)%len(shapes), worst
		}
		if best.need <= best.pool/2 && best.fits() {
			break
		}
	}
	if best.fits() {
		return protocol.HomeSlot, nil
	}
	what := "this query"
	if best.slot != protocol.HomeSlot {
		what += " on worker " + l.nodes[best.slot].ID
	} else if setting.Remote {
		what += " on the coordinator"
	}
	return best.slot, memory.TooSmall(what, best.withHeadroom())
}

// A demand is a phase's minimum on one slot, and the pool that the slot has.
type demand struct {
	slot       int
	need, pool int64
}

// withHeadroom adds what cannot spill and cannot be foreseen: computed strings, long rows, lists of blocks.
func (d demand) withHeadroom() int64 { return d.need + d.need/8 + 2<<20 }
func (d demand) fits() bool          { return d.withHeadroom() <= d.pool }
func (d demand) share() float64      { return float64(d.withHeadroom()) / float64(max(d.pool, 1)) }

func (q *query) worstDemand(ctx context.Context, l *layout, plan *stage.Plan, retain bool, slots []int) (worst demand, err error) {
	for _, phase := range plan.Phases {
		for _, slot := range slots {
			if err := context.Cause(ctx); err != nil {
				return worst, err
			}
			d := demand{slot: slot, pool: l.nodes[slot].PoolBytes}
			need, threads, err := q.coordinator.worker.Measure(&protocol.Order{Phase: phase, Placement: l.placement, Retain: retain}, slot, d.pool/2)
			if err != nil {
				return worst, err
			}
			if len(l.nodes) == 1 {
				phase.Threads = threads // among several, each worker lowers its own
			}
			if d.need = need.Total(); worst.need == 0 || d.share() > worst.share() {
				worst = d
			}
		}
	}
	return worst, nil
}
