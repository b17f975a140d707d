package operators

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/driver"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// A sink puts one thread's rows into its stage's exchange.
type sink struct {
	consume     func(rows driver.Stream) driver.Stream
	startMorsel func(number int64)
}

func (b *stageBuilder) newSink(env driver.Env, thread int) sink {
	x, s := b.stage.Output, sink{startMorsel: func(int64) {}}
	switch x.Kind {
	case protocol.Gather:
		env.Stats = &driver.Stats{}
		g := &gatherSink{queue: b.gathers[x.Stage].Queue, thread: thread, ordered: x.Ordered, writer: exchange.NewWriter(env.Bundle, blockBuffer(env))}
		g.writer.Start(g.queue.Layout(), row.Partitioning{}, g.queue.Producer(thread))
		s.consume, s.startMorsel = g.consume, g.startMorsel
	case protocol.Runs:
		s.consume = func(rows driver.Stream) driver.Stream {
			return sorter.Sink(env, x.Sort, x.Types, b.stage.Threads, rows, b.query.open(x).Store)
		}
	default:
		s.consume = newStoreSink(env, x, b.query.open(x)).consume
	}
	return s
}

// A storeSink partitions rows into a store.
type storeSink struct {
	output protocol.Exchange
	to     *stored
	writer *exchange.Writer
	keys   []*frame.Vector
	ranges []keyset.Range
	hashes []uint64
}

func newStoreSink(env driver.Env, x protocol.Exchange, to *stored) *storeSink {
	partitioning := partitioningOf(x)
	pages := env.Reserve(memory.Spec{Name: "exchange buffer", Budget: memory.Bundles, Minimum: int64(partitioning.Count()) * memory.PageSize})
	s := &storeSink{
		output: x, to: to, writer: exchange.NewWriter(env.Bundle, pages),
		keys: make([]*frame.Vector, len(x.Keys)), hashes: frame.Scratch[uint64](env.Bundle, env.Bundle.Rows()),
	}
	for range x.Keys {
		s.ranges = append(s.ranges, keyset.NoRange)
	}
	s.writer.Start(to.Layout, partitioning, to.Add)
	return s
}

func (s *storeSink) consume(rows driver.Stream) driver.Stream {
	return work.Concat(driver.Consume(rows, s.take), driver.Do(s.finish))
}

func (s *storeSink) take(f *frame.Frame) error {
	if err := f.Load(); err != nil {
		return err
	}
	for k, key := range s.output.Keys {
		v := f.Columns[key]
		if s.keys[k] = v; s.output.ForJoin && keyset.IsIntegral(v.Type) {
			values := keyset.Integers(v, kernel.As[int64](kernel.Bytes(s.hashes)))
			s.ranges[k] = s.ranges[k].Union(keyset.RangeOf(values, v.Valid))
		}
	}
	if s.output.Bits > 0 {
		row.Hash(s.keys, s.hashes[:f.Len])
	}
	return s.writer.Append(f, s.hashes)
}

func (s *storeSink) finish() error {
	s.to.mu.Lock()
	for k, r := range s.ranges {
		s.to.keys[k] = s.to.keys[k].Union(r)
	}
	s.to.mu.Unlock()
	return s.writer.Flush()
}

// A gatherSink streams rows into a queue. It hands over a part-filled block at the end of a morsel,
// and whenever it gives up its thread while the consumer has nothing, so that rare rows arrive soon.
type gatherSink struct {
	queue   *exchange.Queue
	thread  int
	ordered bool
	writer  *exchange.Writer
	// err is a failure in startMorsel, which cannot report it.
	err error
}

func (g *gatherSink) startMorsel(number int64) {
	if g.err == nil && (g.ordered || g.queue.Starved(g.thread)) {
		g.err = g.writer.Flush()
	}
	if g.ordered && g.err == nil {
		g.queue.Advance(g.thread, number)
	}
}

func (g *gatherSink) consume(rows driver.Stream) driver.Stream {
	return work.Func[*frame.Frame]{OnClose: rows.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
		step, err := g.pump(turn, rows)
		if err == nil && (step.Outcome == work.Finished || g.queue.Starved(g.thread)) {
			err = g.writer.Flush()
		}
		if err == nil && step.Outcome == work.Finished {
			g.queue.Finish(g.thread)
		}
		return step, err
	}}
}

func (g *gatherSink) pump(turn *work.Turn, rows driver.Stream) (driver.Step, error) {
	for {
		if wait := g.queue.Full(g.thread); wait != nil {
			return work.Await[*frame.Frame](wait), nil
		}
		step, err := rows.Next(turn)
		if g.err != nil {
			return step, g.err
		}
		if err != nil || step.Outcome != work.Result {
			return step, err
		}
		if err := g.writer.Append(step.Value, nil); err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
}
