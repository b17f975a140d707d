package json

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"math"

	"golang.org/x/text/encoding/unicode"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	bufferBytes = 1 << 20
	// overrunBytes is read past the end of a split, in the hope of finishing its last line.
	overrunBytes = 16 << 10
	// lookahead is the furthest that the scanner looks beyond a place at which it fails.
	lookahead = len(`\ud83d\ude00`)
	// wholeFile is the end of a range that is not split.
	wholeFile = math.MaxInt64
)

// An input is a window on a file's text, which moves from value to value.
type input struct {
	scanner
	options *protocol.JSON
	memory  *memory.Reservation
	page    []byte
	// pageBytes is the usual size of page, if that is not bufferBytes.
	pageBytes int64

	ctx  context.Context
	file protocol.File
	// source is nil under a LineDecoder, which sets stream itself.
	source *format.Text
	stream io.Reader
	// plain says that the text is the file's own bytes, so that it can be read from anywhere.
	plain, atEnd bool

	// The input has the lines that begin before limit. offset is that of the window, which has been taken up to next.
	limit, offset int64
	next          int
	layout        protocol.JSONLayout
	state         state
	// rowBytes is how much of the text since seek has been in rows.
	rowBytes int64

	// Line breaks from countedFrom up to the window have been counted. lineStart follows the last of them.
	countedFrom, lineBreaks, lineStart int64
}

// open starts on a file, and reads none of its text.
func (in *input) open(ctx context.Context, fs storage.FS, file protocol.File) (err error) {
	in.closeFile()
	in.ctx, in.file = ctx, file
	in.source, err = format.OpenText(ctx, fs, file, in.options.Compression, in.memory)
	return err
}

// seek moves to the lines that begin from start up to limit. Unless the file is plain it can only start once, at 0.
func (in *input) seek(start, limit int64, layout protocol.JSONLayout) {
	in.limit, in.offset, in.layout, in.state = limit, max(start-1, 0), layout, between
	if start > 0 {
		in.state = inOthersLine
	}
	in.text, in.next, in.atEnd, in.stream, in.rowBytes = nil, 0, false, nil, 0
	in.countedFrom, in.lineBreaks, in.lineStart = in.offset, 0, 0
}

// startStream tells UTF-16 by its byte-order mark, or by the zero half of the first character, which is ASCII.
func (in *input) startStream() error {
	in.plain = !in.source.Compressed()
	var stream io.Reader = in.source
	if in.plain {
		stream = io.NewSectionReader(in.source, in.offset, in.file.Size-in.offset)
	}
	if in.offset == 0 {
		head := make([]byte, 2)
		n, err := io.ReadFull(stream, head)
		if err != nil && !isEnd(err) {
			return err
		}
		stream = io.MultiReader(bytes.NewReader(head[:n]), stream)
		if mark := string(head); n == 2 && (mark == "\xff\xfe" || mark == "\xfe\xff" || (head[0] == 0) != (head[1] == 0)) {
			order := unicode.Endianness(head[1] == 0)
			stream, in.plain = unicode.UTF16(order, unicode.UseBOM).NewDecoder().Reader(stream), false
		}
	}
	in.stream = stream
	return nil
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// fill drops what has been taken, and reads on.
func (in *input) fill() error {
	if in.ctx.Err() != nil {
		return context.Cause(in.ctx)
	}
	if in.source != nil {
		passed := in.offset + int64(in.next) - in.countedFrom
		if err := in.source.CheckFiller(passed-in.rowBytes, passed); err != nil {
			return err
		}
	}
	if in.stream == nil {
		if err := in.startStream(); err != nil {
			return err
		}
	}
	kept, err := in.slide()
	if err != nil {
		return err
	}
	want := int64(len(in.page) - padding)
	if ahead := in.limit - in.offset; ahead < want {
		want = min(want, max(ahead, 2*int64(kept))+overrunBytes)
	}
	n, err := io.ReadFull(in.stream, in.page[kept:want])
	if in.atEnd = isEnd(err); err != nil && !in.atEnd {
		return err
	}
	in.setText(in.page, kept+n)
	if in.layout == protocol.JSONAuto {
		in.layout = in.detectLayout()
	}
	in.oneLine = in.layout == protocol.JSONLines
	return nil
}

// slide moves what has not been taken to the front of a page that has room for as much again, and returns its length.
func (in *input) slide() (kept int, err error) {
	taken, rest := in.text[:in.next], in.text[in.next:]
	size := min(2*int64(len(rest)), in.options.MaxValueBytes)
	if in.plain {
		size = min(size, in.file.Size-in.offset-int64(in.next))
	}
	page := in.page
	if size = max(cmp.Or(in.pageBytes, bufferBytes), memory.RoundUp(max(size, int64(len(rest)))+2*padding)); size != int64(len(page)) {
		if page, err = in.allocate(int(size)); err != nil {
			return 0, err
		}
		defer in.memory.Free(in.page)
	}
	if breaks := bytes.Count(taken, newline); breaks > 0 {
		in.lineBreaks, in.lineStart = in.lineBreaks+int64(breaks), in.offset+int64(bytes.LastIndexByte(taken, '\n'))+1
	}
	in.page, in.offset, in.next = page, in.offset+int64(in.next), 0
	return copy(page, rest), nil
}

// allocate waits a little for others to give memory back, since a row cannot spill.
func (in *input) allocate(n int) (page []byte, err error) {
	err = memory.Retry(in.ctx, memory.ShortWait, func() (err error) {
		page, err = in.memory.Alloc(n)
		return err
	})
	return page, format.Within(in.file.Path, err)
}

var newline = []byte{'\n'}

// locate returns the line and the byte in that line, both from 1, of an offset in the window.
// Only now are the lines of earlier splits counted. If that fails the line is 0.
func (in *input) locate(i int) (line, column int64) {
	before := in.text[:min(i, len(in.text))]
	line, lineStart := 1+in.lineBreaks+int64(bytes.Count(before, newline)), in.lineStart
	if last := bytes.LastIndexByte(before, '\n'); last >= 0 {
		lineStart = in.offset + int64(last) + 1
	}
	chunk := make([]byte, min(in.countedFrom, 256<<10))
	for offset := int64(0); offset < in.countedFrom; offset += int64(len(chunk)) {
		chunk = chunk[:min(int64(len(chunk)), in.countedFrom-offset)]
		if _, err := in.source.ReadAt(chunk, offset); err != nil || in.ctx.Err() != nil {
			return 0, 0
		}
		line += int64(bytes.Count(chunk, newline))
	}
	return line, in.offset + int64(len(before)) - lineStart + 1
}

func (in *input) closeFile() {
	if in.source != nil {
		in.source.Close()
		in.source = nil
	}
}
