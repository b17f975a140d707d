package program

import (
	"fmt"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// An invoker holds a batch's answers back until it is acknowledged: only their number shows that they belong to their rows.
// Answers too long to hold go on early, and a wrong number still fails the statement.
type invoker struct {
	*conversation
	op                 *protocol.Invoke
	args               []*frame.Vector
	sendable, finished *frame.Selector
	heap               *frame.Heap
	result             *frame.Vector

	// columns are those of the current piece, and then result. The rows before given have gone on.
	columns     []*frame.Vector
	rows, given int
	// sent has the rows in the batch, of which answered have their result.
	sent     []int32
	answered int
	inPiece  bool
}

// Invoke adds the program's answers to one thread's input. columns are the output's.
func (c *Children) Invoke(env driver.Env, op *protocol.Invoke, columns []types.Type, input driver.Stream) (driver.Stream, error) {
	b, width := env.Bundle, len(columns)-1
	talk, err := c.converse(env, columns[:width])
	if err != nil {
		return nil, err
	}
	argTypes := make([]types.Type, len(op.Args))
	for i, arg := range op.Args {
		argTypes[i] = columns[arg]
	}
	return work.Transform(input, &invoker{
		conversation: talk, op: op, args: make([]*frame.Vector, len(op.Args)), sent: frame.Scratch[int32](b, b.Rows()),
		sendable: frame.NewSelector(b, argTypes), finished: frame.NewSelector(b, columns),
		heap: frame.NewHeap(b), result: frame.NewVector(b, columns[width]),
	}), nil
}

func (v *invoker) Pull(turn *work.Turn, ended bool) (step driver.Step, err error) {
	for {
		if !v.inPiece {
			if step, v.inPiece, err = v.advance(turn, ended, func(f *frame.Frame) error { return v.begin(turn, f) }); !v.inPiece {
				return step, err
			}
		}
		if step = work.Done[*frame.Frame](); len(v.sent) > 0 {
			step, err = v.next(turn)
		}
		switch {
		case err != nil || step.Outcome == work.Blocked || step.Outcome == work.Yield:
			return step, err
		case step.Outcome == work.Finished && v.answered < len(v.sent):
			v.child.Fail(fmt.Errorf("wrong row count: it returned %d rows for the %d of batch %d", v.answered, len(v.sent), v.batches))
		case step.Outcome == work.Finished:
			if v.inPiece = false; v.given < v.rows {
				return v.give(v.rows), nil
			}
		case v.answered+step.Value.Len > len(v.sent):
			v.child.Fail(fmt.Errorf("wrong row count: it returned more rows than the %d of batch %d", len(v.sent), v.batches))
		case !v.keep(step.Value.Columns[0]):
			return v.give(int(v.sent[v.answered-1]) + 1), nil
		}
	}
}

func (v *invoker) begin(turn *work.Turn, f *frame.Frame) error {
	if v.sent = v.sent[:0]; v.op.Guard == protocol.NoGuard {
		v.sent = append(v.sent, frame.Range(0, f.Len)...)
	} else {
		guard := f.Columns[v.op.Guard]
		if err := guard.Load(); err != nil {
			return err
		}
		for row, holds := range frame.Values[uint8](guard) {
			if holds != 0 && guard.Valid.Has(row) {
				v.sent = append(v.sent, int32(row))
			}
		}
	}
	v.columns, v.rows, v.given, v.answered = append(append(v.columns[:0], f.Columns...), v.result), f.Len, 0, 0
	clear(frame.Write[byte](v.result, f.Len))
	clear(v.result.WriteValid())
	if v.heap.Reset(frame.MaxRows); len(v.sent) == 0 {
		return nil
	}
	for i, arg := range v.op.Args {
		v.args[i] = f.Columns[arg]
	}
	return v.offer(turn, v.sendable.Select(v.args, v.sent))
}

// keep puts answers in their rows. It reports false if some still point into the child's buffers.
func (v *invoker) keep(answers *frame.Vector) (copied bool) {
	rows, width := v.sent[v.answered:][:answers.Len()], answers.Type.Width()
	from, to := answers.Data(), v.result.Data()
	for i, row := range rows {
		if answers.Valid.Has(i) {
			v.result.Valid.Set(int(row))
			copy(to[int(row)*width:], from[i*width:][:width])
		}
	}
	if v.answered += len(rows); answers.Type.Physical() != types.PhysView {
		return true
	}
	views := frame.Values[frame.View](v.result)
	for _, row := range rows {
		if value := views[row].Bytes(); len(value) > frame.MaxInline {
			own, err := v.heap.Alloc(len(value))
			if err != nil {
				return false
			}
			copy(own, value)
			views[row] = frame.MakeView(own)
		}
	}
	return true
}

func (v *invoker) give(end int) driver.Step {
	start := v.given
	v.given = end
	return work.Emit(v.finished.Select(v.columns, frame.Range(start, end)))
}
