package sorter

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/driver"
)

const (
	// A reader codes codedRows rows at a time, and the tree gives out at most mergedRows at a time.
	codedRows  = 256
	mergedRows = 64
	// readerHeap covers a reader and its part of the tree.
	readerHeap = 8 << 10
)

// A pass merges some runs. It holds a buffer for each from the start, so it is never refused halfway.
type pass struct {
	merge   *Merge
	memory  *memory.Reservation
	readers []*runReader
	merged  work.Processor[[]row.Ref]
	// left is how many more rows are wanted; drained says that there are no more.
	left    int64
	drained bool
	// rows is the batch being gathered, and nulls covers every block read so far.
	rows           []row.Ref
	nulls          row.NullMask
	toCode, output []row.Ref
}

func newPass(env driver.Env, m *Merge) *pass {
	b := env.Bundle
	return &pass{
		merge: m, memory: env.Reserve(memory.Spec{Name: "sort merge", Budget: memory.Sort, Minimum: minimumBytes}),
		rows: frame.Scratch[row.Ref](b, b.Rows())[:0:b.Rows()], toCode: frame.Scratch[row.Ref](b, codedRows),
		output: frame.Scratch[row.Ref](b, min(mergedRows, b.Rows())),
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
	p.readers = append(p.readers, &runReader{pass: p, part: r.part, buffer: buffer})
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
	sources := make([]work.Processor[[]work.Coded[row.Ref]], len(p.readers))
	for i, r := range p.readers {
		sources[i], r.coded = r, make([]work.Coded[row.Ref], codedRows)
	}
	p.merged = work.MergeSorted(sources, p.merge.order.compare, p.output)
	p.left, p.drained, p.nulls = p.merge.top, false, 0
}

// next returns up to a frame of rows, which lie in the readers' buffers until it is called again.
func (p *pass) next(turn *work.Turn) (work.Step[[]row.Ref], error) {
	p.rows = p.rows[:0]
	for !p.drained && len(p.rows)+len(p.output) <= cap(p.rows) {
		step, err := p.merged.Next(turn)
		if err != nil || step.Outcome != work.Result && len(p.rows) == 0 {
			return step, err
		}
		taken := min(int64(len(step.Value)), p.left)
		p.rows, p.left = append(p.rows, step.Value[:taken]...), p.left-taken
		if p.drained = p.left == 0 || step.Outcome == work.Finished; step.Outcome != work.Result {
			break
		}
	}
	if len(p.rows) == 0 {
		return work.Done[[]row.Ref](), nil
	}
	return work.Emit(p.rows), nil
}

func (p *pass) stop() {
	if p.merged != nil {
		p.merged.Close()
		p.merged = nil
	}
	p.keep(0)
}

// A runReader gives a run's rows with their codes.
type runReader struct {
	pass   *pass
	part   int
	buffer []byte
	cursor row.Cursor
	coded  []work.Coded[row.Ref]
}

func (r *runReader) Next(*work.Turn) (work.Step[[]work.Coded[row.Ref]], error) {
	p, m := r.pass, r.pass.merge
	if r.cursor.Left() == 0 {
		if len(p.rows) > 0 {
			return work.Pause[[]work.Coded[row.Ref]](), nil // some of them lie in the buffer
		}
		block, err := m.runs.PopInto(r.part, r.buffer)
		if block == nil {
			return work.Done[[]work.Coded[row.Ref]](), err
		}
		r.cursor, p.nulls = block.Cursor(), p.nulls|block.Nulls()
	}
	refs := r.cursor.Next(m.runs.Layout, p.toCode)
	coded := r.coded[:len(refs)]
	coded[0].Item = refs[0]
	for i := 1; i < len(refs); i++ {
		_, code := m.order.compare(refs[i-1], refs[i])
		coded[i] = work.Coded[row.Ref]{Code: code, Item: refs[i]}
	}
	return work.Emit(coded), nil
}

// Close drops what a top-N or a cancel has left of the run.
func (r *runReader) Close() { r.pass.merge.runs.Drop(r.part) }
