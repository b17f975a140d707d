package writer

import (
	"bufio"
	"context"
	"encoding/binary"
	"hash/crc32"

	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/weirdb/weir/memory"
)

const (
	// pageBytes bounds a page before compression, unless it holds a single value.
	pageBytes = 512 << 10
	// segmentOverhead is the most that a segment adds to a page beyond its values and validity bits.
	segmentOverhead = 64

	compressedBytes = pageBytes + memory.PageSize
	encoderBytes    = pageBytes + compressedBytes + dictionaryBytes
)

// An encoder turns gathered columns into chunks of version 1 pages.
type encoder struct {
	memory   *memory.Reservation
	codec    codec
	compress compressor
	out      *bufio.Writer
	offset   int64

	page, compressed []byte
	// large stands in for compressed while the row group holds a value longer than a page.
	large      []byte
	dictionary dictionary
	// chunk describes the chunk being written.
	chunk format.ColumnMetaData
}

func (e *encoder) open(out *bufio.Writer) error {
	buffer, err := e.memory.Alloc(encoderBytes)
	if err != nil {
		return err
	}
	e.out, e.page, e.compressed = out, buffer[:0:pageBytes], buffer[pageBytes:][:compressedBytes:compressedBytes]
	e.dictionary = newDictionary(buffer[pageBytes+compressedBytes:])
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

func (e *encoder) write(data []byte) error {
	n, err := e.out.Write(data)
	e.offset += int64(n)
	return err
}

func (e *encoder) writeChunk(ctx context.Context, c *column) (format.ColumnMetaData, error) {
	e.chunk = format.ColumnMetaData{
		Type: c.element.Type.V, PathInSchema: []string{c.element.Name}, Codec: e.codec.id,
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
	if d := &e.dictionary; d.build(values, count, c.width) {
		values, codes = [][]byte{d.plain}, d.codes
		err = e.writeDictionary()
	}
	e.chunk.NumValues, e.chunk.Statistics.NullCount, e.chunk.DataPageOffset = int64(rows), int64(rows-count), e.offset
	var b bounds
	if count > 0 {
		b = c.bounds(values)
	}
	// Bounds may not be NaN, and any others would let a reader that ranks NaN highest skip rows that it wants.
	if b.nans == 0 {
		e.chunk.Statistics.MinValue, e.chunk.Statistics.MaxValue = b.least, b.greatest
	}
	for rest := c.segments; len(rest) > 0 && err == nil; {
		n := segmentsInPage(rest)
		if err = context.Cause(ctx); err == nil {
			codes, err = e.writeData(c, rest[:n], codes)
		}
		rest = rest[n:]
	}
	if b.nans > 0 && codes != nil {
		b.nans = c.bounds(gathered).nans // the dictionary has each only once
	}
	c.summary.add(c.typ, &e.chunk, b)
	return e.chunk, err
}

func totals(segments []segment) (rows, count int) {
	for i := range segments {
		rows, count = rows+segments[i].rows, count+segments[i].count
	}
	return rows, count
}

func segmentsInPage(segments []segment) int {
	size := 0
	for i := range segments {
		if size += segments[i].end + segmentOverhead; size > pageBytes {
			return max(i, 1)
		}
	}
	return len(segments)
}

func (e *encoder) writeDictionary() error {
	e.chunk.DictionaryPageOffset, e.chunk.Encoding = e.offset, append(e.chunk.Encoding, format.RLEDictionary)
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
	page := e.page
	if !c.required {
		page = appendLevels(page, segments)
	}
	switch first := &segments[0]; {
	case codes != nil:
		header.Encoding, rest = format.RLEDictionary, codes[count:]
		page, err = appendCodes(page, codes[:count], e.dictionary.bitWidth())
	case e.chunk.Type == format.Boolean:
		page = appendBits(page, segments)
	case first.end+segmentOverhead > pageBytes:
		// The levels of a lone value fit over its validity bits, which saves a copy of it.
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
	if err := e.write(head); err != nil {
		return err
	}
	return e.write(body)
}

// appendLevels appends definition levels after their length. Validity bits are already a bit-packed run of them.
func appendLevels(page []byte, segments []segment) []byte {
	start, present := len(page), 0
	page = append(page, 0, 0, 0, 0)
	for i := range segments {
		s := &segments[i]
		if s.count == s.rows {
			present += s.rows
			continue
		}
		page, present = appendRun(page, present, 1), 0
		if s.count == 0 {
			page = appendRun(page, s.rows, 0)
			continue
		}
		whole := s.rows / 8
		if whole > 0 {
			page = append(binary.AppendUvarint(page, uint64(whole)<<1|1), s.buffer[:whole]...)
		}
		for bit := range s.rows % 8 {
			page = appendRun(page, 1, s.buffer[whole]>>bit&1)
		}
	}
	page = appendRun(page, present, 1)
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-lengthBytes))
	return page
}

func appendRun(page []byte, n int, level byte) []byte {
	if n == 0 {
		return page
	}
	return append(binary.AppendUvarint(page, uint64(n)<<1), level)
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
