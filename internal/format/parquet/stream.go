package parquet

import (
	"bufio"
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// streamedBytes is the size above which a page is decoded through a window, if its encoding and codec allow.
	// A frugal scan may go down to frugalStreamedBytes, which is a little more than the window and its decoder take.
	streamedBytes       = 24 << 20
	frugalStreamedBytes = 4 << 20
	// A streamed page's levels and lengths usually fit in its head. Its values pass through the window.
	streamHeadBytes   = 512 << 10
	streamWindowBytes = 2 * frame.MaxBytes
	streamInputBytes  = 256 << 10
	// zstdStreamWindow is what the levels up to 16 look back.
	zstdStreamWindow = 4 << 20
)

// streams reports whether a page of the column has more than heldBytes, and can be read in order without being held.
func (c *column) streams(h *header, how codec, heldBytes int) bool {
	return h.uncompressed > heldBytes && h.isData() && c.physical != physBoolean &&
		(h.encoding == encPlain || h.encoding == encDeltaLength) && (h.kind == dataPageV2 || !c.optional() || h.levelEncoding == encRLE) &&
		(h.kind == dataPageV2 || c.repeats == 0 || h.repetitionEncoding == encRLE) &&
		(how == uncompressed || how == codecSnappy || how == codecGzip || how == codecZstd)
}

// streamHeapBytes returns the Go heap that streaming a page takes.
func (c codec) streamHeapBytes() int64 {
	if c == codecZstd {
		return 2*zstdStreamWindow + 1<<20
	}
	return 3 * streamInputBytes
}

// A pageStream gives the uncompressed bytes of a cursor's page in order.
type pageStream struct {
	cursor *cursor
	bytes  io.Reader
	left   int
	// whole holds a page that turns out not to be fit for streaming.
	whole buffer
	// The decoders are kept for the chunk's other pages.
	input  *bufio.Reader
	snappy snappyStream
	gzip   gzip.Reader
	zstd   *zstd.Decoder
}

// openStream is openPage for a page that is streamed. It reads more of the head until the decoders have what they need of it.
func (c *cursor) openStream() (err error) {
	if c.stream == nil {
		if err := c.reader.reservation.Grow(c.chunk.codec.streamHeapBytes()); err != nil {
			return err
		}
		c.stream = &pageStream{cursor: c, whole: buffer{memory: c.page.memory}, input: bufio.NewReaderSize(nil, streamInputBytes)}
	}
	if err := c.stream.open(); err != nil {
		return err
	}
	head, err := c.stream.extend(&c.page, nil, max(streamHeadBytes, 2*(c.header.repetitionBytes+c.header.levelBytes)))
	for err == nil {
		// Only a head that reaches into the values is sure to hold all that precedes them.
		if err = c.openDecoders(head); err == nil && (c.column.levelsOnly || len(c.values.data) > 0) || c.stream.left == 0 {
			break
		}
		head, err = c.stream.extend(&c.page, head, 2*len(head))
	}
	c.values.stream = c.stream
	return err
}

func (c *cursor) closeStream() {
	if c.stream != nil {
		c.reader.reservation.Shrink(c.chunk.codec.streamHeapBytes())
		c.stream.whole.assign(nil)
		c.stream, c.values.stream = nil, nil
	}
}

func (s *pageStream) open() (err error) {
	h, source := &s.cursor.header, s.cursor.reader.file.source
	section := func(from, to int) io.Reader { return io.NewSectionReader(source, h.body+int64(from), int64(to-from)) }
	if h.hasChecksum {
		sum := crc32.NewIEEE()
		s.input.Reset(section(0, h.compressed))
		if _, err := s.input.WriteTo(sum); err != nil {
			return err
		} else if sum.Sum32() != h.checksum {
			return errChecksum(h)
		}
	}
	levels := h.repetitionBytes + h.levelBytes
	s.input.Reset(section(levels, h.compressed))
	var values io.Reader
	switch how := s.cursor.chunk.codec; {
	case how == uncompressed || h.raw:
		values = s.input
	case how == codecSnappy:
		values, err = &s.snappy, s.snappy.reset(s.input, h.uncompressed-levels)
	case how == codecGzip:
		values, err = &s.gzip, s.gzip.Reset(s.input)
	case s.zstd == nil: // with a concurrency of 1 it starts no goroutine
		s.zstd, err = zstd.NewReader(s.input, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(zstdStreamWindow))
		values = s.zstd
	default:
		values, err = s.zstd, s.zstd.Reset(s.input)
	}
	s.bytes, s.left = io.MultiReader(section(0, levels), values), h.uncompressed
	return streamError(err)
}

// extend returns keep and the bytes that follow it, up to size in all, in a buffer.
func (s *pageStream) extend(into *buffer, keep []byte, size int) ([]byte, error) {
	c := s.cursor
	window, err := into.getKeeping(min(size, len(keep)+s.left), keep)
	if err != nil {
		return nil, err
	}
	start, fresh := time.Now(), window[len(keep):]
	if len(fresh) == s.left {
		err = c.reader.decompressor.drain(fresh, s.bytes)
	} else {
		_, err = io.ReadFull(s.bytes, fresh)
	}
	c.reader.pageTime += time.Since(start)
	if errors.Is(err, errFarCopy) || errors.Is(err, zstd.ErrWindowSizeExceeded) || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		// The writer looks further back than a stream remembers.
		var page []byte
		if page, err = c.reader.readPage(&c.header, c.chunk.codec, false, &s.whole); err != nil {
			return nil, err
		}
		s.bytes = bytes.NewReader(page[len(page)-s.left:])
		_, err = io.ReadFull(s.bytes, fresh)
	}
	s.left -= len(fresh)
	return window, streamError(err)
}

// streamError takes whatever the file system has not said for the codec's.
func streamError(err error) error {
	if _, isOurs := errors.AsType[*sqlerr.Error](err); err == nil || isOurs || isCancel(err) {
		return err
	}
	return errDecompression(err)
}

// takeStreamed moves the window on, or widens it, until it holds the next n values.
func (d *valueDecoder) takeStreamed(n int) (run, error) {
	for {
		next, lengths := d.next, d.deltas
		values, err := d.takeHeld(n)
		if err == nil || d.stream.left == 0 {
			return values, err
		}
		keep := d.data[next:]
		if d.data, err = d.stream.extend(&d.built, keep, max(streamWindowBytes, 2*len(keep))); err != nil {
			return run{}, err
		}
		d.next, d.deltas = 0, lengths
	}
}
