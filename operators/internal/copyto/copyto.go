// Package copyto runs COPY TO: it writes its input to one file, which appears whole or not at all.
package copyto

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format/parquet/writer"
	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Stream writes input, whose types are columns, and then gives one bigint: the rows written. One thread runs it.
// The file is created before the input is first read, so that a bad path costs no work.
func Stream(env driver.Env, op *protocol.Copy, columns []types.Type, fs storage.FS, input driver.Stream) driver.Stream {
	c := &copier{path: op.Path, fs: fs, input: input, result: frame.New(env.Bundle, []types.Type{types.Int64})}
	named := make([]types.Column, len(columns))
	for i, t := range columns {
		named[i] = types.Column{Name: op.Columns[i], Type: t}
	}
	c.encoder, c.refusal = newEncoder(env, op, named, &c.file)
	return c
}

// An encoder is a file format. It writes nothing before its first Write or Finish.
type encoder interface {
	Write(ctx context.Context, f *frame.Frame) error
	Finish(ctx context.Context) error
	Close()
}

// pendingFile lets an encoder be made, and declare its memory, before its file is.
type pendingFile struct{ storage.Writer }

type copier struct {
	path    string
	fs      storage.FS
	input   driver.Stream
	file    pendingFile
	encoder encoder
	// refusal says why there is no encoder.
	refusal error
	rows    int64
	result  *frame.Frame
}

func (c *copier) Next(turn *work.Turn) (step driver.Step, err error) {
	switch {
	case c.refusal != nil:
		return step, c.refusal
	case c.result.Len > 0:
		return work.Done[*frame.Frame](), nil
	case c.file.Writer == nil:
		if c.file.Writer, err = c.fs.Create(turn.Context(), c.path); err != nil {
			return step, err
		}
	}
	for {
		step, err = c.input.Next(turn)
		if err == nil && step.Outcome == work.Finished {
			return c.commit(turn.Context())
		}
		if err != nil || step.Outcome != work.Result {
			return step, err
		}
		c.rows += int64(step.Value.Len)
		if err = c.encoder.Write(turn.Context(), step.Value); err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
}

func (c *copier) commit(ctx context.Context) (driver.Step, error) {
	err := c.encoder.Finish(ctx)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = c.file.Commit()
	}
	c.result.Len = 1
	frame.Write[int64](c.result.Columns[0], 1)[0] = c.rows
	return work.Emit(c.result), err
}

func (c *copier) Close() {
	if c.refusal == nil {
		c.encoder.Close()
	}
	if c.file.Writer != nil {
		_ = c.file.Close() // the file is durable already, or unwanted
	}
	c.input.Close()
}

func newEncoder(env driver.Env, op *protocol.Copy, columns []types.Column, file *pendingFile) (encoder, error) {
	switch op.Format {
	case "parquet":
		return writer.New(file, columns, writer.Options{Compression: op.Compression}, env.Reserve)
	case "csv":
		w, err := text.NewWriter(file, "csv", columns, text.Options{Header: op.Header, Delimiter: op.Delimiter, Null: op.Null})
		if err != nil {
			return nil, err
		}
		// The minimum stands for the writer's buffer, which is on the Go heap.
		return csvEncoder{w, env.Reserve(memory.Spec{Name: "CSV buffer", Budget: memory.Bundles, Minimum: text.BufferBytes})}, nil
	default:
		return nil, sqlerr.New(sqlerr.Unsupported, "COPY TO cannot write the format %q", op.Format).WithHint("use parquet or csv")
	}
}

type csvEncoder struct {
	text   text.Writer
	memory *memory.Reservation
}

func (e csvEncoder) Write(_ context.Context, f *frame.Frame) error { return e.text.Write(f) }
func (e csvEncoder) Finish(context.Context) error                  { return e.text.Close() }
func (e csvEncoder) Close()                                        { e.memory.Close() }
