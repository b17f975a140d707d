package arrow

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	fileMagic    = "ARROW1"
	continuation = -1
	// blockBytes is the size of a footer's entry for a message.
	blockBytes       = 24
	maxMetadataBytes = 64 << 20
	// windowBytes is how much is read at once for the sake of a few bytes.
	windowBytes = memory.PageSize

	schemaMessage, dictionaryMessage, batchMessage = 1, 2, 3
	// version4 is the oldest metadata that is still defined. Its unions have a validity.
	version4 = 3
)

// A file is an open IPC file or stream, and a place among its messages. Its methods must run under guard.
type file struct {
	protocol.File
	source storage.Reader
	memory *account
	schema schemaReader
	fields []*field

	window      []byte
	windowStart int64
	metadata    []byte

	// A file, unlike a stream, has a footer, which lists its dictionaries and batches.
	footer, dictionaryBlocks, batchBlocks []byte
	// next is the place of the next message: an offset in a stream, or an ordinal in a footer's lists.
	next int64
}

// A message is a schema, a dictionary or a record batch. Its header is valid until the next is read.
type message struct {
	kind    byte
	version int16
	header  table
	offset  int64
	body    extent
}

// An extent is a range of the file.
type extent struct{ start, length int64 }

func openFile(fs storage.FS, name protocol.File, r *account) (*file, error) {
	source, err := fs.Open(r.ctx, name)
	if err != nil {
		return nil, err
	}
	f := &file{File: name, source: source, memory: r, schema: schemaReader{memory: r}}
	if err := guard(name.Path, f.readSchema); err != nil {
		f.close()
		return nil, err
	}
	return f, nil
}

func (f *file) close() {
	for _, pages := range [][]byte{f.window, f.metadata, f.footer} {
		f.memory.Free(pages)
	}
	f.memory.Shrink(f.schema.charged)
	_ = f.source.Close() // nothing was written
}

// heldBytes returns what the open file takes of its reservation.
func (f *file) heldBytes() int64 {
	return int64(cap(f.window)+cap(f.metadata)+cap(f.footer)) + memory.RoundUp(f.schema.charged)
}

func (f *file) readSchema() (err error) {
	if f.window, err = f.memory.Alloc(windowBytes); err != nil {
		return err
	}
	f.window = f.window[:0]
	head := make([]byte, min(f.Size, 8))
	if err := f.read(head, 0); err != nil {
		return err
	}
	switch {
	case bytes.HasPrefix(head, []byte(fileMagic)):
		return f.readFooter()
	case bytes.HasPrefix(head, []byte("FEA1")):
		return sqlerr.New(sqlerr.Unsupported, "Feather version 1 is not supported").WithHint("write it again as version 2, which is an Arrow IPC file")
	case len(head) < 8 || int32At(head, 0) != continuation && (int32At(head, 0) <= 0 || int64(int32At(head, 0)) > min(f.Size, maxMetadataBytes)):
		return sqlerr.New(sqlerr.BadData, "it is not an Arrow IPC file or stream").WithHint("use the reader for its format, and decompress it if it is compressed as a whole")
	}
	m, err := f.nextMessage()
	if err != nil {
		return err
	}
	if m.kind != schemaMessage {
		return corrupt("it does not begin with a schema")
	}
	f.fields, err = f.schema.read(m.header)
	return err
}

func int32At(data []byte, offset int) int32 { return int32(binary.LittleEndian.Uint32(data[offset:])) }

func (f *file) readFooter() (err error) {
	tail := make([]byte, 4+len(fileMagic))
	end := f.Size - int64(len(tail))
	if err := f.read(tail, end); err != nil {
		return err
	}
	if string(tail[4:]) != fileMagic {
		return corrupt("it has no footer, so it was cut short or is still being written")
	}
	length := int64(int32At(tail, 0))
	if err := f.readMetadata(&f.footer, extent{end - length, length}); err != nil {
		return err
	}
	footer := rootTable(f.footer)
	f.dictionaryBlocks, f.batchBlocks = footer.vector(footerDictionaries, blockBytes), footer.vector(footerBatches, blockBytes)
	f.fields, err = f.schema.read(footer.child(footerSchema))
	return err
}

