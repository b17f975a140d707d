// Package writer writes frames as a Parquet file, in memory that is reserved from the pool.
//
// A row group's values gather on pool pages in the PLAIN encoding. When the group is full, or the
// pool will lend no more, its columns are encoded one after another straight to the output. So one
// dictionary and one page buffer serve any number of columns, and the choice of a dictionary is made
// with all of a chunk's values in sight.
package writer

import (
	"bufio"
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	// A row group ends at groupRows rows, or once it holds groupBytes, or columnBytes a column if that is more.
	groupRows   = 256 << 10
	groupBytes  = 32 << 20
	columnBytes = 32 << 10

	// leastGroupBytes, and leastColumnBytes a column, are guaranteed to a row group.
	leastGroupBytes  = 2 << 20
	leastColumnBytes = 2 << 10
	// columnHeap covers a column's metadata and list of segments.
	columnHeap = 2 << 10

	outputBuffer = 64 << 10
	magic        = "PAR1"
)

// Writer writes one file at a time. One goroutine at a time uses it. After an error only Close may be called.
type Writer struct {
	output  io.Writer
	memory  *memory.Reservation
	revoked atomic.Bool

	columns   []column
	arena     arena
	rows      int
	fullBytes int
	// shrinkage is the size of the latest row group in the file, over its gathered size.
	shrinkage float64

	encoder encoder
	footer  footer
}

// Options say how files are written.
type Options struct {
	// Compression is "snappy", which is the default, "zstd", "gzip" or "uncompressed".
	Compression string
	// Fields, if set, gives each column its Iceberg field id. The caller keeps NULLs out of the required ones.
	Fields []protocol.Field
	// WholeBounds keeps the bounds of long strings from being shortened.
	WholeBounds bool
}

// New opens the writer's reservations through reserve, and neither allocates from them nor writes.
// Repeated column names get a suffix.
func New(output io.Writer, columns []types.Column, options Options, reserve func(memory.Spec) *memory.Reservation) (*Writer, error) {
	codec, err := codecNamed(options.Compression)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, sqlerr.New(sqlerr.Unsupported, "a Parquet file must have at least one column")
	}
	w := &Writer{output: output, shrinkage: 0.5, fullBytes: max(groupBytes, len(columns)*columnBytes)}
	for i, name := range types.UniqueNames(columns) {
		var field protocol.Field
		if options.Fields != nil {
			field = options.Fields[i]
		}
		w.columns = append(w.columns, newColumn(name, columns[i].Type, field, options.WholeBounds))
	}
	w.encoder.codec = codec
	w.memory = reserve(memory.Spec{
		Name: "Parquet row group", Budget: memory.Sort, Revoke: func() { w.revoked.Store(true) },
		Minimum: w.heapBytes() + memory.RoundUp(encoderBytes) + arenaScratchBytes + int64(leastGroupBytes+len(columns)*leastColumnBytes),
	})
	w.arena.memory, w.encoder.memory = w.memory, w.memory
	w.footer.memory = reserve(memory.Spec{Name: "Parquet footer", Budget: memory.Bundles, Minimum: int64(1 + len(columns)*maxChunkMetadata)})
	return w, nil
}

func (w *Writer) heapBytes() int64 {
	return int64(outputBuffer + w.encoder.codec.heapBytes + len(w.columns)*columnHeap)
}

func (w *Writer) begin() error {
	if w.encoder.offset > 0 {
		return nil
	}
	if w.encoder.out == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	w.encoder.out.Reset(w.output)
	return w.encoder.write([]byte(magic))
}

func (w *Writer) open() error {
	if err := w.memory.Grow(w.heapBytes()); err != nil {
		return err
	}
	if err := w.arena.open(); err != nil {
		return err
	}
	return w.encoder.open(bufio.NewWriterSize(nil, outputBuffer))
}

// Write loads a frame and adds its rows. If that ends a row group it looks at ctx before each page.
func (w *Writer) Write(ctx context.Context, f *frame.Frame) error {
	if err := w.begin(); err != nil {
		return err
	}
	if err := f.Load(); err != nil {
		return err
	}
	for start, step := 0, f.Len; start < f.Len; {
		end := min(start+step, f.Len, start+groupRows-w.rows)
		err := w.gather(f, start, end)
		switch {
		case err == nil:
			start = end
		case !errors.Is(err, memory.ErrShort), w.rows == 0 && end-start == 1:
			return err
		case w.rows == 0:
			step = (end - start) / 2
		}
		if err != nil || w.revoked.Load() || w.rows == groupRows || w.arena.size >= w.fullBytes {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// gather adds rows to every column, or to none. After a refusal the group must be flushed.
func (w *Writer) gather(f *frame.Frame, start, end int) error {
	w.arena.limit = 2 * w.fullBytes
	if end-start == 1 {
		w.arena.limit = math.MaxInt
	}
	for i := range w.columns {
		err := w.columns[i].add(&w.arena, f.Columns[i], start, end)
		if err == nil {
			err = w.encoder.allowFor(w.arena.largest)
		}
		if err != nil {
			for j := range i + 1 {
				w.columns[j].undo()
			}
			return err
		}
	}
	w.rows += end - start
	return nil
}

func (w *Writer) flush(ctx context.Context) error {
	gathered := w.gatheredBytes()
	group := format.RowGroup{NumRows: int64(w.rows), FileOffset: w.encoder.offset}
	for i := 0; i < len(w.columns) && w.rows > 0; i++ {
		chunk, err := w.encoder.writeChunk(ctx, &w.columns[i])
		if err != nil {
			return err
		}
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: chunk})
		group.TotalByteSize += chunk.TotalUncompressedSize
		group.TotalCompressedSize += chunk.TotalCompressedSize
		w.columns[i].segments = w.columns[i].segments[:0]
	}
	w.rows = 0
	w.arena.release()
	w.encoder.releaseLarge()
	w.revoked.Store(false)
	if group.NumRows == 0 {
		return nil
	}
	w.shrinkage = float64(group.TotalCompressedSize) / float64(gathered)
	return w.footer.add(&group)
}

// Finish writes the last row group and the footer.
func (w *Writer) Finish(ctx context.Context) error {
	if err := w.begin(); err != nil {
		return err
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	if err := w.footer.writeTo(w.encoder.write, w.columns); err != nil {
		return err
	}
	w.footer.reset()
	return w.encoder.out.Flush()
}

// Size returns the bytes written to this file, plus an estimate for the rows that are gathered. After Finish it is exact.
func (w *Writer) Size() int64 {
	return w.encoder.offset + int64(w.footer.size) + int64(w.shrinkage*float64(w.gatheredBytes()))
}

func (w *Writer) gatheredBytes() int { return w.arena.size - len(w.arena.spare) }

// Stats describes each column of a finished file.
func (w *Writer) Stats() []protocol.ColumnStats {
	stats := make([]protocol.ColumnStats, len(w.columns))
	for i := range stats {
		stats[i] = w.columns[i].summary.stats()
	}
	return stats
}

// Reset starts another file, with the same memory. The last one must be finished, or never begun.
func (w *Writer) Reset(output io.Writer) {
	w.output, w.encoder.offset = output, 0
	for i := range w.columns {
		w.columns[i].summary = summary{}
	}
}

// Close frees the writer's memory. It leaves the output open.
func (w *Writer) Close() {
	w.memory.Close()
	w.footer.memory.Close()
}
