package parquet

import (
	"hash/crc32"
	"time"
)

// PageTime returns the time spent so far on reading and decompressing pages.
func (r *Reader) PageTime() time.Duration { return r.pageTime }

// readPage returns the uncompressed bytes of a page, which it puts in a buffer.
func (r *Reader) readPage(h *header, c codec, numeric bool, into *buffer) ([]byte, error) {
	defer func(start time.Time) { r.pageTime += time.Since(start) }(time.Now())
	if c == uncompressed || h.raw {
		return r.readBody(h, into)
	}
	body, err := r.readBody(h, &r.input)
	if err != nil {
		return nil, err
	}
	page, err := into.get(h.uncompressed)
	if err != nil {
		return nil, err
	}
	levels := copy(page, body[:h.repetitionBytes+h.levelBytes])
	return page, r.decompressor.decompress(c, page[levels:], body[levels:], numeric)
}

func (r *Reader) readBody(h *header, into *buffer) ([]byte, error) {
	body, err := into.get(h.compressed)
	if err == nil {
		err = readAt(r.file.source, body, h.body)
	}
	if err == nil && h.hasChecksum && crc32.ChecksumIEEE(body) != h.checksum {
		err = errChecksum(h)
	}
	return body, err
}

func errChecksum(h *header) error { return corrupt("the page at byte %d fails its checksum", h.body) }

func (c *cursor) hasCodes() bool {
	return c.header.encoding == encDictionary || c.header.encoding == encPlainDictionary
}

// openPage reads the current page and sets the decoders to its first row.
func (c *cursor) openPage() (err error) {
	var page []byte
	if c.streamsPage() {
		err = c.openStream()
	} else if page, err = c.reader.readPage(&c.header, c.chunk.codec, c.column.stride > 0 && c.header.encoding == encPlain, &c.page); err == nil {
		err = c.openDecoders(page)
	}
	c.opened, c.row, c.batch.start = err == nil, c.pageStart, -1
	return err
}

func (c *cursor) openDecoders(page []byte) error {
	page, err := c.openLevels(page)
	switch {
	case err != nil || c.column.levelsOnly:
	case c.hasCodes():
		err = c.codes.open(page, c.dictionary.header.values)
	case len(page) == 0:
		err = c.values.open(c.column, encPlain, page) // a page of NULLs may lack its encoding's header
	default:
		err = c.values.open(c.column, c.header.encoding, page)
	}
	return err
}

// openLevels takes the repetition and definition levels off the front of a page.
func (c *cursor) openLevels(page []byte) (rest []byte, err error) {
	h := &c.header
	if h.kind == dataPageV2 {
		c.repetitions = levelsIn(page[:h.repetitionBytes], c.column.repeats)
		c.levels = levelsIn(page[h.repetitionBytes:][:h.levelBytes], c.column.defined)
		return page[h.repetitionBytes+h.levelBytes:], nil
	}
	if c.repetitions, page, err = cutLevels(page, h.repetitionEncoding, c.column.repeats, h.values); err == nil {
		c.levels, page, err = cutLevels(page, h.levelEncoding, c.column.defined, h.values)
	}
	return page, err
}
