package parquet

import (
	"math/bits"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

// A cursor is one column's place in a row group. It follows the page headers as the Reader
// advances, but reads and decodes only what it is asked to load.
type cursor struct {
	reader *Reader
	column *column
	codec  codec
	walk   pageWalk

	// The current page holds the rows from pageStart up to pageEnd.
	header             header
	pageStart, pageEnd int64
	// opened says that the page has been read, and that the decoders are at row.
	opened bool
	row    int64
	// region is the column's part of the arena, for the dictionary and the page.
	region arena
	page   buffer

	dictionary dictionary
	levels     hybrid
	values     valueDecoder
	codes      codeDecoder
	batch      batch
	excerpt    excerpt
}

// A batch is the rows that were last decoded.
type batch struct {
	start      int64
	rows, held int
	// valid is set if held, the number of rows with a value, is below rows.
	valid frame.Bitmap
	// values is unused in a page of dictionary codes.
	values run
}

func (c *cursor) init(r *Reader, b *frame.Bundle) {
	c.reader = r
	c.values.scratch = kernel.Bytes(frame.Scratch[extent](b, b.Rows()))
	c.codes.unpacked = kernel.As[int32](c.values.scratch)
	c.batch.valid = frame.Scratch[uint64](b, (b.Rows()+63)/64)
	for _, buffer := range c.buffers() {
		buffer.memory = &r.workspace
	}
}

func (c *cursor) buffers() [6]*buffer {
	return [...]*buffer{&c.page, &c.dictionary.page, &c.dictionary.converted, &c.values.built, &c.values.text, &c.excerpt.buffer}
}

func (c *cursor) start(f *File, group, position int) {
	k := f.chunk(group, position)
	c.column, c.codec, c.walk = &f.columns[position], k.codec, *f.pages(k, c.reader.headers)
	c.pageEnd, c.dictionary.header, c.dictionary.values = 0, header{}, nil
	if c.column.conversion == allNull {
		c.pageEnd = f.rows[group]
	}
	for _, buffer := range c.buffers() {
		buffer.assign(nil)
	}
}

// assign gives the column its memory for a row group. With room for excerpts, it shares the region with the others.
func (c *cursor) assign(region arena, n need, excerpts []byte) {
	c.values.built.assign(region.take(n.built))
	c.values.text.assign(region.take(n.text))
	c.region = region
	c.page.assign(region)
	c.excerpt.reset(excerpts)
}

// nextPage moves to the next data page that has rows, without reading it.
func (c *cursor) nextPage() error {
	for {
		h, err := c.walk.next()
		switch {
		case err != nil:
			return err
		case h.kind == dictionaryPage:
			if c.pageEnd > 0 || c.dictionary.header.kind == dictionaryPage {
				return corrupt("a dictionary page is not the first of its chunk")
			}
			c.dictionary.place(c.column, h, &c.region)
			c.page.assign(c.region)
		case h.isData() && h.values > 0:
			c.header, c.pageStart, c.pageEnd, c.opened = h, c.pageEnd, c.pageEnd+int64(h.values), false
			if c.pageEnd > c.reader.rows {
				return corrupt("the pages have more values than their row group has rows")
			}
			return nil
		}
	}
}

func (c *cursor) hasCodes() bool {
	return c.header.encoding == encDictionary || c.header.encoding == encPlainDictionary
}

// openPage reads the current page and sets the decoders to its first row.
func (c *cursor) openPage() error {
	page, err := c.reader.readPage(&c.header, c.codec, c.column.stride > 0 && c.header.encoding == encPlain, &c.page)
	if err == nil {
		page, err = c.openLevels(page)
	}
	switch {
	case err != nil:
	case c.hasCodes():
		err = c.codes.open(page, c.dictionary.header.values)
	case len(page) == 0:
		err = c.values.open(c.column, encPlain, page) // a page of NULLs may lack its encoding's header
	default:
		err = c.values.open(c.column, c.header.encoding, page)
	}
	c.opened, c.row, c.batch.start = err == nil, c.pageStart, -1
	return err
}

// openLevels takes the definition levels off the front of a page.
func (c *cursor) openLevels(page []byte) (rest []byte, err error) {
	var levels []byte
	switch h := &c.header; {
	case h.kind == dataPageV2:
		levels, rest = page[h.repetitionBytes:][:h.levelBytes], page[h.repetitionBytes+h.levelBytes:]
	case !c.column.optional:
		rest = page
	case h.levelEncoding == encRLE:
		levels, rest, err = cutPrefixed(page)
	case h.levelEncoding == encBitPacked && (h.values+7)/8 <= len(page):
		levels, rest = page[:(h.values+7)/8], page[(h.values+7)/8:]
		for i, b := range levels {
			levels[i] = bits.Reverse8(b)
		}
		c.levels = packedBits(levels)
		return rest, nil
	default:
		err = corrupt("a page has invalid definition levels")
	}
	c.levels = hybrid{data: levels, width: 1, limit: 2}
	return rest, err
}

// seek makes the batch n rows of the current page, which are the batch already or come after it.
func (c *cursor) seek(start int64, n int) error {
	if !c.opened {
		if err := c.openPage(); err != nil {
			return err
		}
	}
	if c.batch.start == start {
		return nil
	}
	for c.row < start {
		if err := c.advance(int(min(start-c.row, int64(c.reader.maxRows)))); err != nil {
			return err
		}
	}
	return c.advance(n)
}

// advance makes the next n rows the batch.
func (c *cursor) advance(n int) (err error) {
	b := &c.batch
	b.start, b.rows, b.held = c.row, n, n
	c.row += int64(n)
	if c.column.optional {
		b.held, err = c.levels.readBits(b.valid, n)
	}
	switch {
	case err != nil || b.held == 0:
	case c.hasCodes():
		c.codes.advance(b.held)
	default:
		b.values, err = c.values.take(b.held)
	}
	c.opened = err == nil
	return err
}
