package operators

import (
	"context"
	"errors"
	"time"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// memoryPatience is how long a transfer waits for others to give memory back before it fails.
const memoryPatience = 30 * time.Second

// maxParts is more partitions, or sorted runs, than one store has.
const maxParts = 1 << 20

// UnreachableError is the loss of a peer in the middle of a transfer.
type UnreachableError struct {
	Address string
	Err     error
}

func (e *UnreachableError) Error() string { return e.Address + ": " + e.Err.Error() }
func (e *UnreachableError) Unwrap() error { return e.Err }

// inFlight reserves one transfer's block, and the bytes that may be on their way to it on the Go heap.
func (p *Phase) inFlight() *memory.Reservation {
	return p.grant.Reserve(memory.Spec{Name: "bytes in flight", Budget: memory.Bundles, Minimum: int64(memory.PageSize + p.order.Phase.Window)})
}

// pull gives take the blocks of another slot, once they have proved to be rows of the layout.
func (p *Phase) pull(ctx context.Context, pull protocol.Pull, layout *row.Layout, buffer *memory.Reservation, take func(remote.Parcel) error) (protocol.Summary, error) {
	resources, address := p.query.resources, p.order.Placement.Addresses[pull.Slot]
	pull.Attempt, pull.Window = p.query.attempt, p.order.Phase.Window
	if err := buffer.Grow(int64(pull.Window)); err != nil {
		return protocol.Summary{}, err
	}
	defer buffer.Shrink(int64(pull.Window))
	summary, err := resources.Network.Pull(ctx, address, pull, buffer, func(parcel remote.Parcel) error {
		resources.Space.Traffic.Received.Add(int64(len(parcel.Block)))
		if parcel.Part < 0 || parcel.Part >= maxParts || !layout.Holds(parcel.Block) {
			buffer.Free(parcel.Block)
			return sqlerr.New(sqlerr.Corrupt, "%s sent a block that is not rows of stage %d", address, pull.Stage)
		}
		return take(parcel)
	})
	if errors.Is(err, remote.ErrLost) {
		err = &UnreachableError{Address: address, Err: err}
	}
	return summary, err
}

// Serve answers another slot's pull, as remote.Host does.
//
// If the rows' producer has failed or been stopped, it waits for the caller to give up. The coordinator
// will see to that, and an error from here would reach it beside the true cause, or blame a healthy node.
func (q *Query) Serve(ctx context.Context, pull protocol.Pull, send func(remote.Parcel) error) (protocol.Summary, error) {
	space := q.resources.Space
	buffer := space.Pool.Reserve(memory.Spec{Name: "bytes in flight", Budget: memory.Bundles})
	defer buffer.Close()
	give := func(parcel remote.Parcel) error {
		defer buffer.Free(parcel.Block)
		space.Traffic.Sent.Add(int64(len(parcel.Block)))
		return send(parcel)
	}
	// Room for a block must be left over, or senders could fill the pool with their windows and all wait for one.
	if err := memory.Retry(ctx, memoryPatience, func() error { return buffer.Grow(int64(pull.Window) + memory.PageSize) }); err != nil {
		return protocol.Summary{}, err
	}
	buffer.Shrink(memory.PageSize)
	if pull.Order == 0 {
		return q.giveStored(ctx, pull, buffer, give)
	}
	return protocol.Summary{}, q.giveStream(ctx, pull, buffer, give)
}

// giveStored hands blocks to give, which then owns them.
func (q *Query) giveStored(ctx context.Context, pull protocol.Pull, buffer *memory.Reservation, give func(remote.Parcel) error) (protocol.Summary, error) {
	from := q.findOutput(pull.Stage)
	if from == nil {
		return protocol.Summary{}, wait(ctx, nil)
	}
	if err := wait(ctx, from.complete); err != nil {
		return protocol.Summary{}, err
	}
	for part := range from.Partitions() {
		if pull.Whole {
			pull.Parts = append(pull.Parts, part)
		}
	}
	for _, part := range pull.Parts {
		if err := givePartition(ctx, from.Store, part, pull.Consume, buffer, give); err != nil {
			return protocol.Summary{}, err
		}
	}
	if from.closed.Load() {
		return protocol.Summary{}, wait(ctx, nil)
	}
	return protocol.Summary{Keys: from.summary.Keys}, nil
}

func givePartition(ctx context.Context, from *exchange.Store, part int, consume bool, buffer *memory.Reservation, give func(remote.Parcel) error) error {
	for index := 0; part < from.Partitions(); index++ {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var block row.Block
		err := memory.Retry(ctx, memoryPatience, func() (err error) {
			if consume {
				block, err = from.Pop(part, buffer)
			} else {
				block, err = from.Copy(part, index, buffer)
			}
			return err
		})
		if block == nil {
			return err
		}
		if err := give(remote.Parcel{Part: part, Block: block}); err != nil {
			return err
		}
	}
	return nil
}

func (q *Query) giveStream(ctx context.Context, pull protocol.Pull, buffer *memory.Reservation, give func(remote.Parcel) error) error {
	q.mu.Lock()
	p := q.phase
	q.mu.Unlock()
	var queue *exchange.Queue
	if p != nil && p.order.Number == pull.Order {
		queue = p.outbound[lane{reader: pull.Reader, slot: pull.To}]
	}
	if pull.Decline && queue == nil {
		return nil
	} else if queue == nil {
		return wait(ctx, nil)
	}
	defer queue.Abandon()
	for reached := int64(0); !pull.Decline; {
		var step work.Step[exchange.Item]
		err := memory.Retry(ctx, memoryPatience, func() (err error) {
			if step, err = queue.Pop(exchange.AnyLane, buffer); err != nil || step.Outcome != work.Blocked || step.Value.Morsel <= reached {
				return err
			}
			// An empty block tells the consumer how far this slot has come, so that other slots' earlier rows may pass.
			page, err := buffer.Alloc(row.HeaderSize)
			if err == nil {
				step.Outcome, step.Value.Block = work.Result, row.NewBlock(page)
			}
			return err
		})
		switch {
		case err != nil || step.Outcome == work.Finished:
			return err
		case step.Outcome == work.Blocked:
			err = wait(ctx, step.Wait)
		default:
			p.moves.Add(1)
			reached = step.Value.Morsel
			err = give(remote.Parcel{Morsel: reached, Block: step.Value.Block})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func wait(ctx context.Context, signal <-chan struct{}) error {
	select {
	case <-signal:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
