package csv

import (
	"context"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// A checker finds the bad rows in a scanner's batches.
type checker struct {
	*scanner
	options *protocol.CSV
	layout  *protocol.CSVLayout
	// converters has one for each of the layout's columns.
	converters []converter
	// suspect says that the batch has bytes that are not UTF-8.
	suspect bool
	scratch [longestScalar]byte
}

// A flaw is why a row is bad. It costs nothing until it is explained.
type flaw struct {
	kind  flawKind
	field int
}

type flawKind uint8

const (
	sound flawKind = iota
	flawedQuote
	flawedWidth
	flawedEncoding
	flawedValue
)

// openFile starts at the beginning of one of a source's files.
func (c *checker) openFile(ctx context.Context, source *protocol.Source, file int) error {
	found := &source.CSV.Files[file]
	if err := c.open(ctx, source.Files[file], found); err != nil {
		return err
	}
	if layout := &source.CSV.Layouts[found.Layout]; c.layout != layout {
		c.options, c.layout, c.converters = source.CSV, layout, c.converters[:0]
		for i := range layout.Columns {
			c.converters = append(c.converters, converter{CSVColumn: &layout.Columns[i], options: source.CSV, scratch: c.scratch[:]})
		}
	}
	c.setDialect(c.layout.CSVDialect)
	c.width = c.layout.Width
	return nil
}

// wellFormed is called for each batch. It reports true if no row of it has a flaw in its shape.
func (c *checker) wellFormed() bool {
	c.suspect = c.index.high && c.found.Encoding != windows1252 && !utf8.Valid(c.text[c.start:c.pos])
	return c.regular && !c.suspect && c.width == len(c.layout.Columns)
}

func (c *checker) shapeFlaw(r record) flaw {
	fields, columns := int(r.fields), len(c.layout.Columns)
	switch {
	case r.stray:
		return flaw{kind: flawedQuote, field: c.strayField(r)}
	case fields > c.width, fields < columns && !c.options.NullPadding:
		return flaw{kind: flawedWidth, field: fields}
	}
	for i := columns; i < fields; i++ {
		if value, _ := c.field(r, i); len(trim(value)) > 0 {
			return flaw{kind: flawedWidth, field: fields}
		}
	}
	for i := 0; c.suspect && i < fields; i++ {
		if !utf8.Valid(c.raw(r, i)) {
			return flaw{kind: flawedEncoding, field: i}
		}
	}
	return flaw{}
}

func (c *checker) strayField(r record) (field int) {
	now := atLine
	for _, b := range c.rowText(r) {
		m := c.moves[now&7][b]
		if m&strays != 0 {
			break
		}
		now, field = state(m&stateBits), field+kernel.Bit(m&endsField != 0)
	}
	return field
}

// anyFlaw also looks at every value, so that the same rows are bad whichever columns a query reads.
func (c *checker) anyFlaw(r record) flaw {
	if f := c.shapeFlaw(r); f.kind != sound {
		return f
	}
	for i := range c.converters {
		if convert := &c.converters[i]; !convert.takesAnything() {
			if _, ok := convert.value(c.field(r, i)); !ok {
				return flaw{kind: flawedValue, field: i}
			}
		}
	}
	return flaw{}
}

// explain returns the column to blame, if there is one, and the cause.
func (c *checker) explain(r record, f flaw) (column string, cause *sqlerr.Error) {
	if f.field < len(c.layout.Columns) {
		column = c.layout.Columns[f.field].Name
	}
	switch f.kind {
	case flawedQuote:
		return column, strayText()
	case flawedWidth:
		return column, wrongWidth(f.field, len(c.layout.Columns))
	case flawedEncoding:
		return column, notUTF8(c.raw(r, f.field))
	}
	value, _ := c.field(r, f.field)
	return column, badValue(&c.layout.Columns[f.field], value)
}

func (c *checker) failure(ctx context.Context, r record, f flaw) error {
	column, cause := c.explain(r, f)
	if column != "" {
		cause = inColumn(column, cause)
	}
	return c.errorAt(ctx, c.base+int64(c.startOf(r)), cause)
}
