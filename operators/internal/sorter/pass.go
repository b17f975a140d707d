package sorter

import (
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A pass merges some runs. It holds a buffer for each from the start, so it is never refused halfway.
type pass struct {
	*blockMerger
	runs    *exchange.Store
	memory  *memory.Reservation
	readers []*runReader
}

func newPass(env driver.Env, m *Merge) *pass {
	return &pass{
		blockMerger: newBlockMerger(env.Bundle, m.runs.Layout, m.order, m.top), runs: m.runs,
		memory: env.Reserve(memory.Spec{Name: "sort merge", Budget: memory.Sort, Minimum: minimumBytes}),
	}
}

// reserve opens readers for as many of the first runs as budget and the pool allow. It goes past
// the budget for the first needed of them, and fails only if the pool refuses those.
func (p *pass) reserve(runs []run, budget int64, needed int) error {
	for i, r := range runs {
		if budget -= memory.RoundUp(int64(r.largestBlock)) + readerHeap; budget < 0 && i >= needed {
			break
		}
		if err := p.addReader(r); err != nil {
			if i < needed {
				return err
			}
			break
		}
	}
	return nil
}

func (p *pass) addReader(r run) error {
	if err := p.memory.Grow(readerHeap); err != nil {
		return err
	}
	buffer, err := p.memory.Alloc(r.largestBlock)
	if err != nil {
		p.memory.Shrink(readerHeap)
		return err
	}
	p.readers = append(p.readers, &runReader{runs: p.runs, part: r.part, buffer: buffer})
	return nil
}

// keep frees all readers but the first n.
func (p *pass) keep(n int) {
	for _, r := range p.readers[n:] {
		p.memory.Free(r.buffer)
		p.memory.Shrink(readerHeap)
	}
	clear(p.readers[n:])
	p.readers = p.readers[:n]
}

func (p *pass) start() {
	sources := make([]exchange.Blocks, len(p.readers))
	for i, r := range p.readers {
		sources[i] = r
	}
	p.blockMerger.start(sources)
}

func (p *pass) stop() {
	p.blockMerger.stop()
	p.keep(0)
}

// A runReader gives a run's blocks, each in the same buffer.
type runReader struct {
	runs   *exchange.Store
	part   int
	buffer []byte
}

func (r *runReader) Next(*work.Turn) (work.Step[row.Block], error) {
	block, err := r.runs.PopInto(r.part, r.buffer)
	if block == nil {
		return work.Done[row.Block](), err
	}
	return work.Emit(block), nil
}

// Close drops what a top-N or a cancel has left of the run.
func (r *runReader) Close() { r.runs.Drop(r.part) }
