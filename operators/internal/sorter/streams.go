package sorter

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// MergeStreams merges count streams of sorted blocks on one thread, and gives at most op.Top rows.
//
// sources is called at the first step, so not at all if the merge is closed before. Its streams allocate their
// blocks for owner, which is guaranteed a page for each. A stream's block is freed before it is asked for the next.
func MergeStreams(env driver.Env, op *protocol.Sort, layout *row.Layout, sources func(owner *memory.Reservation) []exchange.Blocks, count int) driver.Stream {
	return &streamMerge{
		open:    sources,
		merger:  newBlockMerger(env.Bundle, layout, newOrder(op.Keys, layout), wantedRows(op)),
		decoder: row.NewDecoder(env.Bundle, layout, nil),
		memory:  env.Reserve(memory.Spec{Name: "ordered merge", Budget: memory.Bundles, Minimum: int64(count) * (memory.PageSize + readerHeap)}),
	}
}

type streamMerge struct {
	// open is nil once it has been called.
	open    func(*memory.Reservation) []exchange.Blocks
	merger  *blockMerger
	decoder *row.Decoder
	memory  *memory.Reservation
}

func (s *streamMerge) Next(turn *work.Turn) (driver.Step, error) {
	if s.open != nil {
		if err := s.start(); err != nil {
			return driver.Step{}, err
		}
	}
	step, err := s.merger.next(turn)
	if err != nil || step.Outcome != work.Result {
		return work.Forward[*frame.Frame](step), err
	}
	return work.Emit(s.decoder.Frame(step.Value, s.merger.nulls)), nil
}

func (s *streamMerge) start() error {
	var sources []exchange.Blocks
	for _, source := range s.open(s.memory) {
		sources = append(sources, freeing(source, s.memory))
	}
	s.open = nil
	s.merger.start(sources)
	return s.memory.Grow(int64(len(sources)) * readerHeap)
}

func (s *streamMerge) Close() {
	s.merger.stop()
	s.memory.Close()
}

// freeing frees each block of source at the step after it.
func freeing(source exchange.Blocks, owner *memory.Reservation) exchange.Blocks {
	var held row.Block
	return work.Func[row.Block]{
		OnNext: func(turn *work.Turn) (work.Step[row.Block], error) {
			owner.Free(held)
			step, err := source.Next(turn)
			held = step.Value
			return step, err
		},
		OnClose: source.Close,
	}
}
