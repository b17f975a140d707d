package operators

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// stored is a slot's part of a stored exchange: what it wrote, or what it has fetched to read.
type stored struct {
	*exchange.Store
	// complete is closed once the last writer has finished; summary does not change after that.
	complete chan struct{}
	closed   atomic.Bool
	// passing says that it ends with the phase that made it.
	passing bool

	mu      sync.Mutex
	writers int
	summary protocol.Summary
}

// An inputKey names a fetched part of an exchange. reader is 0 unless one stage needs a copy of its own.
type inputKey struct {
	stage  int
	share  protocol.Share
	reader int
}

func (q *Query) newStored(x protocol.Exchange) *stored {
	layout, partitions := row.NewLayout(x.Types, x.ForJoin), partitioningOf(x).Count()
	if x.Kind == protocol.Runs {
		layout, partitions = sorter.Layout(x.Sort, x.Types), 0
	}
	return &stored{
		Store:    q.resources.Space.NewStore(layout, partitions, q.statsOf(x.Owner).Account(x.Kind.String()+" exchange")),
		complete: make(chan struct{}),
		summary:  protocol.Summary{Keys: slices.Repeat([]keyset.Range{keyset.NoRange}, len(x.Keys))},
	}
}

func partitioningOf(x protocol.Exchange) row.Partitioning { return row.Partitioning{Bits: x.Bits} }

// output returns what the slot stores of an exchange, which is empty until its stage has run.
func (q *Query) output(x protocol.Exchange) *stored {
	if s := q.findOutput(x.Stage); s != nil {
		return s
	}
	s := q.newStored(x)
	q.mu.Lock()
	defer q.mu.Unlock()
	q.outputs[x.Stage] = s
	return s
}

func (q *Query) findOutput(stage int) *stored {
	q.mu.Lock()
	defer q.mu.Unlock()
	return cmp.Or(q.lent[stage], q.outputs[stage])
}

// note adds what one writer knows of its rows.
func (s *stored) note(part protocol.Summary) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.summary = s.summary.Plus(part)
}

func (s *stored) writerDone() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writers--; s.writers == 0 {
		total := s.Total()
		s.summary.Rows, s.summary.Bytes = total.Rows, total.Filled
		close(s.complete)
	}
	return nil
}

func (s *stored) isComplete() bool {
	select {
	case <-s.complete:
		return true
	default:
		return false
	}
}

// await is a stream without frames that ends when the store is complete.
func (s *stored) await() driver.Stream {
	return work.Func[*frame.Frame]{OnNext: func(*work.Turn) (driver.Step, error) {
		if s.isComplete() {
			return work.Done[*frame.Frame](), nil
		}
		return work.Await[*frame.Frame](s.complete), nil
	}}
}

func (s *stored) close() {
	s.closed.Store(true)
	s.Close()
}

// input returns the store from which a stage reads an exchange. Unless that is the slot's own output,
// it is filled by a transfer when the phase starts.
func (p *Phase) input(read protocol.Read, reader int) *stored {
	q, x, placement := p.query, read.From, p.order.Placement
	alone := len(placement.Working) == 1 && slices.Equal(placement.Producers(x), []int{q.slot})
	if alone || read.Share == protocol.Own && (!p.order.Retain || x.Kind != protocol.Runs) {
		return q.output(x)
	}
	key := inputKey{stage: x.Stage, share: read.Share, reader: reader}
	if s := q.inputs[key]; s != nil {
		return s
	}
	s := q.newStored(x)
	s.writers, s.passing = 1, reader != 0 || p.order.Retain
	q.mu.Lock()
	q.inputs[key] = s
	q.mu.Unlock()
	buffer := p.inFlight()
	p.Transfers = append(p.Transfers, func(ctx context.Context) error {
		defer buffer.Close()
		return p.fetch(ctx, read, s, buffer)
	})
	return s
}

func (p *Phase) fetch(ctx context.Context, read protocol.Read, into *stored, buffer *memory.Reservation) error {
	q, x, placement := p.query, read.From, p.order.Placement
	pull, producers := protocol.Pull{Stage: x.Stage, Whole: true}, placement.Producers(x)
	switch read.Share {
	case protocol.Own:
		producers = []int{q.slot}
	case protocol.Assigned:
		pull.Whole, pull.Consume = false, !p.order.Retain && !x.Filtered
		for part := range partitioningOf(x).Count() {
			if placement.Owner(x, part) == placement.Position(q.slot) {
				pull.Parts = append(pull.Parts, part)
			}
		}
		if pull.Parts == nil {
			producers = nil
		}
	}
	take := func(parcel remote.Parcel) error {
		for into.Partitions() <= parcel.Part {
			into.AddPartition()
		}
		p.moves.Add(1)
		return into.Coalesce(parcel.Part, parcel.Block, buffer)
	}
	for i := range producers {
		// Each slot starts at another producer, so that they do not all ask the same one at once.
		var summary protocol.Summary
		var err error
		if pull.Slot = producers[(q.slot+i)%len(producers)]; pull.Slot == q.slot {
			summary, err = q.giveStored(ctx, pull, buffer, take)
		} else {
			summary, err = p.pull(ctx, pull, into.Layout, buffer, take)
		}
		if err != nil {
			return err
		}
		into.note(protocol.Summary{Keys: summary.Keys})
	}
	return into.writerDone()
}
