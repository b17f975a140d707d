package json

import (
	"bytes"
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// MaxLineBytes is the longest row that a LineDecoder takes.
const MaxLineBytes = defaultMaxValueBytes

// linesPageBytes is small, because a thread may have many decoders.
const linesPageBytes = 2 * memory.PageSize

// A LineDecoder makes frames of JSON Lines that arrive in runs of whole lines.
type LineDecoder struct {
	reader *reader
	lines  int64
}

// NewLineDecoder opens its reservation through reserve, and allocates nothing from it. Errors begin with name.
// A key that is not among the columns is an error, and a column without a key is NULL.
func NewLineDecoder(b *frame.Bundle, name string, columns []types.Column, reserve func(memory.Spec) *memory.Reservation) *LineDecoder {
	scan := &protocol.Scan{Columns: columns}
	scan.JSON = &protocol.JSON{Layout: protocol.JSONLines, Records: true, Declared: true, MaxValueBytes: MaxLineBytes}
	for _, column := range columns {
		scan.JSON.Columns = append(scan.JSON.Columns, protocol.JSONField{Name: column.Name, Key: column.Name})
	}
	r := (&Format{}).NewReader(b, scan, reserve(memory.Spec{Name: "JSON lines", Budget: memory.Bundles, Minimum: linesPageBytes + storeBlockBytes})).(*reader)
	r.file.Path, r.pageBytes = name, linesPageBytes
	return &LineDecoder{reader: r}
}

// Push hands over lines, which must stay as they are until Next has finished.
func (d *LineDecoder) Push(ctx context.Context, lines []byte) error {
	r := d.reader
	r.seek(0, wholeFile, protocol.JSONLines)
	r.ctx, r.stream, r.lineBreaks = ctx, bytes.NewReader(lines), d.lines
	d.lines += int64(bytes.Count(lines, newline))
	return nil
}

// Next steps through the rows of the last lines. Their columns are lazy.
func (d *LineDecoder) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	return d.reader.Next(turn)
}

// Close frees the decoder's memory.
func (d *LineDecoder) Close() { d.reader.memory.Close() }
