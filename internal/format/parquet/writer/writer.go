// Package writer writes frames as a Parquet file, in memory that is reserved from the pool.
//
// A row group's values gather on pool pages in the PLAIN encoding. When the group is full, or the
// pool will lend no more, its columns are encoded one after another straight to the output. So one
// dictionary and one page buffer serve any number of columns, and the choice of a dictionary is made
// with all of a chunk's values in sight.
package writer

import (
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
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
	// mostGroupBytes bounds a row group whose size was asked for.
	mostGroupBytes = 512 << 20

	// leastGroupBytes, and leastColumnBytes a column, are guaranteed to a row group.
	leastGroupBytes  = 2 << 20
	leastColumnBytes = 2 << 10
	// columnHeap covers a column's metadata and list of segments.
	columnHeap = 2 << 10

	magic = "PAR1"
)

// Writer writes one file at a time. One goroutine at a time uses it. After an error only Close may be called.
type Writer struct {
	memory  *memory.Reservation
	revoked atomic.Bool

	schema  schema
	columns []node
	// nulls counts the NULLs of each nested column, which no leaf tells apart from those within it.
	nulls []int64

	arena               arena
	rows                int
	fullRows, fullBytes int
	// shrinkage is the size of the latest row group in the file, over its gathered size.
	shrinkage float64

	encoder encoder
	footer  footer
}

// Options say how files are written.
type Options struct {
	// Compression is "snappy", which is the default, "zstd", "gzip", "lz4" or "uncompressed".
	Compression string
	// Level is zstd's; zero means its default.
	Level int
	// Fields, if set, gives each column its Iceberg field id. The caller keeps NULLs out of the required ones.
	Fields []protocol.Field
	// WholeBounds keeps the bounds of long strings from being shortened.
	WholeBounds bool
	// GroupRows and GroupBytes, if either is set, replace the usual size of a row group. It ends sooner if memory is short.
	GroupRows, GroupBytes int
}

// New opens the writer's reservations through reserve, and neither allocates from them nor writes.
// Repeated column names get a suffix.
func New(output io.Writer, columns []types.Column, options Options, reserve func(memory.Spec) *memory.Reservation) (*Writer, error) {
	codec, err := codecNamed(options.Compression, options.Level)
	if err != nil {
		return nil, err
	}
	w := &Writer{shrinkage: 1, nulls: make([]int64, len(columns))}
	w.encoder.codec, w.encoder.out.to = codec, output
	if err := w.describe(columns, options); err != nil {
		return nil, err
	}
	leaves := len(w.schema.leaves)
	w.fullRows, w.fullBytes = groupRows, max(groupBytes, leaves*columnBytes)
	if options.GroupRows > 0 || options.GroupBytes > 0 {
		w.fullRows, w.fullBytes = cmp.Or(options.GroupRows, math.MaxInt32), min(cmp.Or(options.GroupBytes, mostGroupBytes), mostGroupBytes)
	}
	w.memory = reserve(memory.Spec{
		Name: "Parquet row group", Budget: memory.Sort, Revoke: func() { w.revoked.Store(true) },
		Minimum: w.heapBytes() + memory.RoundUp(encoderBytes) + arenaScratchBytes + int64(leastGroupBytes+leaves*leastColumnBytes),
	})
	w.arena.memory, w.encoder.memory = w.memory, w.memory
	w.footer.memory = reserve(memory.Spec{Name: "Parquet footer", Budget: memory.Bundles, Minimum: int64(1 + leaves*maxChunkMetadata)})
	return w, nil
}

