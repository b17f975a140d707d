package writer

import (
	"context"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/memory"
)

const (
	// pageBytes bounds a page before compression, unless it holds a single value.
	pageBytes = 512 << 10
	// segmentOverhead is the most that a segment adds to a page beyond its values and validity bits.
	segmentOverhead = 64

	codeBytes       = 4 * groupRows
	compressedBytes = pageBytes + memory.PageSize
	encoderBytes    = outputBytes + pageBytes + compressedBytes + codeBytes + dictionaryBytes
)

// An encoder turns gathered columns into chunks of version 1 pages.
type encoder struct {
	memory   *memory.Reservation
	codec    codec
	compress compressor
	out      output

	page, compressed []byte
	// large stands in for compressed while the row group holds a value longer than a page.
	large      []byte
	dictionary dictionary
	codes      []int32
	// chunk describes the chunk being written.
	chunk chunkMetadata
}

func (e *encoder) open() error {
	buffer, err := e.memory.Alloc(encoderBytes)
	if err != nil {
		return err
	}
	e.out.buffer, buffer = buffer[:0:outputBytes], buffer[outputBytes:]
	e.page, e.compressed = buffer[:0:pageBytes], buffer[pageBytes:][:compressedBytes:compressedBytes]
	buffer = buffer[pageBytes+compressedBytes:]
	e.codes, e.dictionary = kernel.As[int32](buffer[:codeBytes]), newDictionary(buffer[codeBytes:])
	e.compress, err = e.codec.open()
	return err
}

// allowFor makes sure that a segment of the given size can be compressed. On error nothing has changed.
func (e *encoder) allowFor(size int) error {
	if e.codec.id == format.Uncompressed || compressedBound(size) <= max(len(e.compressed), len(e.large)) {
		return nil
	}
	larger, err := e.memory.Alloc(compressedBound(size))
	if err == nil {
		e.releaseLarge()
		e.large = larger
	}
	return err
}

func (e *encoder) releaseLarge() {
	e.memory.Free(e.large)
	e.large = nil
}

func (e *encoder) writeChunk(ctx context.Context, c *column) (chunkMetadata, error) {
	e.chunk = chunkMetadata{
		Type: c.element.Type.V, PathInSchema: c.path, Codec: e.codec.id,
		Encoding: []format.Encoding{format.Plain, format.RLE},
	}
	var values [][]byte
	for i := range c.segments {
		if c.segments[i].count > 0 {
			values = append(values, c.segments[i].values())
		}
	}
	rows, count := totals(c.segments)
	gathered := values
	var codes []int32
	var err error
	room := e.roomForCodes(count)
	if count > len(e.codes) {
		defer e.memory.Free(kernel.Bytes(room))
	}
	if d := &e.dictionary; room != nil && d.build(values, room, count, c.width) {
		values, codes = [][]byte{d.plain}, d.codes
		err = e.writeDictionary()
	}
	e.chunk.NumValues, e.chunk.Statistics.NullCount, e.chunk.DataPageOffset = int64(rows), int64(rows-count), e.out.offset
	var b bounds
	if count > 0 {
		b = c.bounds(values)
	}
	for rest := c.segments; len(rest) > 0 && err == nil; {
		n := c.segmentsInPage(rest)
		if err = context.Cause(ctx); err == nil {
			codes, err = e.writeData(c, rest[:n], codes)
		}
		rest = rest[n:]
	}
	if b.nans > 0 && codes != nil {
		b.nans = c.bounds(gathered).nans // the dictionary has each only once
	}
	e.chunk.Statistics.setBounds(e.chunk.Type, b)
	c.summary.add(c.typ, &e.chunk, b)
	return e.chunk, err
}

// roomForCodes borrows for a chunk of more than the usual values. It returns nil if that is refused.
func (e *encoder) roomForCodes(count int) []int32 {
	if count <= len(e.codes) {
		return e.codes
	}
	buffer, err := e.memory.Alloc(4 * count)
	if err != nil {
		return nil
	}
	return kernel.As[int32](buffer)
}

func totals(segments []segment) (rows, count int) {
	for i := range segments {
		rows, count = rows+segments[i].rows, count+segments[i].count
	}
	return rows, count
}

func (c *column) segmentsInPage(segments []segment) int {
	size := 0
	for i := range segments {
		if size += c.usedBytes(&segments[i]) + segmentOverhead; size > pageBytes {
			return max(i, 1)
		}
	}
	return len(segments)
}

func (e *encoder) writeDictionary() error {
	e.chunk.DictionaryPageOffset, e.chunk.Encoding = e.out.offset, append(e.chunk.Encoding, format.RLEDictionary)
	return e.writePage(e.dictionary.plain, format.PageHeader{
		Type:                 format.DictionaryPage,
		DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{NumValues: int32(e.dictionary.size), Encoding: format.Plain}),
	})
}

// writeData writes segments as one page. If codes is not nil it writes the first of those for the values, and returns the rest.
func (e *encoder) writeData(c *column, segments []segment, codes []int32) (rest []int32, err error) {
	rows, count := totals(segments)
	header := format.DataPageHeader{
		NumValues: int32(rows), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Encoding: format.Plain, Statistics: format.Statistics{NullCount: int64(rows - count)},
	}
	page, err := e.appendLevels(e.page, c, segments)
	if err != nil {
		return nil, err
	}
	switch first := &segments[0]; {
	case codes != nil:
		header.Encoding, rest = format.RLEDictionary, codes[count:]
		page, err = appendCodes(page, codes[:count], e.dictionary.bitWidth())
	case e.chunk.Type == format.Boolean:
		page = appendBits(page, segments)
	case first.end+segmentOverhead > pageBytes:
		// The levels of a lone value fit before it, which saves a copy of it.
		start := first.start - len(page)
		copy(first.buffer[start:], page)
		page = first.buffer[start:first.end]
	default:
		for i := range segments {
			page = append(page, segments[i].values()...)
		}
	}
	if err != nil {
		return nil, err
	}
	return rest, e.writePage(page, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(header)})
}

func (e *encoder) writePage(page []byte, header format.PageHeader) error {
	dst := e.compressed
	if compressedBound(len(page)) > len(dst) {
		dst = e.large
	}
	body, err := e.compress(dst, page)
	if err != nil {
		return err
	}
	header.UncompressedPageSize, header.CompressedPageSize, header.CRC = int32(len(page)), int32(len(body)), int32(crc32.ChecksumIEEE(body))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	if err != nil {
		return err
	}
	e.chunk.TotalUncompressedSize += int64(len(head) + len(page))
	e.chunk.TotalCompressedSize += int64(len(head) + len(body))
	if err := e.out.write(head); err != nil {
		return err
	}
	return e.out.write(body)
}

func appendCodes(page []byte, codes []int32, bitWidth int) ([]byte, error) {
	page = append(page, byte(bitWidth))
	packed, err := (&rle.Encoding{BitWidth: bitWidth}).EncodeInt32(page[len(page):], codes)
	return append(page, packed...), err
}

func appendBits(page []byte, segments []segment) []byte {
	n := 0
	for i := range segments {
		for _, value := range segments[i].values() {
			if n%8 == 0 {
				page = append(page, 0)
			}
			page[len(page)-1] |= value << (n % 8)
			n++
		}
	}
	return page
}
