package dedupjoin

import (
	"context"
	"math"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A capture is what one thread has found. It is that thread's alone until it is sent, and the merger's after.
// The zero value is that of a thread that has found nothing.
type capture struct {
	// matched has a bit for each bucket, on a page of memory.
	matched frame.Bitmap
	memory  *memory.Reservation
	// captured holds the stored rows that matched, each with its bucket. It can spill.
	captured *exchange.Store
	// contested says that some bucket matched more than one stored row.
	contested bool
}

func (c *capture) freeBitmap() {
	if c.matched != nil {
		c.memory.Free(kernel.Bytes(c.matched))
		c.matched = nil
	}
}

// A merger folds the captures of a number of senders. Any goroutine may send; one at a time does the rest.
type merger struct {
	// messages has room for one from each sender, so no send waits.
	messages chan capture
	awaited  int
	stores   *driver.Overflow
	closing  sync.Once

	// all has the union of the bitmaps, and says whether any bucket is contested.
	all      capture
	captured []*exchange.Store
}

func newMerger(senders int, stores *driver.Overflow) *merger {
	return &merger{messages: make(chan capture, senders), awaited: senders, stores: stores}
}

// send gives up a capture. Each sender calls it once.
func (m *merger) send(c *capture) {
	m.messages <- *c
	*c = capture{}
}

// receive folds messages until it has one from each sender. After an error there is no result.
func (m *merger) receive(ctx context.Context) error {
	for ; m.awaited > 0; m.awaited-- {
		select {
		case c, open := <-m.messages:
			if !open {
				return sqlerr.New(sqlerr.Internal, "a dedup join lacks what %d of its threads captured", m.awaited)
			}
			m.fold(c)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

func (m *merger) fold(c capture) {
	if c.captured != nil {
		m.captured = append(m.captured, c.captured)
	}
	contested := m.all.contested || c.contested
	if m.all.matched == nil {
		m.all = capture{matched: c.matched, memory: c.memory}
	} else {
		for i, word := range c.matched {
			contested = contested || m.all.matched[i]&word != 0
			m.all.matched[i] |= word
		}
		c.freeBitmap()
	}
	m.all.contested = contested
}

func (m *merger) isMatched(bit int) bool { return m.all.matched != nil && m.all.matched.Has(bit) }

// close frees all that was sent, folded or not. Nobody may send after it. It may be called again.
func (m *merger) close() {
	m.closing.Do(func() {
		close(m.messages)
		for c := range m.messages {
			m.fold(c)
		}
		m.all.freeBitmap()
		for _, store := range m.captured {
			m.stores.Release(store, 0)
		}
	})
}

// merge folds the captures, all of which have been sent, and picks the first stored row of each bucket.
func (th *thread) merge(m *merger, x *index) driver.Stream {
	receive := work.Func[*frame.Frame]{OnNext: func(turn *work.Turn) (driver.Step, error) {
		return work.Done[*frame.Frame](), m.receive(turn.Context())
	}}
	return work.Concat(receive, driver.Later(func() driver.Stream {
		if !m.all.contested || th.join.op.Gives != protocol.Pairs || x == th.join.index && th.join.evicting {
			return work.Concat[*frame.Frame]()
		}
		return th.findLowest(m, x)
	}))
}

func (th *thread) findLowest(m *merger, x *index) driver.Stream {
	for _, t := range x.tables {
		kernel.Fill(t.slots[:len(t.rows)], math.MaxUint64)
	}
	var blocks []exchange.Blocks
	for _, store := range m.captured {
		blocks = append(blocks, store.Replay(0, 0, store.Size(0).Blocks, th.buffers))
	}
	return driver.Consume(th.reader.Frames(work.Concat(blocks...)), func(f *frame.Frame) error {
		buckets, err := loaded[bucket](f.Columns[len(f.Columns)-1])
		if err != nil {
			return err
		}
		positions, err := loaded[uint64](f.Columns[th.join.op.Position])
		for i, position := range positions {
			lowest := x.lowest(buckets[i])
			*lowest = min(*lowest, position)
		}
		return err
	})
}

func loaded[T any](v *frame.Vector) ([]T, error) {
	if err := v.Load(); err != nil {
		return nil, err
	}
	return frame.Values[T](v), nil
}
