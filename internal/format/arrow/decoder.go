package arrow

import (
	"bytes"
	"context"
	"io"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// prefixBytes is the marker and the length that begin a message. With a length of zero they end a stream.
const prefixBytes = 8

// A Decoder makes frames of IPC streams that arrive one after another, a message at a time.
type Decoder struct {
	reader *reader
	name   string
	// schema is the message of the streams so far. One that repeats it costs nothing.
	schema   []byte
	inStream bool
}

// NewDecoder opens its reservation through reserve, and allocates nothing. Errors begin with name. A stream must have
// just the given columns, in any order and in types that hold the same kind of value. A single one may have any name.
func NewDecoder(b *frame.Bundle, name string, columns []types.Column, reserve func(memory.Spec) *memory.Reservation) *Decoder {
	scan, measuring := &protocol.Scan{Columns: columns}, frame.MeasuringBundle(b.Rows())
	for _, column := range columns {
		frame.NewVector(measuring, column.Type)
	}
	need := pieceBytes(&file{schema: schemaReader{fields: len(columns)}}) + 2*measuring.Size() + 4*memory.PageSize
	reservation := reserve(memory.Spec{Name: "Arrow messages", Budget: memory.Bundles, Minimum: need})
	return &Decoder{reader: newReader(b, scan, reservation, reserve), name: name}
}

// MessageBytes returns the length of the message that head begins. If that is more than head has, it may be too little.
func (d *Decoder) MessageBytes(head []byte) (n int64, err error) {
	if len(head) < prefixBytes {
		return prefixBytes, nil
	}
	err = guard(d.name, func() error {
		length := int64(int32At(head, 4))
		if int32At(head, 0) != continuation || length < 0 || length > maxMetadataBytes {
			return corrupt("%q does not begin a message", head[:prefixBytes])
		}
		if n = prefixBytes + length; length == 0 || int64(len(head)) < n {
			return nil
		}
		body := rootTable(head[prefixBytes:n]).int64(messageBodyLength)
		if n += body; body < 0 || body > 2*frame.MaxValueBytes {
			return corrupt("a message claims to have %d bytes", body)
		}
		return nil
	})
	return n, err
}

// Push hands over a whole message, which must stay as it is until Next has finished.
func (d *Decoder) Push(ctx context.Context, message []byte) error {
	r := d.reader
	r.memory.ctx, r.row, r.pieceEnd, r.splitEnd, r.batchStart, r.batchEnd = ctx, 0, 0, 0, 0, 0
	return guard(d.name, func() (err error) {
		switch {
		case len(message) == prefixBytes:
			d.inStream = false
			return nil
		case !d.inStream:
			d.inStream = true
			return d.begin(message)
		}
		r.file.show(message)
		if err := r.advance(); err != nil {
			return err
		}
		r.splitEnd = r.batchEnd
		return r.dictionaries.update(&r.codec) // a later batch could not go back for this message
	})
}

// show makes a message all that there is of a file. It lies past the start, where only a schema may be.
func (f *file) show(message []byte) {
	f.window, f.windowStart, f.next, f.Size = message, prefixBytes, prefixBytes, prefixBytes+int64(len(message))
}

// noSource stands behind a file whose window has all of it.
type noSource struct{}

func (noSource) ReadAt([]byte, int64) (int, error) { return 0, io.EOF }
func (noSource) Close() error                      { return nil }

func (d *Decoder) begin(message []byte) (err error) {
	r := d.reader
	if bytes.Equal(message, d.schema) {
		r.dictionaries.clear()
		return nil
	}
	d.dropSchema()
	f := &file{File: protocol.File{Path: d.name, Size: int64(len(message))}, source: noSource{}, memory: r.memory, window: message}
	r.file, f.schema.memory = f, r.memory
	m, err := f.nextMessage()
	if err != nil {
		return err
	}
	if m.kind != schemaMessage {
		return corrupt("a stream does not begin with a schema")
	}
	if f.fields, err = f.schema.read(m.header); err != nil {
		return err
	}
	if err := d.checkColumns(f); err != nil {
		return err
	}
	if d.schema, err = r.memory.Alloc(len(message)); err != nil {
		return err
	}
	d.schema = d.schema[:copy(d.schema, message)]
	return r.bindFile()
}

func (d *Decoder) checkColumns(f *file) error {
	wanted := d.reader.scan.Columns
	if len(f.fields) != len(wanted) {
		return sqlerr.New(sqlerr.TypeMismatch, "wrong schema: it has %d columns, not %d", len(f.fields), len(wanted))
	}
	if len(wanted) == 1 {
		f.fields[0].name = wanted[0].Name
	}
	given := map[string]types.Type{}
	for _, column := range f.columns() {
		given[column.Name] = column.Type
	}
	for _, column := range wanted {
		if t, found := given[column.Name]; !found {
			return sqlerr.New(sqlerr.TypeMismatch, "wrong schema: it has no column %q", column.Name)
		} else if !types.StandsFor(t, column.Type) {
			return sqlerr.New(sqlerr.TypeMismatch, "wrong schema: column %q is %s, not %s", column.Name, t, column.Type)
		}
	}
	return nil
}

// Next steps through the rows of the last message.
func (d *Decoder) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	if d.reader.splitEnd == 0 {
		return work.Done[*frame.Frame](), nil
	}
	return d.reader.Next(turn)
}

// InStream reports whether a stream has begun and not ended.
func (d *Decoder) InStream() bool { return d.inStream }

func (d *Decoder) dropSchema() {
	if f := d.reader.file; f != nil {
		f.window = nil // it is the caller's
	}
	d.reader.closeFile()
	d.reader.memory.Free(d.schema)
	d.schema = nil
}

// Close frees the decoder's memory.
func (d *Decoder) Close() {
	d.dropSchema()
	d.reader.Close()
	d.reader.memory.Close()
}
