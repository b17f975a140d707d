package parquet

import (
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

// A dictionary is a chunk's dictionary page, which is read when the first code is.
type dictionary struct {
	header          header
	page, converted buffer
	values          *frame.Dictionary
	// longest is the size of the longest string, in a nested column.
	longest int
}

// place notes the page and takes its room from the column's region.
func (d *dictionary) place(c *column, h header, region *arena) {
	d.header = h
	d.page.assign(region.take(padded(int64(h.uncompressed) + 1)))
	d.converted.assign(region.take(c.dictionaryBytes(int64(h.values))))
}

func (c *cursor) loadDictionary() (*frame.Dictionary, error) {
	d := &c.dictionary
	if d.values != nil {
		return d.values, nil
	}
	n := d.header.values
	switch {
	case n == 0:
		return nil, corrupt("a page refers to a dictionary that is missing or empty")
	case d.header.encoding != encPlain && d.header.encoding != encPlainDictionary:
		return nil, unsupported("a dictionary in encoding %d", d.header.encoding)
	}
	data, err := c.reader.readPage(&d.header, c.chunk.codec, c.column.stride > 0, &d.page)
	if err != nil {
		return nil, err
	}
	if c.column.physical != physBoolean && n*c.column.leastBytes() > len(data) {
		return nil, errValuesEnd()
	}
	if !c.column.isAsIs() {
		if data, err = c.convertDictionary(data, n); err != nil {
			return nil, err
		}
	}
	if err := c.column.checkRange(data, n); err != nil {
		return nil, err
	}
	d.values = frame.NewDictionary(c.column.typ, data, n)
	if d.longest = 0; c.column.nested && c.column.conversion == toView {
		for _, view := range frame.Values[frame.View](d.values.Values) {
			d.longest = max(d.longest, view.Len())
		}
	}
	return d.values, nil
}

// convertDictionary uses the column's value decoder, which is idle in a page of codes.
func (c *cursor) convertDictionary(page []byte, n int) ([]byte, error) {
	width := c.column.typ.Width()
	converted, err := c.dictionary.converted.get(int(c.column.dictionaryBytes(int64(n))) - padding)
	if err == nil {
		err = c.values.open(c.column, encPlain, page)
	}
	for done := 0; done < n && err == nil; done += c.capacity() {
		var values run
		step := min(n-done, c.capacity())
		if values, err = c.values.takePhysical(step); err != nil {
			break
		}
		if c.column.conversion == fromUUID {
			values = formatUUIDs(converted[n*width+done*uuidTextBytes:], values.data)
		}
		err = c.column.convert(converted[done*width:], &values, frame.Range(0, step))
	}
	return converted, err
}

// A codeDecoder reads a page of dictionary codes. Moving over a batch that nobody loads costs nothing.
type codeDecoder struct {
	// The batch is count codes from first on. behind is at or before its start, ahead at or before its end.
	behind, ahead hybrid
	first, count  int
	// unpacked holds the batch's codes if isUnpacked is set.
	unpacked   []int32
	isUnpacked bool
}

func (d *codeDecoder) open(page []byte, dictionarySize int) error {
	codes := hybrid{limit: uint32(dictionarySize)}
	if len(page) > 0 {
		if codes.width, codes.data = int(page[0]), page[1:]; codes.width > 32 {
			return errBadCode()
		}
	}
	d.behind, d.ahead, d.first, d.count = codes, codes, 0, 0
	return nil
}

func (d *codeDecoder) advance(n int) {
	d.behind, d.first, d.count, d.isUnpacked = d.ahead, d.first+d.count, n, false
}

// load writes the picked codes of the batch, or all of them if picks is nil.
func (d *codeDecoder) load(dst, picks []int32) error {
	// Below one in sparseShare, finding each code beats unpacking all.
	const sparseShare = 16
	if picks == nil || !d.isUnpacked {
		if err := d.behind.skip(d.first - d.behind.done); err != nil {
			return err
		}
		d.ahead = d.behind
		switch {
		case picks == nil:
			return d.ahead.read(dst)
		case len(picks)*sparseShare < d.count && slices.IsSorted(picks):
			return d.ahead.pick(dst, picks)
		}
		if err := d.ahead.read(d.unpacked[:d.count]); err != nil {
			return err
		}
		d.isUnpacked = true
	}
	kernel.Gather(dst, d.unpacked, picks)
	return nil
}
