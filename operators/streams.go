package operators

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// A lane names the part of an edge that goes to one slot.
type lane struct{ reader, slot int }

// An inbound is the queue from which a slot reads an edge. Its first lanes are the slot's own
// producing threads, if it has any; each of the others is filled from another slot.
type inbound struct {
	*exchange.Queue
	from    protocol.Exchange
	readers atomic.Int32
}

// connect makes the slot's queues for an edge: the inbound one, and an outbound one for each other slot that it feeds.
func (p *Phase) connect(edge protocol.Edge) {
	slot, placement, from := p.query.slot, p.order.Placement, p.order.Phase.Stage(edge.From)
	x, consumers := from.Output, []int{protocol.HomeSlot}
	producers, threads := placement.Producers(x), 0
	if edge.To != 0 {
		consumers = placement.Producers(p.order.Phase.Stage(edge.To).Output)
	}
	if slices.Contains(producers, slot) {
		threads = p.threadsOf(from)
	}
	if x.Kind == protocol.Keep { // a shared input goes to the readers on its own slot
		if producers, consumers = []int{slot}, []int{slot}; threads == 0 {
			return
		}
	}
	others := slices.DeleteFunc(slices.Clone(producers), func(s int) bool { return s == slot })
	for _, consumer := range consumers {
		var queue *exchange.Queue
		if consumer == slot {
			queue = p.newQueue(edge, threads+len(others), edge.Spills)
			p.inbound[edge.Reader] = &inbound{Queue: queue, from: x}
			for i, producer := range others {
				p.receive(protocol.Pull{Stage: x.Stage, Slot: producer, Order: p.order.Number, Reader: edge.Reader, To: slot}, queue, threads+i)
			}
		} else if threads > 0 {
			queue = p.newQueue(edge, threads, false)
			p.outbound[lane{reader: edge.Reader, slot: consumer}] = queue
			p.Transfers = append(p.Transfers, func(ctx context.Context) error { return wait(ctx, queue.Abandoned()) })
		}
		if threads > 0 {
			p.targets[x.Stage] = append(p.targets[x.Stage], queue)
		}
	}
}

func (p *Phase) newQueue(edge protocol.Edge, lanes int, spills bool) *exchange.Queue {
	q, x := p.query, p.order.Phase.Stage(edge.From).Output
	account := exchange.Account{Name: x.Kind.String() + " queue", Spilled: &q.statsOf(x.Owner).Spilled, OnSpill: func() {
		q.resources.Log.Info("a queue has begun to spill", "from_stage", edge.From, "to_stage", edge.To, "deadlock_risk", spills)
	}}
	queue := q.resources.Space.NewQueue(p.grant, exchange.QueueSpec{
		Layout: row.NewLayout(x.Types, false), Account: account, Lanes: lanes, Depth: p.order.Phase.Depth, Spills: spills,
	})
	p.closers = append(p.closers, queue.Close)
	return queue
}

// receive adds the transfer that fills one lane of a queue from another slot.
func (p *Phase) receive(pull protocol.Pull, queue *exchange.Queue, lane int) {
	buffer := p.inFlight()
	p.Transfers = append(p.Transfers, func(ctx context.Context) error {
		defer buffer.Close()
		wanted, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			_ = wait(wanted, queue.Abandoned()) // either way the pull is over
			stop()
		}()
		_, err := p.pull(wanted, pull, queue.Layout(), buffer, func(parcel remote.Parcel) error {
			p.moves.Add(1)
			if queue.Advance(lane, parcel.Morsel); parcel.Block.Rows() == 0 {
				buffer.Free(parcel.Block)
				return nil
			}
			err := queue.Add(lane, parcel.Block, buffer)
			for err == nil {
				room := queue.Full(lane)
				if room == nil {
					break
				}
				err = wait(wanted, room)
			}
			return err
		})
		if err == nil {
			queue.Finish(lane)
		} else if wanted.Err() != nil && ctx.Err() == nil {
			// The pull may have been cut off before the producer heard of it.
			pull.Decline = true
			_, err = p.pull(ctx, pull, queue.Layout(), buffer, func(remote.Parcel) error { return nil })
		}
		return err
	})
}

// frames is one thread's end of the queue. Once every thread has closed its end, the producers stop.
func (in *inbound) frames(env driver.Env) driver.Stream {
	in.readers.Add(1)
	var frames driver.Stream
	if in.from.Kind == protocol.Merge {
		frames = sorter.MergeStreams(env, in.from.Sort, in.Layout(), func(owner *memory.Reservation) (lanes []exchange.Blocks) {
			for lane := range in.Lanes() {
				lanes = append(lanes, in.Blocks(lane, owner))
			}
			return lanes
		}, in.Lanes())
	} else {
		r := blockBuffer(env)
		frames = exchange.NewReader(env.Bundle, r, in.Layout(), nil).Frames(in.Blocks(exchange.AnyLane, r))
	}
	return work.Func[*frame.Frame]{OnNext: frames.Next, OnClose: func() {
		if frames.Close(); in.readers.Add(-1) == 0 {
			in.Abandon()
		}
	}}
}

// blockBuffer reserves the block that a reader or a writer of one partition holds.
func blockBuffer(env driver.Env) *memory.Reservation { return pages(env, 1) }

func pages(env driver.Env, n int) *memory.Reservation {
	return env.Reserve(memory.Spec{Name: "exchange buffer", Budget: memory.Bundles, Minimum: int64(n) * memory.PageSize})
}