func (w *Writer) describe(columns []types.Column, options Options) (err error) {
	if len(columns) == 0 {
		return sqlerr.New(sqlerr.Unsupported, "a Parquet file must have at least one column")
	}
	w.schema = schema{wholeBounds: options.WholeBounds, elements: make([]format.SchemaElement, 1, 1+len(columns))}
	w.schema.elements[0] = format.SchemaElement{Name: "schema", NumChildren: thrift.New(int32(len(columns)))}
	w.columns = make([]node, len(columns))
	for i, name := range types.UniqueNames(columns) {
		w.columns[i], err = w.schema.add(types.Column{Name: name, Type: columns[i].Type}, fieldAt(options.Fields, i), nil, levels{})
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *Writer) heapBytes() int64 {
	return int64(w.encoder.codec.heapBytes + len(w.schema.elements)*columnHeap)
}

func (w *Writer) begin() error {
	if w.encoder.out.offset > 0 {
		return nil
	}
	if w.encoder.page == nil {
		if err := w.open(); err != nil {
			return err
		}
	}
	return w.encoder.out.write([]byte(magic))
}

func (w *Writer) open() error {
	if err := w.memory.Grow(w.heapBytes()); err != nil {
		return err
	}
	if err := w.arena.open(); err != nil {
		return err
	}
	return w.encoder.open()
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
		end := min(start+step, f.Len, start+w.fullRows-w.rows)
		err := w.gather(f, start, end)
		switch {
		case err == nil:
			start = end
		case !errors.Is(err, memory.ErrShort):
			return err
		case w.rows == 0 && end-start == 1:
			if err = w.writeAlone(ctx, f, start); err != nil {
				return err
			}
			start = end
		case w.rows == 0:
			step = (end - start) / 2
		}
		if w.metLargeValue() || err != nil || w.revoked.Load() || w.rows == w.fullRows || w.gatheredBytes() >= w.fullBytes {
			if err := w.Flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// gather adds rows to every column, or to none. After a refusal the group must be flushed.
func (w *Writer) gather(f *frame.Frame, start, end int) error {
	w.arena.limit = 2 * max(w.fullBytes, leastGroupBytes)
	if end-start == 1 {
		w.arena.limit = math.MaxInt
	}
	for _, leaf := range w.schema.leaves {
		leaf.mark()
	}
	for i := range w.columns {
		err := w.columns[i].add(&w.arena, f.Columns[i], start, end)
		if err == nil {
			err = w.encoder.allowFor(w.arena.largest)
		}
		if err != nil {
			for _, leaf := range w.schema.leaves {
				leaf.undo()
			}
			return inColumn(err, w.columns[i].name)
		}
	}
	for i, v := range f.Columns {
		for row := start; row < end && v.Valid != nil && w.columns[i].children != nil; row++ {
			w.nulls[i] += int64(kernel.Bit(!v.Valid.Has(row)))
		}
	}
	w.rows += end - start
	return nil
}

func inColumn(err error, name string) error {
	if errors.Is(err, memory.ErrShort) {
		return err
	}
	known := sqlerr.From(err, sqlerr.BadData)
	return sqlerr.New(known.Code, "column %q: %s", name, known.Message).WithHint("%s", known.Hint)
}

// Flush ends the row group, which makes Size exact but for the footer.
func (w *Writer) Flush(ctx context.Context) error {
	gathered := w.gatheredBytes()
	group := rowGroup{NumRows: int64(w.rows), FileOffset: w.encoder.out.offset, Columns: make([]columnChunk, len(w.schema.leaves))}
	for i := 0; i < len(group.Columns) && w.rows > 0; i++ {
		leaf := w.schema.leaves[i]
		chunk, err := w.encoder.writeChunk(ctx, leaf)
		if err != nil {
			return err
		}
		group.Columns[i].MetaData = chunk
		group.TotalByteSize += chunk.TotalUncompressedSize
		group.TotalCompressedSize += chunk.TotalCompressedSize
		leaf.segments = leaf.segments[:0]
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
	if err := w.Flush(ctx); err != nil {
		return err
	}
	if err := w.footer.writeTo(w.encoder.out.write, &w.schema); err != nil {
		return err
	}
	w.footer.reset()
	return w.encoder.out.flush()
}

// Size returns the bytes written to this file, plus an estimate for the rows that are gathered. After Finish it is exact.
func (w *Writer) Size() int64 {
	return w.encoder.out.offset + int64(w.footer.size) + int64(w.shrinkage*float64(w.gatheredBytes()))
}

func (w *Writer) gatheredBytes() int {
	size := w.arena.size - len(w.arena.spare)
	for _, leaf := range w.schema.leaves {
		size -= leaf.spareBytes()
	}
	return size
}

// Stats describes each column of a finished file. A nested one has no bounds.
func (w *Writer) Stats() []protocol.ColumnStats {
	stats := make([]protocol.ColumnStats, len(w.columns))
	for i, c := range w.columns {
		if c.children == nil {
			stats[i] = c.leaves[0].summary.stats()
			continue
		}
		stats[i] = protocol.ColumnStats{Min: types.Null, Max: types.Null, Nulls: w.nulls[i]}
		for _, leaf := range c.leaves {
			stats[i].Bytes += leaf.summary.Bytes
		}
	}
	return stats
}

// Reset starts another file, with the same memory. The last one must be finished, or never begun.
func (w *Writer) Reset(output io.Writer) {
	w.encoder.out.to, w.encoder.out.offset = output, 0
	clear(w.nulls)
	for _, leaf := range w.schema.leaves {
		leaf.summary = summary{}
	}
}

// Close frees the writer's memory. It leaves the output open.
func (w *Writer) Close() {
	w.memory.Close()
	w.footer.memory.Close()
}
