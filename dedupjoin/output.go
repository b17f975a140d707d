package dedupjoin

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// bucketsPerTask is the share of unmatched rows that a thread takes at a time.
const bucketsPerTask = 1 << 16

// output is one thread's means to make frames of pairs.
type output struct {
	incoming *row.Decoder
	refs     []row.Ref
	// nulls stand for the stored row that an unmatched row lacks.
	nulls   []*frame.Vector
	surplus *frame.Vector
	frame   frame.Frame
}

func newOutput(b *frame.Bundle, j *Join) *output {
	if j.op.Gives != protocol.Pairs {
		return &output{}
	}
	return &output{
		incoming: row.NewDecoder(b, j.layout, nil), refs: frame.Scratch[row.Ref](b, b.Rows()),
		nulls: frame.New(b, j.probe.Types[:len(j.probe.Types)-1]).Columns, surplus: frame.NewVector(b, types.Bool),
	}
}

func (o *output) pairs(refs []row.Ref, nulls row.NullMask, stored []*frame.Vector) *frame.Frame {
	columns := append(o.frame.Columns[:0], o.incoming.Frame(refs, nulls).Columns...)
	o.frame = frame.Frame{Len: len(refs), Columns: append(append(columns, stored...), o.surplus)}
	return &o.frame
}

// outputTasks give the join's output for an index whose captures have been merged.
func outputTasks(m *merger, x *index) (tasks []driver.Task[*thread]) {
	for _, store := range m.captured {
		tasks = append(tasks, func(th *thread) (driver.Stream, error) { return th.matchedRows(m, x, store), nil })
	}
	for part, t := range x.tables {
		for start := 0; start < len(t.rows) && t.op.Gives == protocol.Pairs; start += bucketsPerTask {
			tasks = append(tasks, func(th *thread) (driver.Stream, error) {
				return th.output.unmatchedRows(m, x, part, start, min(len(t.rows), start+bucketsPerTask)), nil
			})
		}
	}
	return tasks
}

func (th *thread) matchedRows(m *merger, x *index, captured *exchange.Store) driver.Stream {
	op, o := th.join.op, th.output
	frames := th.reader.Frames(captured.Drain(0, th.buffers))
	return work.Func[*frame.Frame]{OnClose: frames.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
		step, err := frames.Next(turn)
		if err != nil || step.Outcome != work.Result {
			return step, err
		}
		f := step.Value
		stored := f.Columns[:len(f.Columns)-1]
		if op.Gives == protocol.Captures {
			o.frame = frame.Frame{Len: f.Len, Columns: stored}
			return work.Emit(&o.frame), nil
		}
		buckets, err := loaded[bucket](f.Columns[len(stored)])
		if err != nil {
			return step, err
		}
		for i, b := range buckets {
			o.refs[i] = x.row(b)
		}
		if o.surplus.SetConstant(types.BoolValue(false), f.Len); m.all.contested {
			err = o.markSurplus(x, buckets, stored[op.Position])
		}
		return work.Emit(o.pairs(o.refs[:f.Len], x.nulls, stored)), err
	}}
}

func (o *output) markSurplus(x *index, buckets []bucket, position *frame.Vector) error {
	positions, err := loaded[uint64](position)
	surplus := frame.Write[uint8](o.surplus, len(positions))
	for i, p := range positions {
		surplus[i] = uint8(kernel.Bit(p != *x.lowest(buckets[i])))
	}
	return err
}

func (o *output) unmatchedRows(m *merger, x *index, part, next, end int) driver.Stream {
	rows, firstBit := x.tables[part].rows, x.starts[part]
	return work.Func[*frame.Frame]{OnNext: func(*work.Turn) (driver.Step, error) {
		n := 0
		for ; next < end && n < len(o.refs); next++ {
			o.refs[n] = rows[next]
			n += kernel.Bit(!m.isMatched(firstBit + next))
		}
		if n == 0 {
			return work.Done[*frame.Frame](), nil
		}
		for _, v := range o.nulls {
			v.SetConstant(types.Null, n)
		}
		o.surplus.SetConstant(types.BoolValue(false), n)
		return work.Emit(o.pairs(o.refs[:n], x.nulls, o.nulls)), nil
	}}
}
