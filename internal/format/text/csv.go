package text

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// csvLayout follows RFC 4180, with a line feed after each row.
type csvLayout struct {
	*output
	columns   []types.Column
	header    bool
	delimiter byte
	null      []byte
	// special marks the bytes that make a field need quotes.
	special [256]bool
	// usual says that neither the delimiter nor the NULL text can be mistaken for part of a scalar or a bytea.
	usual   bool
	scratch []byte
}

func newCSV(out *output, columns []types.Column, options Options) (layout, error) {
	const reserved = "\"\r\n"
	c := &csvLayout{output: out, columns: columns, header: options.Header, delimiter: options.Delimiter, null: []byte(options.Null)}
	if c.delimiter == 0 {
		c.delimiter = ','
	}
	if c.delimiter >= utf8.RuneSelf || strings.IndexByte(reserved, c.delimiter) >= 0 {
		return nil, sqlerr.New(sqlerr.BadParameter, "the CSV delimiter must be an ASCII character other than a quote or a line break")
	}
	for _, b := range append([]byte(reserved), c.delimiter) {
		c.special[b] = true
	}
	if c.hasSpecial(c.null) {
		return nil, sqlerr.New(sqlerr.BadParameter, "the CSV text for NULL, %q, must not hold the delimiter, a quote or a line break", options.Null)
	}
	c.usual = len(c.null) == 0 && strings.IndexByte(",;|\t", c.delimiter) >= 0
	return c, nil
}

func (c *csvLayout) begin() {
	if !c.header {
		return
	}
	for i, column := range c.columns {
		if i > 0 {
			c.char(c.delimiter)
		}
		c.field([]byte(column.Name))
	}
	c.char('\n')
}

func (c *csvLayout) rows(f *frame.Frame) {
	for row := 0; row < f.Len && c.err == nil; row++ {
		for i, v := range f.Columns {
			if i > 0 {
				c.char(c.delimiter)
			}
			c.value(v, row)
		}
		c.char('\n')
	}
}

func (*csvLayout) end() {}

func (c *csvLayout) value(v *frame.Vector, row int) {
	switch {
	case !v.Valid.Has(row):
		c.escaped(c.null, verbatim)
	case v.Type == types.Bytes:
		c.hexField(stringAt(v, row))
	case v.Type.IsNested():
		c.char('"')
		c.print(v, row, func(piece []byte) { c.escaped(piece, doubleQuotes) })
		c.char('"')
	case isString(v.Type):
		c.field(stringAt(v, row))
	case c.usual:
		c.buf = appendScalar(c.buf, v, row)
		c.makeRoom()
	default:
		c.scratch = appendScalar(c.scratch[:0], v, row)
		c.field(c.scratch)
	}
}

func (c *csvLayout) field(value []byte) {
	// PostgreSQL takes a bare \. for the end of the data.
	if len(value) > 0 && !c.hasSpecial(value) && !bytes.Equal(value, c.null) && string(value) != `\.` {
		c.escaped(value, verbatim)
		return
	}
	c.char('"')
	c.escaped(value, doubleQuotes)
	c.char('"')
}

func (c *csvLayout) hexField(value []byte) {
	quote := ""
	if !c.usual {
		quote = `"`
	}
	c.literal(quote)
	c.literal(hexPrefix)
	c.escaped(value, hex.AppendEncode)
	c.literal(quote)
}

func (c *csvLayout) hasSpecial(value []byte) bool {
	for _, b := range value {
		if c.special[b] {
			return true
		}
	}
	return false
}

func doubleQuotes(dst, src []byte) []byte {
	for {
		i := bytes.IndexByte(src, '"')
		if i < 0 {
			return append(dst, src...)
		}
		dst, src = append(append(dst, src[:i+1]...), '"'), src[i+1:]
	}
}
