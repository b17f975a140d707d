package copyto

import (
	"context"
	"io"
	"slices"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format/arrow"
	"github.com/weirdb/weir/internal/format/parquet/writer"
	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const gzipHeapBytes = 2 << 20

// An encoder is a file format. It writes any number of files, each from start to Finish, in the same memory.
type encoder interface {
	start(file io.Writer) error
	Write(ctx context.Context, f *frame.Frame) error
	// size estimates the file so far. Flush makes that nearly exact.
	size() int64
	Flush(ctx context.Context) error
	Finish(ctx context.Context) error
	Close()
}

// newEncoder declares an encoder's memory. written gives the place of each column in the operator's input.
func newEncoder(env driver.Env, op *protocol.Copy, columns []types.Column, written []int) (encoder, error) {
	switch op.Format {
	case "parquet":
		options := writer.Options{Compression: op.Compression, Level: op.Level, GroupRows: op.RowGroupRows, GroupBytes: op.RowGroupBytes}
		w, err := writer.New(nil, columns, options, env.Reserve)
		return parquetEncoder{w}, err
	case "arrow", "arrows":
		w, err := arrow.NewWriter(io.Discard, columns, op.Format == "arrows", op.Compression, env.Reserve)
		return &arrowEncoder{Writer: w}, err
	case "csv", "json", "jsonl":
		return newTextEncoder(env, op, columns, written)
	default:
		return nil, sqlerr.New(sqlerr.Unsupported, "COPY TO cannot write the format %q", op.Format).WithHint("use parquet, csv, json or arrow")
	}
}

type counter struct {
	io.Writer
	bytes int64
}

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += int64(len(data))
	return c.Writer.Write(data)
}

type parquetEncoder struct{ *writer.Writer }

func (e parquetEncoder) start(file io.Writer) error { e.Reset(file); return nil }
func (e parquetEncoder) size() int64                { return e.Size() }

type arrowEncoder struct {
	*arrow.Writer
	file counter
}

func (e *arrowEncoder) size() int64 { return e.file.bytes + e.Buffered() }

func (e *arrowEncoder) start(file io.Writer) error {
	e.file = counter{Writer: file}
	return e.Reset(&e.file)
}

type compressor interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// A textEncoder's buffer and compressor are on the Go heap.
type textEncoder struct {
	op      *protocol.Copy
	columns []types.Column
	options text.Options

	memory    *memory.Reservation
	heapBytes int64

	text       text.Writer
	compressor compressor
	// plain counts what has gone into the compressor since it was last flushed.
	file, plain counter
}

func newTextEncoder(env driver.Env, op *protocol.Copy, columns []types.Column, written []int) (encoder, error) {
	e := &textEncoder{op: op, columns: columns, heapBytes: text.BufferBytes, options: text.Options{
		Header: op.Header, Delimiter: op.Delimiter, Null: op.Null, Quote: op.Quote, Escape: op.Escape, NewLine: op.NewLine, EscapeFormulas: op.EscapeFormulas,
	}}
	for i, column := range written {
		if slices.Contains(op.ForceQuote, column) {
			e.options.ForceQuote = append(e.options.ForceQuote, i)
		}
	}
	if _, err := text.NewWriter(io.Discard, op.Format, columns, e.options); err != nil {
		return nil, err
	}
	switch op.Compression {
	case "gzip":
		e.heapBytes += gzipHeapBytes
	case "zstd":
		_, heapBytes := writer.Zstd(op.Level)
		e.heapBytes += int64(heapBytes)
	}
	e.memory = env.Reserve(memory.Spec{Name: "text output", Budget: memory.Bundles, Minimum: e.heapBytes})
	return e, nil
}

func (e *textEncoder) open() (err error) {
	if err := e.memory.Grow(e.heapBytes); err != nil {
		return err
	}
	switch e.op.Compression {
	case "gzip":
		e.compressor = gzip.NewWriter(nil)
	case "zstd":
		options, _ := writer.Zstd(e.op.Level)
		e.compressor, err = zstd.NewWriter(nil, append(options, zstd.WithZeroFrames(true))...)
	}
	return err
}

func (e *textEncoder) start(file io.Writer) (err error) {
	if e.text == nil {
		if err := e.open(); err != nil {
			return err
		}
	}
	e.file = counter{Writer: file}
	out := &e.file
	if e.compressor != nil {
		e.compressor.Reset(&e.file)
		e.plain, out = counter{Writer: e.compressor}, &e.plain
	}
	e.text, err = text.NewWriter(out, e.op.Format, e.columns, e.options)
	return err
}

func (e *textEncoder) Write(_ context.Context, f *frame.Frame) error { return e.text.Write(f) }

func (e *textEncoder) size() int64 {
	const mostHeldBack, usualRatio = 128 << 10, 3
	return e.file.bytes + min(e.plain.bytes, mostHeldBack)/usualRatio
}

func (e *textEncoder) Flush(context.Context) error {
	if e.compressor == nil {
		return nil
	}
	e.plain.bytes = 0
	return e.compressor.Flush()
}

func (e *textEncoder) Finish(context.Context) error {
	if err := e.text.Close(); err != nil || e.compressor == nil {
		return err
	}
	return e.compressor.Close()
}

func (e *textEncoder) Close() { e.memory.Close() }
