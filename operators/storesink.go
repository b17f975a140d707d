package operators

import (
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// store returns a stream without frames that puts one thread's rows into the stage's stored exchange.
func (b *stageBuilder) store(env driver.Env, rows driver.Stream) driver.Stream {
	x, to := b.stage.Output, b.query.output(b.stage.Output)
	to.writers++
	if b.order.Retain {
		blockBuffer(env) // retained output is read by copying, and this frame keeps room for the copy
	}
	if x.Kind == protocol.Runs {
		return work.Concat(sorter.Sink(env, x.Sort, x.Types, b.threads, rows, to.Store), driver.Do(to.writerDone))
	}
	s := &storeSink{to: to, router: newRouter(env.Bundle, x), writer: exchange.NewWriter(env.Bundle, pages(env, partitioningOf(x).Count()))}
	s.writer.Start(to.Layout, s.router.partitioning, to.Add)
	if x.ForJoin {
		s.ranges = slices.Repeat([]keyset.Range{keyset.NoRange}, len(x.Keys))
	}
	if x.Kind == protocol.Keep && x.Sort != nil {
		s.sampler = sorter.NewSampler(env, x.Sort, x.Types)
	}
	return work.Concat(driver.Consume(rows, s.take), driver.Do(s.finish))
}

// A storeSink partitions rows into a store, and notes what its readers want to know of their keys.
type storeSink struct {
	to      *stored
	router  *router
	writer  *exchange.Writer
	ranges  []keyset.Range
	sampler *sorter.Sampler
}

func (s *storeSink) take(f *frame.Frame) error {
	if err := f.Load(); err != nil {
		return err
	}
	for k := range s.ranges {
		if v := f.Columns[s.router.output.Keys[k]]; keyset.IsIntegral(v.Type) {
			values := keyset.Integers(v, kernel.As[int64](kernel.Bytes(s.router.words)))
			s.ranges[k] = s.ranges[k].Union(keyset.RangeOf(values, v.Valid))
		}
	}
	if s.sampler != nil {
		s.sampler.Add(f)
	}
	return s.writer.Append(f, s.router.route(f))
}

func (s *storeSink) finish() error {
	if err := s.writer.Flush(); err != nil {
		return err
	}
	summary := protocol.Summary{Keys: s.ranges}
	if s.sampler != nil {
		summary.Samples = []protocol.Sample{{Keys: s.sampler.Sample(), Rows: s.sampler.Rows()}}
	}
	s.to.note(summary)
	return s.to.writerDone()
}
