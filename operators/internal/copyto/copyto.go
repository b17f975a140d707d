// Package copyto runs COPY TO: it writes its input to a file or a folder, which appears whole or not at all.
// A partition's rows arrive together, so one file is open at a time however many there are.
package copyto

import (
	"context"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// Stream writes input, whose types are columns, and then gives one bigint: the rows written. One thread runs it.
// The target is created before the input is first read, so that a bad path costs no work.
// report is called once the target has been replaced, since a cancel may yet keep the count from its reader.
func Stream(env driver.Env, op *protocol.Copy, columns []types.Type, fs storage.FS, report func(*protocol.Copied), input driver.Stream) driver.Stream {
	c := &copier{op: op, input: input, report: report, result: frame.New(env.Bundle, []types.Type{types.Int64})}
	var named []types.Column
	var kept []types.Type
	for i, t := range columns {
		if op.WritePartitionColumns || !slices.Contains(op.PartitionBy, i) {
			c.written, kept, named = append(c.written, i), append(kept, t), append(named, types.Column{Name: op.Columns[i], Type: t})
		}
	}
	c.part.Columns = make([]*frame.Vector, len(kept))
	if op.IsFolder() {
		c.selector = frame.NewSelector(env.Bundle, kept)
	}
	c.files = files{op: op, fs: fs}
	c.files.encoder, c.refusal = newEncoder(env, op, named, c.written)
	return c
}

type copier struct {
	op     *protocol.Copy
	input  driver.Stream
	files  files
	report func(*protocol.Copied)
	// refusal says why there is no encoder.
	refusal error

	// written lists the input columns that go into files, and part shows them.
	written  []int
	part     frame.Frame
	selector *frame.Selector
	// The rows of pending from next on are still to be written.
	pending *frame.Frame
	next    int

	rows   int64
	result *frame.Frame
}

func (c *copier) Next(turn *work.Turn) (step driver.Step, err error) {
	switch {
	case c.refusal != nil:
		return step, c.refusal
	case c.result.Len > 0:
		return work.Done[*frame.Frame](), nil
	}
	if err := c.files.begin(turn.Context()); err != nil {
		return step, err
	}
	for {
		if c.pending == nil {
			step, err = c.input.Next(turn)
			if err == nil && step.Outcome == work.Finished {
				return c.commit(turn.Context())
			}
			if err != nil || step.Outcome != work.Result {
				return step, err
			}
			c.pending, c.next, c.rows = step.Value, 0, c.rows+int64(step.Value.Len)
		}
		if err = c.writeSome(turn.Context()); err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
}

// writeSome writes the pending rows that go into one file.
func (c *copier) writeSome(ctx context.Context) error {
	f, start := c.pending, c.next
	if err := f.Load(); err != nil {
		return err
	}
	partition, err := partitionOf(c.op, f, start)
	if err == nil {
		err = c.files.enter(ctx, partition)
	}
	if err != nil {
		return err
	}
	c.next = start + min(partitionRows(c.op, f, start), c.files.roomInRows())
	if c.next == f.Len {
		c.pending = nil
	}
	for i, column := range c.written {
		c.part.Columns[i] = f.Columns[column]
	}
	if c.part.Len = f.Len; c.next-start < f.Len {
		return c.files.write(ctx, c.selector.Select(c.part.Columns, frame.Range(start, c.next)))
	}
	return c.files.write(ctx, &c.part)
}

func (c *copier) commit(ctx context.Context) (driver.Step, error) {
	c.result.Len = 1
	frame.Write[int64](c.result.Columns[0], 1)[0] = c.rows
	err := c.files.commit(ctx)
	if err == nil {
		c.report(&protocol.Copied{Rows: c.rows})
	} else if cause := sqlerr.From(err, sqlerr.IO); cause.Code == sqlerr.OutcomeUnknown {
		c.report(&protocol.Copied{Err: cause})
	}
	return work.Emit(c.result), err
}

func (c *copier) Close() {
	if c.refusal == nil {
		c.files.close()
	}
	c.input.Close()
}
