package operators

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// filterShare is the most of the lendable memory that a stage's run-time filters take together.
const filterShare = 4

// A filterBuilder is one thread's means to make a stage's run-time filters from stored build sides.
// They are made when the stage starts, so between phases there is nothing of them to revoke.
type filterBuilder struct {
	block   *memory.Reservation
	readers map[int]*exchange.Reader
	scratch []uint64
}

func (b *stageBuilder) newFilterBuilder(env driver.Env) *filterBuilder {
	if len(b.stage.Filters) == 0 {
		return nil
	}
	env.Stats = &driver.Stats{}
	f := &filterBuilder{
		block: blockBuffer(env), readers: map[int]*exchange.Reader{}, scratch: frame.Scratch[uint64](env.Bundle, env.Bundle.Rows()),
	}
	for _, source := range b.stage.Filters {
		layout := b.filterInput(source).Layout
		f.readers[source.ID] = exchange.NewReader(env.Bundle, f.block, layout, source.From.Keys[source.Key:source.Key+1])
	}
	return f
}

// filterInput returns a whole build side. If a later stage of the phase joins with it, that stage
// will be consuming it at the same time, so this one gets a copy.
func (b *stageBuilder) filterInput(source protocol.FilterSource) *stored {
	whole, reader := protocol.Read{From: source.From, Share: protocol.All}, 0
	for _, s := range b.order.Phase.Stages {
		s.Reads(func(node int, read protocol.Read) {
			if s != b.stage && node != 0 && read.From.Stage == whole.From.Stage && read.Share == whole.Share {
				reader = b.stage.Output.Stage
			}
		})
	}
	return b.input(whole, reader)
}

func (b *stageBuilder) filterRound() driver.Round[*filterBuilder] {
	var makers []func(maxBytes int64) driver.Task[*filterBuilder]
	for _, source := range b.stage.Filters {
		from := b.filterInput(source)
		b.awaited = append(b.awaited, from)
		r := b.grant.Reserve(memory.Spec{Name: "run-time filter", Budget: memory.Sort, Meter: &b.query.statsOf(source.From.Owner).Memory})
		makers = append(makers, func(maxBytes int64) driver.Task[*filterBuilder] {
			return func(f *filterBuilder) (driver.Stream, error) { return b.fillFilter(f, source, from, r, maxBytes), nil }
		})
	}
	return func() (tasks []driver.Task[*filterBuilder], err error) {
		for _, maker := range makers {
			tasks = append(tasks, maker(b.query.resources.Space.Pool.Lendable()/filterShare/int64(len(makers))))
		}
		return tasks, nil
	}
}

func (b *stageBuilder) fillFilter(f *filterBuilder, source protocol.FilterSource, from *stored, r *memory.Reservation, maxBytes int64) driver.Stream {
	set, keyType := b.filters[source.ID], source.From.Types[source.From.Keys[source.Key]]
	var blocks []exchange.Blocks
	if set.Prepare(keyType, from.Total().Rows, from.summary.Keys[source.Key], r, maxBytes) {
		for part := range from.Partitions() {
			blocks = append(blocks, from.Replay(part, 0, from.Size(part).Blocks, f.block))
		}
	}
	return driver.Consume(f.readers[source.ID].Frames(work.Concat(blocks...)), func(keys *frame.Frame) error {
		err := keys.Load()
		if err == nil {
			set.Add(keys.Columns[0], f.scratch)
		}
		return err
	})
}