// readMetadata reads into pages that it replaces if they are too few.
func (f *file) readMetadata(pages *[]byte, at extent) (err error) {
	switch {
	case at.length <= 0 || !f.holds(at):
		return corrupt("the metadata at byte %d does not fit in the file, which may have been cut short", at.start)
	case at.length > maxMetadataBytes:
		return sqlerr.New(sqlerr.LimitExceeded, "the metadata at byte %d is larger than %s", at.start, bytesize.Format(maxMetadataBytes))
	case at.length > int64(cap(*pages)):
		f.memory.Free(*pages)
		if *pages, err = f.memory.Alloc(int(at.length)); err != nil {
			return err
		}
	}
	*pages = (*pages)[:at.length]
	return f.read(*pages, at.start)
}

func (f *file) holds(e extent) bool {
	return e.start >= 0 && e.length >= 0 && e.length <= f.Size-e.start
}

// nextMessage returns a message of kind 0 at the end. A file's dictionaries come before all its batches.
func (f *file) nextMessage() (m message, err error) {
	if f.memory.ctx.Err() != nil {
		return m, context.Cause(f.memory.ctx)
	}
	if f.footer == nil {
		if f.next == f.Size { // the end marker is optional
			return m, nil
		}
		if m, err = f.messageAt(f.next); err == nil && m.kind != 0 {
			f.next = m.body.start + m.body.length
		} else if err == nil && m.body.start < f.Size {
			err = sqlerr.New(sqlerr.BadData, "more data follows the end of the stream, at byte %d", m.body.start).WithHint("keep each stream in a file of its own")
		}
		return m, err
	}
	blocks, i, kind := f.dictionaryBlocks, int(f.next), byte(dictionaryMessage)
	if i >= len(blocks)/blockBytes {
		blocks, i, kind = f.batchBlocks, i-len(blocks)/blockBytes, batchMessage
	}
	if i >= len(blocks)/blockBytes {
		return m, nil
	}
	if m, err = f.messageAt(word(blocks, 3*i)); err == nil && m.kind != kind {
		err = corrupt("its footer lists a message at byte %d that is not there", m.offset)
	}
	if err == nil {
		f.next++
	}
	return m, err
}

func (f *file) messageAt(offset int64) (message, error) {
	m := message{offset: offset}
	prefix := make([]byte, 4)
	err := f.read(prefix, offset)
	if offset += 4; err == nil && int32At(prefix, 0) == continuation { // writers before 0.15 left it out
		err, offset = f.read(prefix, offset), offset+4
	}
	length := int64(int32At(prefix, 0))
	if m.body.start = offset + length; err != nil || length == 0 {
		return m, err
	}
	if err := f.readMetadata(&f.metadata, extent{offset, length}); err != nil {
		return m, err
	}
	t := rootTable(f.metadata)
	m.kind, m.version, m.header, m.body.length = t.byte(messageKind), t.int16(messageVersion, 0), t.child(messageHeader), t.int64(messageBodyLength)
	switch {
	case m.version < version4:
		return m, sqlerr.New(sqlerr.Unsupported, "metadata from before Arrow 0.8 is not supported").WithHint("write the file again")
	case m.kind < schemaMessage || m.kind > batchMessage || m.kind == schemaMessage && m.offset > 0:
		return m, corrupt("the message at byte %d is neither a dictionary nor a record batch", m.offset)
	case !f.holds(m.body):
		return m, corrupt("the message at byte %d does not fit in the file, which may have been cut short", m.offset)
	}
	return m, nil
}

// read fills into from an offset. Short reads share a window.
func (f *file) read(into []byte, offset int64) error {
	n := int64(len(into))
	switch {
	case n == 0:
		return nil
	case !f.holds(extent{offset, n}):
		return corrupt("it ends before byte %d, so it may have been cut short", offset+n)
	case offset >= f.windowStart && offset+n <= f.windowStart+int64(len(f.window)):
	case n > windowBytes/4:
		return f.readDirectly(into, offset)
	default:
		f.windowStart, f.window = offset, f.window[:min(windowBytes, f.Size-offset)]
		if err := f.readDirectly(f.window, offset); err != nil {
			f.window = f.window[:0]
			return err
		}
	}
	copy(into, f.window[offset-f.windowStart:])
	return nil
}

func (f *file) readDirectly(into []byte, offset int64) error {
	n, err := f.source.ReadAt(into, offset)
	if n == len(into) {
		return nil
	}
	if err == nil || errors.Is(err, io.EOF) {
		return corrupt("it was truncated while being read")
	}
	return err
}
