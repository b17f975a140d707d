package operators

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/tablewrite"
)

// Thread is one thread's chain of operators. It gives no frames: its rows go to its stage's exchange.
type Thread struct {
	Work work.Processor[*frame.Frame]
	// Unwanted has a channel for each reader of a streamed stage. Once all are closed the thread is to be stopped.
	Unwanted []<-chan struct{}
}

// Phase is an order, built for one slot. It is done when its threads and transfers are; if one fails, all must be stopped.
type Phase struct {
	// Threads are run, and closed, by the caller.
	Threads []Thread
	// Transfers move rows between slots. They block, so each needs a goroutine.
	Transfers []func(context.Context) error
	// Result, on the coordinator in a query's last phase, streams the result. The caller closes it.
	Result work.Processor[*frame.Frame]

	query *Query
	order *protocol.Order
	need  Need
	grant *memory.Grant
	// measuring is set while need is being found.
	measuring bool
	// loop is set for a stage of a recursion.
	loop *loop

	// inbound is by Read node, and targets, the queues that a stage writes to, by stage.
	inbound  map[int]*inbound
	outbound map[lane]*exchange.Queue
	targets  map[int][]*exchange.Queue
	moves    atomic.Int64
	closers  []func()
	written  tablewrite.Report
	copied   atomic.Pointer[protocol.Copied]
	// awaitedPrograms counts the threads that are blocked on a child.
	awaitedPrograms atomic.Int64
}

// Need is an order's measured minimum on one slot, with so many threads for each stage.
type Need struct {
	memory.Need
	Threads int
	// bundleSizes are the bytes of a processing bundle, by stage; 0 is the result's.
	bundleSizes map[int]int64
}

// Need measures an order with as many threads, up to the given number, as fit in target bytes, or else with one.
// It builds the order on a tally, which allocates nothing and reads no data.
func (q *Query) Need(ctx context.Context, order *protocol.Order, threads int, target int64) (Need, error) {
	for {
		need, err := q.measure(ctx, order, threads)
		if err != nil || need.Total() <= target || threads == 1 {
			return need, err
		}
		threads = max(1, min(threads-1, int(int64(threads)*target/need.Total())))
	}
}

// measure leaves nothing behind, even if an operator panics at a malformed order.
func (q *Query) measure(ctx context.Context, order *protocol.Order, threads int) (need Need, err error) {
	scratch := NewQuery(q.resources, q.attempt, q.slot)
	defer scratch.Close()
	p := &Phase{query: scratch, order: order, grant: memory.Tally(), need: Need{Threads: threads, bundleSizes: map[int]int64{}}, measuring: true}
	defer func() {
		p.Discard()
		need = p.need
		need.Need = p.grant.Tallied()
	}()
	return need, cmp.Or(p.build(ctx), context.Cause(ctx))
}

