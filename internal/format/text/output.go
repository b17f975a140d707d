package text

import (
	"io"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/nested"
)

const (
	flushBytes = 64 << 10
	// pieceBytes is how much of a long value is escaped at a time, and maxExpansion how much that can lengthen it.
	pieceBytes   = 8 << 10
	maxExpansion = 8
)

// An escaper appends the written form of src to dst.
type escaper func(dst, src []byte) []byte

func verbatim(dst, src []byte) []byte { return append(dst, src...) }

// output is a buffer that formats append to. It keeps the first error and drops everything after it.
type output struct {
	w       io.Writer
	buf     []byte
	err     error
	printer nested.Printer
}

func (o *output) flush() error {
	if o.err == nil && len(o.buf) > 0 {
		_, o.err = o.w.Write(o.buf)
	}
	o.buf = o.buf[:0]
	return o.err
}

// makeRoom is called between values.
func (o *output) makeRoom() {
	if len(o.buf) >= flushBytes {
		_ = o.flush() // kept in o.err
	}
}

func (o *output) char(c byte)      { o.buf = append(o.buf, c) }
func (o *output) literal(s string) { o.buf = append(o.buf, s...) }

// escaped writes a value of any length, in pieces that split no character.
func (o *output) escaped(value []byte, escape escaper) {
	for len(value) > pieceBytes && o.err == nil {
		cut := pieceBytes
		for back := range utf8.UTFMax {
			if utf8.RuneStart(value[pieceBytes-back]) {
				cut -= back
				break
			}
		}
		o.buf, value = escape(o.buf, value[:cut]), value[cut:]
		o.makeRoom()
	}
	if o.err == nil {
		o.buf = escape(o.buf, value)
	}
	o.makeRoom()
}

// print hands over, in pieces, the text of a nested value that is not NULL.
func (o *output) print(v *frame.Vector, row int, write func(piece []byte)) {
	o.printer.Print(v.Type, stringAt(v, row), write)
}
