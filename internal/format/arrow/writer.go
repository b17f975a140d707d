package arrow

import (
	"bufio"
	"context"
	"io"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	// A record batch ends once it has batchRows rows or holds batchBytes.
	batchRows  = 64 << 10
	batchBytes = 2 << 20
	// copies is how often a batch's bytes are held at once: as parts, joined, and compressed.
	copies = 3
	// arrayHeap covers the Go objects of one array, and blockHeap a batch's entry in a file's footer.
	arrayHeap = 512
	blockHeap = 192

	outputBuffer = 64 << 10
)

// Writer writes one IPC file or stream. One goroutine at a time uses it. After an error only Close may be called.
type Writer struct {
	out    *bufio.Writer
	schema *arrow.Schema
	// options and stream are what each file starts from.
	options []ipc.Option
	stream  bool
	ipc     interface {
		Write(arrow.RecordBatch) error
		Close() error
	}

	memory  *memory.Reservation
	charged int64
	// fixedBytes is held until Close, and footerBytes until the file ends.
	fixedBytes, footerBytes int64

	// parts are the frames of the next record batch.
	parts               []arrow.RecordBatch
	partRows, partBytes int64
	space               frame.ArrowSpace
}

// NewWriter opens the writer's reservation through reserve, and neither allocates from it nor writes.
// Compression is "uncompressed", which is the default, "lz4" or "zstd". Repeated column names get a suffix.
func NewWriter(out io.Writer, columns []types.Column, stream bool, compression string, reserve func(memory.Spec) *memory.Reservation) (*Writer, error) {
	named := make([]types.Column, len(columns))
	for i, name := range types.UniqueNames(columns) {
		named[i] = types.Column{Name: name, Type: columns[i].Type}
	}
	w := &Writer{out: bufio.NewWriterSize(out, outputBuffer), schema: frame.ArrowSchema(named)}
	w.fixedBytes = outputBuffer + frame.ArrowSpaceBytes + int64(len(columns))*copies*arrayHeap
	options := []ipc.Option{ipc.WithSchema(w.schema)}
	switch strings.ToLower(compression) {
	case "", "none", "uncompressed":
	case "lz4":
		options, w.fixedBytes = append(options, ipc.WithLZ4()), w.fixedBytes+1<<20
	case "zstd":
		options, w.fixedBytes = append(options, ipc.WithZstd(), ipc.WithZstdLevel(1)), w.fixedBytes+10<<20
	default:
		return nil, sqlerr.New(sqlerr.BadParameter, "Arrow has no compression %q", compression).WithHint("use lz4, zstd or uncompressed")
	}
	w.options, w.stream = options, stream
	if err := w.Reset(out); err != nil {
		return nil, err
	}
	w.memory = reserve(memory.Spec{Name: "Arrow record batch", Budget: memory.Bundles, Minimum: w.fixedBytes + copies*(batchBytes+frame.MaxBytes)})
	return w, nil
}

// Reset starts another file, with the same reservation. The last one must be finished, or never begun.
func (w *Writer) Reset(out io.Writer) (err error) {
	w.out.Reset(out)
	w.footerBytes = 0
	if w.stream {
		w.ipc = ipc.NewWriter(w.out, w.options...)
	} else {
		w.ipc, err = ipc.NewFileWriter(w.out, w.options...)
	}
	return err
}

// Buffered returns the bytes that have not reached the output, before compression.
func (w *Writer) Buffered() int64 { return int64(w.out.Buffered()) + w.partBytes }

// Flush ends the record batch, and passes it to the output.
func (w *Writer) Flush(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	return w.out.Flush()
}

// Write loads a frame and adds its rows.
func (w *Writer) Write(ctx context.Context, f *frame.Frame) error {
	if err := f.Load(); err != nil {
		return err
	}
	largest := f.ArrowBytes()
	for start := 0; start < f.Len; {
		if w.partRows >= batchRows || w.partBytes+largest > batchBytes+frame.MaxBytes {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		if err := w.hold(w.partBytes + largest); err != nil {
			return err
		}
		part, err := f.ToArrowIn(&w.space, w.schema, start)
		if err != nil {
			return err
		}
		w.parts, w.partRows = append(w.parts, part), w.partRows+part.NumRows()
		for _, column := range part.Columns() {
			w.partBytes += int64(column.Data().SizeInBytes()) + arrayHeap
		}
		start += int(part.NumRows())
	}
	return w.hold(w.partBytes)
}

// hold charges the pool for parts of the given size.
func (w *Writer) hold(partBytes int64) error {
	due := memory.RoundUp(w.fixedBytes + w.footerBytes + copies*partBytes)
	if due < w.charged {
		w.memory.Shrink(w.charged - due)
	} else if err := w.memory.Grow(due - w.charged); err != nil {
		return err
	}
	w.charged = due
	return nil
}

// flush writes the parts as one record batch.
func (w *Writer) flush(ctx context.Context) error {
	if len(w.parts) == 0 || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	batch, err := w.join()
	if err != nil {
		return err
	}
	defer w.space.Reset()
	clear(w.parts)
	w.parts, w.partRows, w.partBytes = w.parts[:0], 0, 0
	if !w.stream {
		w.footerBytes += blockHeap
	}
	return w.ipc.Write(batch)
}

func (w *Writer) join() (batch arrow.RecordBatch, err error) {
	if len(w.parts) == 1 {
		return w.parts[0], nil
	}
	columns, pieces := make([]arrow.Array, w.schema.NumFields()), make([]arrow.Array, len(w.parts))
	for c := range columns {
		for i, part := range w.parts {
			pieces[i] = part.Column(c)
		}
		if columns[c], err = array.Concatenate(pieces, arrowmemory.DefaultAllocator); err != nil {
			return nil, err
		}
	}
	return array.NewRecordBatch(w.schema, columns, w.partRows), nil
}

// Finish writes the last record batch, and the footer or the end of the stream.
func (w *Writer) Finish(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	if err := w.ipc.Close(); err != nil {
		return err
	}
	return w.out.Flush()
}

// Close frees the writer's memory. It leaves the output open.
func (w *Writer) Close() {
	w.parts = nil
	w.memory.Close()
}
