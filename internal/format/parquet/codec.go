package parquet

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

type codec uint8

const (
	uncompressed codec = iota
	codecSnappy
	codecGzip
	codecLZO
	codecBrotli
	codecLZ4
	codecZstd
	codecLZ4Raw
	codecCount
)

// heapBytes returns the Go heap that the codec's decoder takes for pages of up to the given size.
func (c codec) heapBytes(page int64) int64 {
	const largestBrotliWindow = 16 << 20
	switch c {
	case codecGzip:
		return 128 << 10
	case codecZstd:
		return 1 << 20
	case codecBrotli:
		// Its window is a power of two, and the old one is still there while it grows.
		return 1<<20 + 3*min(page, largestBrotliWindow/2)
	default:
		return 0
	}
}

// A decompressor keeps each codec's decoder from its first use on.
type decompressor struct {
	source bytes.Reader
	gzip   *gzip.Reader
	brotli *brotli.Reader
	zstd   *zstd.Decoder
	probe  [1]byte
}

var errWrongSize = errors.New("its size is not the header's")

func errDecompression(err error) error { return corrupt("a page cannot be decompressed: %v", err) }

// decompress fills dst exactly. Both slices have padding as spare capacity. numeric is a hint that dst is values of one width.
func (d *decompressor) decompress(c codec, dst, src []byte, numeric bool) (err error) {
	if len(dst) == 0 {
		return nil
	}
	switch c {
	case codecSnappy:
		err = unsnappy(dst, src, numeric)
	case codecGzip:
		err = d.gunzip(dst, src)
	case codecBrotli:
		err = d.unbrotli(dst, src)
	case codecZstd:
		err = d.unzstd(dst, src)
	case codecLZ4, codecLZ4Raw:
		if c == codecLZ4Raw || !unframeLZ4(dst, src) {
			err = unblockLZ4(dst, src)
		}
	case codecLZO:
		return unsupported("LZO compression")
	default:
		return unsupported("compression codec %d", c)
	}
	if err != nil {
		return errDecompression(err)
	}
	return nil
}

// unsnappyPortably is the library's decoder, which needs no padding.
func unsnappyPortably(dst, src []byte) error {
	if n, err := s2.DecodedLen(src); err != nil || n != len(dst) {
		return errWrongSize
	}
	_, err := s2.Decode(dst, src)
	return err
}

func (d *decompressor) gunzip(dst, src []byte) error {
	if d.source.Reset(src); d.gzip == nil {
		d.gzip = new(gzip.Reader)
	}
	if err := d.gzip.Reset(&d.source); err != nil {
		return err
	}
	return d.drain(dst, d.gzip)
}

func (d *decompressor) unbrotli(dst, src []byte) error {
	if d.source.Reset(src); d.brotli == nil {
		d.brotli = brotli.NewReader(&d.source)
	} else if err := d.brotli.Reset(&d.source); err != nil {
		return err
	}
	return d.drain(dst, d.brotli)
}

// drain reads a stream to its end, where its checksum is verified.
func (d *decompressor) drain(dst []byte, stream io.Reader) error {
	if _, err := io.ReadFull(stream, dst); err != nil {
		return err
	}
	_, err := io.ReadFull(stream, d.probe[:])
	switch {
	case err == nil:
		return errWrongSize
	case errors.Is(err, io.EOF):
		return nil
	default:
		return err
	}
}

func (d *decompressor) unzstd(dst, src []byte) (err error) {
	if d.zstd == nil {
		// DecodeAll starts no goroutine, and uses dst as its window.
		if d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
			return err
		}
	}
	out, err := d.zstd.DecodeAll(src, dst[:0])
	if err != nil {
		return err
	}
	if len(out) != len(dst) {
		return errWrongSize
	}
	if &out[0] != &dst[0] {
		copy(dst, out)
	}
	return nil
}

func unblockLZ4(dst, src []byte) error {
	n, err := lz4.UncompressBlock(src, dst)
	if err == nil && n != len(dst) {
		return errWrongSize
	}
	return err
}

// unframeLZ4 reads Hadoop's framing, and reports false if src is not in it: writers disagreed on what
// the older LZ4 codec is. A frame is its size and then compressed blocks, each after its own size.
func unframeLZ4(dst, src []byte) bool {
	cutSize := func(limit int) (int, bool) {
		if len(src) < 4 {
			return 0, false
		}
		size := int(binary.BigEndian.Uint32(src))
		src = src[4:]
		return size, size <= limit
	}
	for len(src) > 0 {
		left, ok := cutSize(len(dst))
		for ok && left > 0 {
			var size int
			if size, ok = cutSize(len(src) - 4); ok {
				n, err := lz4.UncompressBlock(src[:size], dst[:left])
				src, dst, left, ok = src[size:], dst[n:], left-n, err == nil
			}
		}
		if !ok {
			return false
		}
	}
	return len(dst) == 0
}
