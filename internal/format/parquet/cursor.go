package parquet

import (
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

// A cursor is one column's place in a row group. It follows the page headers as the Reader
// advances, but reads and decodes only what it is asked to load.
type cursor struct {
	reader *Reader
	column *column
	chunk  *chunk
	walk   pageWalk
	// entries is the number of the chunk's values, NULLs included. It is that of its rows unless the column repeats.
	entries int64
	// locations is started, from locationsAt, when pages are first passed over. leapt says that some were.
	locations   offsetIndex
	locationsAt int64
	leapt       bool

	// The current page holds the entries from pageStart up to pageEnd.
	header             header
	pageStart, pageEnd int64
	// batchLimit is the most entries to decode at once. It is lowered for a page that is streamed.
	batchLimit int64
	stream     *pageStream
	// opened says that the page has been read, and that the decoders are at row.
	opened bool
	row    int64
	// region is the column's part of the arena, for the dictionary and the page.
	region arena
	page   buffer

	dictionary          dictionary
	levels, repetitions hybrid
	values              valueDecoder
	codes               codeDecoder
	batch               batch
	excerpt             excerpt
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

// init takes the buffers for batches of up to capacity entries.
func (c *cursor) init(r *Reader, b *frame.Bundle, capacity int) {
	b.Charge(int64(unsafe.Sizeof(cursor{}) + unsafe.Sizeof(column{})))
	c.reader = r
	c.values.scratch = kernel.Bytes(frame.Scratch[extent](b, capacity))
	c.codes.unpacked = kernel.As[int32](c.values.scratch)
	c.batch.valid = frame.Scratch[uint64](b, (capacity+63)/64)
	c.locations.window = frame.Scratch[byte](b, locationWindow)[:0:locationWindow]
	for _, buffer := range c.buffers() {
		buffer.memory = &r.workspace
	}
}

func (c *cursor) capacity() int { return len(c.values.scratch) / int(unsafe.Sizeof(extent{})) }

func (c *cursor) buffers() [6]*buffer {
	return [...]*buffer{&c.page, &c.dictionary.page, &c.dictionary.converted, &c.values.built, &c.values.text, &c.excerpt.buffer}
}

func (c *cursor) start(f *File, group int, column *column) {
	c.closeStream()
	c.column, c.row, c.pageEnd, c.leapt, c.batchLimit = column, 0, 0, false, int64(c.capacity())
	c.dictionary.header, c.dictionary.values, c.locations.chunk = header{}, nil, nil
	if column.isAbsent() {
		c.pageEnd = f.rows[group]
	} else {
		c.chunk, c.locationsAt = f.chunk(group, column.leaf), f.indexPlace(group, column.leaf).locations
		c.walk, c.entries = *f.pages(c.chunk, c.reader.headers), c.chunk.values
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

// rewind goes back to the start of the chunk, and keeps the dictionary.
func (c *cursor) rewind() {
	c.walk.offset, c.row, c.pageEnd, c.leapt, c.locations.chunk = c.chunk.start, 0, 0, false, nil
}

// nextHeader reads a page's header, and takes note of a dictionary.
func (c *cursor) nextHeader() (header, error) {
	h, err := c.walk.next()
	if err == nil && h.kind == dictionaryPage && h != c.dictionary.header {
		if c.pageEnd > 0 || c.leapt || c.dictionary.header.kind == dictionaryPage {
			return h, corrupt("a dictionary page is not the first of its chunk")
		}
		c.dictionary.place(c.column, h, &c.region)
		c.page.assign(c.region)
	}
	return h, err
}

// nextPage moves to the next data page that has entries, without reading it.
func (c *cursor) nextPage() error {
	for {
		h, err := c.nextHeader()
		if err != nil {
			return err
		}
		if h.isData() && h.values > 0 {
			c.header, c.row, c.pageStart, c.pageEnd, c.opened = h, c.pageEnd, c.pageEnd, c.pageEnd+int64(h.values), false
			if c.batchLimit = int64(c.capacity()); c.streamsPage() {
				c.batchLimit = min(c.batchLimit, 1+int64(h.values)*frame.MaxBytes/int64(h.uncompressed))
			}
			if c.pageEnd > c.entries {
				return corrupt("the pages have more values than their row group")
			}
			return nil
		}
	}
}

// streamsPage reports whether the current page is decoded through a window.
func (c *cursor) streamsPage() bool {
	return c.column.streams(&c.header, c.chunk.codec, c.reader.layout.heldBytes)
}

// isAtEnd reports whether the current page is the last. A leap loses count of a repeated column's entries.
func (c *cursor) isAtEnd() bool {
	return c.pageEnd == c.entries || c.leapt && c.walk.offset >= c.chunk.start+c.chunk.compressed
}

// moveTo makes a later page, which holds the given row, the current one. The column does not repeat.
func (c *cursor) moveTo(row int64) (err error) {
	if row > c.pageEnd {
		_, err = c.leap(row)
	}
	for err == nil && row >= c.pageEnd {
		err = c.nextPage()
	}
	return err
}

// leap uses the offset index to make the page that holds a row the next one, and returns that page's first row.
// It returns 0 if the page is the current one or the chunk's first, or if there is no index.
func (c *cursor) leap(row int64) (int64, error) {
	x := &c.locations
	if c.locationsAt == 0 {
		return 0, nil
	}
	if x.chunk == nil && !x.start(c.reader.file, c.chunk, c.locationsAt, c.reader.rows) || !x.seek(row) {
		c.locationsAt = 0
		return 0, unlessCorrupt(x.err)
	}
	if x.current.row == 0 || x.current.offset < c.walk.offset {
		return 0, nil
	}
	if c.walk.offset == c.chunk.start {
		if _, err := c.nextHeader(); err != nil {
			return 0, err
		}
	}
	if c.column.repeats == 0 {
		c.pageEnd = x.current.row
	}
	c.walk.offset, c.row, c.leapt = x.current.offset, c.pageEnd, true
	return x.current.row, nil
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
		if err := c.advance(int(min(start-c.row, c.batchLimit))); err != nil {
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
	if c.column.optional() {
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