// Build builds an order from the grant of its Need. The caller closes the grant after the phase.
func (q *Query) Build(ctx context.Context, order *protocol.Order, need Need, grant *memory.Grant) (*Phase, error) {
	for _, s := range order.Phase.Stages { // an earlier run of the phase counts for nothing
		q.Release([]int{s.Output.Stage})
		s.Root.Walk(func(n *protocol.Node) { q.statsOf(n.ID).Rows.Store(0) })
	}
	p := &Phase{query: q, order: order, need: need, grant: grant}
	if err := p.build(ctx); err != nil {
		p.Discard()
		return nil, err
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.phase = p
	return p, nil
}

// AddStatus adds the phase's part to a status: its transfers' moves, its full queues, and what it has stored and written.
func (p *Phase) AddStatus(status *protocol.Status) {
	status.Moves += p.moves.Load()
	if copied := p.copied.Load(); copied != nil {
		status.Copied = copied
	}
	status.Idle = status.Idle && p.awaitedPrograms.Load() == 0
	for reader, in := range p.inbound {
		if in.Blocking() {
			status.Full = append(status.Full, reader)
		}
	}
	for lane, queue := range p.outbound {
		if queue.Blocking() {
			status.Full = append(status.Full, lane.reader)
		}
	}
	if last := p.query.findOutput(p.order.Phase.Last().Output.Stage); last != nil && last.isComplete() {
		status.Stored, status.Written = status.Stored.Plus(last.summary), status.Written.Plus(p.written.Written())
	}
}

// Close frees what the phase's threads shared, and whatever it left unfinished, once they have all been closed.
func (p *Phase) Close() {
	for _, closer := range p.closers {
		closer()
	}
	p.closers = nil
	p.query.drop(func(_ int, s *stored) bool { return s.passing || !s.isComplete() })
}

// Discard closes a phase that has not been run.
func (p *Phase) Discard() {
	for _, thread := range p.Threads {
		thread.Work.Close()
	}
	if p.Result != nil {
		p.Result.Close()
	}
	p.Close()
}

func (p *Phase) threadsOf(s *protocol.Stage) int {
	if s.Serial {
		return 1
	}
	return p.need.Threads
}

func (p *Phase) build(ctx context.Context) (err error) {
	p.inbound, p.outbound, p.targets = map[int]*inbound{}, map[lane]*exchange.Queue{}, map[int][]*exchange.Queue{}
	for _, edge := range p.order.Phase.Edges {
		p.connect(edge)
	}
	for _, s := range p.order.Phase.Stages {
		if slices.Contains(p.order.Placement.Producers(s.Output), p.query.slot) {
			if err := p.buildStage(ctx, s); err != nil {
				return err
			}
		}
	}
	if result := p.inbound[0]; result != nil {
		p.Result, err = p.withBundle(0, frame.RowsFor(result.from.Types), func(b *frame.Bundle) (driver.Stream, error) {
			return result.frames(driver.Env{Bundle: b, Grant: p.grant, Stats: &driver.Stats{}}), nil
		})
	}
	return err
}

func (p *Phase) buildStage(ctx context.Context, s *protocol.Stage) error {
	b, err := newStageBuilder(p, s)
	if err != nil {
		return err
	}
	var unwanted []<-chan struct{}
	for _, queue := range p.targets[s.Output.Stage] {
		unwanted = append(unwanted, queue.Abandoned())
	}
	for thread := range b.threads {
		before := p.grant.Tallied()
		stream, err := p.withBundle(s.Output.Stage, b.frameRows(), func(bundle *frame.Bundle) (driver.Stream, error) {
			return b.thread(thread, bundle)
		})
		if err != nil {
			return err
		}
		p.Threads = append(p.Threads, Thread{Work: stream, Unwanted: unwanted})
		if p.measuring {
			p.grant.Repeat(before, b.threads-1) // the threads are alike, and a large expression is slow to compile
			break
		}
		if err := context.Cause(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withBundle builds a stream on a processing bundle of its own, which is returned when the stream is closed.
func (p *Phase) withBundle(stage, rows int, build func(*frame.Bundle) (driver.Stream, error)) (driver.Stream, error) {
	if p.measuring {
		bundle := frame.MeasuringBundle(rows)
		stream, err := build(bundle)
		p.need.bundleSizes[stage] = bundle.Size()
		p.grant.Reserve(memory.Spec{Budget: memory.Bundles, Minimum: bundle.Size()})
		return stream, err
	}
	reservation := p.grant.Reserve(memory.Spec{Name: "processing bundle", Budget: memory.Bundles, Minimum: p.need.bundleSizes[stage]})
	bundle, ctx := frame.NewBundle(reservation, rows), context.Background()
	bundle.Interrupted = func() error { return context.Cause(ctx) }
	stream, err := build(bundle)
	if err != nil {
		return nil, err
	}
	if err := bundle.Err(); err != nil {
		stream.Close()
		return nil, err
	}
	next := func(turn *work.Turn) (driver.Step, error) {
		ctx = turn.Context()
		return stream.Next(turn)
	}
	return work.Func[*frame.Frame]{OnNext: next, OnClose: func() {
		stream.Close()
		reservation.Close()
	}}, nil
}
