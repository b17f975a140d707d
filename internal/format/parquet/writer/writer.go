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

// Writer writes one file. One goroutine at a time uses it. After an error only Close may be called.
type Writer struct {
	output  io.Writer
	memory  *memory.Reservation
	revoked atomic.Bool

	columns   []column
	arena     arena
	rows      int
	fullBytes int

	encoder encoder
	footer  footer
}

// New opens the writer's reservations through reserve, and neither allocates from them nor writes.
// Compression is "snappy", which is the default, "zstd", "gzip" or "uncompressed". Repeated column
// names get a suffix.
func New(output io.Writer, columns []types.Column, compression string, reserve func(memory.Spec) *memory.Reservation) (*Writer, error) {
	codec, err := codecNamed(compression)
	if err != nil {
		return nil, err
	}
	if len(columns) == 0 {
		return nil, sqlerr.New(sqlerr.Unsupported, "a Parquet file must have at least one column")
	}
	w := &Writer{output: output, fullBytes: max(groupBytes, len(columns)*columnBytes)}
	for i, name := range types.UniqueNames(columns) {
		w.columns = append(w.columns, newColumn(name, columns[i].Type))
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
	if w.encoder.out != nil {
		return nil
	}
	if err := w.memory.Grow(w.heapBytes()); err != nil {
		return err
	}
	if err := w.arena.open(); err != nil {
		return err
	}
	if err := w.encoder.open(bufio.NewWriterSize(w.output, outputBuffer)); err != nil {
		return err
	}
	return w.encoder.write([]byte(magic))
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
	if err := w.footer.writeTo(w.encoder.out, w.columns); err != nil {
		return err
	}
	return w.encoder.out.Flush()
}

// Close frees the writer's memory. It leaves the output open.
func (w *Writer) Close() {
	w.memory.Close()
	w.footer.memory.Close()
}
