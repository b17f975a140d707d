package csv

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math"

	"golang.org/x/text/transform"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	windowBytes = 1 << 20
	// windowSlack follows the text, for a last line break and for loads of whole blocks.
	windowSlack = 2 * blockBytes
	leastRead   = 16 << 10
)

// A window is the part of a file's text that is in memory.
type window struct {
	fs     storage.FS
	memory *memory.Reservation

	path string
	file *format.Text
	// stream is set if the text can only be read in order.
	stream io.Reader

	// text lies at offset base. What is before pos has been consumed.
	text []byte
	base int64
	pos  int
	// limit is the offset past which reading ahead is likely to be wasted.
	limit int64
	// ended says that text reaches the end of the file, and ends in a line break.
	ended bool

	// If counting, the window has passed over all the text so far, and lines has the breaks up to text[counted].
	counting bool
	counted  int
	lines    lineCount
}

// streamed reports whether a file can only be read from its start.
func streamed(f *protocol.CSVFile) bool { return f.Compression != "none" || transcoded(f.Encoding) }

// open starts at the beginning of a file.
func (w *window) open(ctx context.Context, file protocol.File, found *protocol.CSVFile) (err error) {
	w.close()
	if cap(w.text) != windowBytes {
		w.memory.Free(w.text)
		if w.text, err = w.alloc(ctx, windowBytes); err != nil {
			return err
		}
	}
	if w.file, err = format.OpenText(ctx, w.fs, file, found.Compression, w.memory); err != nil {
		return err
	}
	if transcoded(found.Encoding) {
		w.stream = transform.NewReader(w.file, decoder(found.Encoding))
	} else if w.file.Compressed() {
		w.stream = w.file
	}
	w.moveTo(0)
	w.path, w.limit, w.counting, w.lines = file.Path, math.MaxInt64, true, lineCount{}
	return nil
}

func (w *window) close() {
	if w.file != nil {
		w.file.Close()
	}
	w.file, w.stream = nil, nil
}

func (w *window) alloc(ctx context.Context, n int) (page []byte, err error) {
	err = memory.Retry(ctx, memory.ShortWait, func() (err error) {
		page, err = w.memory.Alloc(n)
		return err
	})
	return page, err
}

// offset returns that of the first byte that is not consumed.
func (w *window) offset() int64 { return w.base + int64(w.pos) }

// moveTo jumps in a file that is not a stream.
func (w *window) moveTo(offset int64) {
	w.text, w.base, w.pos, w.ended, w.counting, w.counted = w.text[:0], offset, 0, false, false, 0
}

// skipTo passes over the text up to an offset.
func (w *window) skipTo(ctx context.Context, offset int64) error {
	for {
		if w.pos = int(min(offset-w.base, int64(len(w.text)))); w.offset() == offset || w.ended {
			return nil
		}
		if err := w.fill(ctx); err != nil {
			return err
		}
	}
}

// fill drops what is consumed, and reads at least as much again as is left, if the file has it.
func (w *window) fill(ctx context.Context) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if w.counting {
		w.line(w.pos)
	}
	kept := w.text[w.pos:]
	if err := w.makeRoom(ctx, kept); err != nil {
		return err
	}
	w.base, w.pos, w.counted = w.offset(), 0, 0
	next := w.base + int64(len(kept))
	want := max(leastRead, len(kept), int(min(w.limit-next, windowBytes))+leastRead)
	n, err := w.read(w.text[len(kept):min(len(kept)+want, cap(w.text)-windowSlack)], next)
	w.text = w.text[:len(kept)+n]
	if !errors.Is(err, io.EOF) {
		return err
	}
	if w.ended = true; len(w.text) > 0 && !isBreak(w.text[len(w.text)-1]) {
		w.text = append(w.text, '\n')
	}
	return nil
}

// makeRoom moves kept to the front of a buffer that it does not nearly fill.
func (w *window) makeRoom(ctx context.Context, kept []byte) error {
	if len(kept)+leastRead <= cap(w.text)-windowSlack {
		w.text = append(w.text[:0], kept...)
		return nil
	}
	// The extra page lets a line whose length is a power of two be seen whole, or found too long, without doubling again.
	larger, err := w.alloc(ctx, cap(w.text)/windowBytes*2*windowBytes+memory.PageSize)
	if err != nil {
		return err
	}
	larger = append(larger[:0], kept...)
	w.memory.Free(w.text)
	w.text = larger
	return nil
}

// read fills p, or returns an error.
func (w *window) read(p []byte, offset int64) (n int, err error) {
	if w.stream == nil {
		return w.file.ReadAt(p, offset)
	}
	if n, err = io.ReadFull(w.stream, p); errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return n, err
}

func isBreak(c byte) bool { return c == '\n' || c == '\r' }

// line returns the number of the line that has text[at]. The window must be counting.
func (w *window) line(at int) int64 {
	if at < w.counted {
		var since lineCount
		since.add(w.text[at:w.counted])
		return w.lines.breaks - since.breaks + 1
	}
	w.lines.add(w.text[w.counted:at])
	w.counted = at
	return w.lines.breaks + 1
}

// A lineCount counts LF, CR and CRLF in text that comes in pieces.
type lineCount struct {
	breaks  int64
	afterCR bool
}

func (c *lineCount) add(text []byte) {
	if len(text) == 0 {
		return
	}
	n := bytes.Count(text, []byte("\n")) - kernel.Bit(c.afterCR && text[0] == '\n')
	if returns := bytes.Count(text, []byte("\r")); returns > 0 {
		n += returns - bytes.Count(text, []byte("\r\n"))
	}
	c.breaks, c.afterCR = c.breaks+int64(n), text[len(text)-1] == '\r'
}
