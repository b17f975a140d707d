package writer

import (
	"bytes"
	"cmp"
	"errors"
	"math"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/weirdb/weir/internal/sqlerr"
)

// A compressor returns page compressed. It may use dst, which has compressedBound bytes.
type compressor func(dst, page []byte) ([]byte, error)

type codec struct {
	id format.CompressionCodec
	// heapBytes is what the compressor keeps on the Go heap.
	heapBytes int
	open      func() (compressor, error)
}

// compressedBound is the most that any codec makes of n bytes.
func compressedBound(n int) int { return n + n/64 + 1024 }

func codecNamed(name string, level int) (codec, error) {
	switch name {
	case "", "snappy":
		return codec{format.Snappy, 128 << 10, openSnappy}, nil
	case "zstd":
		return zstdAt(level), nil
	case "lz4":
		return codec{format.Lz4Raw, 256 << 10, openLZ4}, nil
	case "gzip":
		return codec{format.Gzip, 2 << 20, openGzip}, nil
	case "uncompressed":
		return codec{format.Uncompressed, 0, openUncompressed}, nil
	default:
		return codec{}, sqlerr.New(sqlerr.BadParameter, "unknown Parquet compression %q", name).WithHint("use snappy, zstd, gzip, lz4 or uncompressed")
	}
}

func openUncompressed() (compressor, error) {
	return func(_, page []byte) ([]byte, error) { return page, nil }, nil
}

func openSnappy() (compressor, error) {
	return func(dst, page []byte) ([]byte, error) { return s2.EncodeSnappy(dst, page), nil }, nil
}

// Zstd returns the options of a zstd encoder for a level, zero being the default, and what it keeps on the Go heap.
func Zstd(level int) (options []zstd.EOption, heapBytes int) {
	speed := zstd.EncoderLevelFromZstd(cmp.Or(level, 3))
	heapBytes = map[zstd.EncoderLevel]int{zstd.SpeedBetterCompression: 9 << 20, zstd.SpeedBestCompression: 40 << 20}[speed]
	return []zstd.EOption{zstd.WithEncoderLevel(speed), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pageBytes)}, cmp.Or(heapBytes, 5<<20)
}

func zstdAt(level int) codec {
	options, heapBytes := Zstd(level)
	return codec{format.Zstd, heapBytes, func() (compressor, error) {
		z, err := zstd.NewWriter(nil, append(options, zstd.WithEncoderCRC(false))...)
		return func(dst, page []byte) ([]byte, error) {
			if len(page) <= math.MaxUint8 {
				return appendRawZstd(dst[:0], page), nil
			}
			return z.EncodeAll(page, dst[:0]), nil
		}, err
	}}
}

// appendRawZstd frames up to 255 bytes as they are. So a file of a few rows never has the encoder make its tables.
func appendRawZstd(dst, page []byte) []byte {
	const singleSegment, lastRawBlock = 0x20, 1
	block := len(page)<<3 | lastRawBlock
	return append(append(dst, 0x28, 0xb5, 0x2f, 0xfd, singleSegment, byte(len(page)), byte(block), byte(block>>8), 0), page...)
}

func openLZ4() (compressor, error) {
	var z lz4.Compressor
	return func(dst, page []byte) ([]byte, error) {
		n, err := z.CompressBlock(page, dst)
		return dst[:n], err
	}, nil
}

func openGzip() (compressor, error) {
	z := gzip.NewWriter(nil)
	return func(dst, page []byte) ([]byte, error) {
		out := bytes.NewBuffer(dst[:0])
		z.Reset(out)
		_, err := z.Write(page)
		err = errors.Join(err, z.Close())
		return out.Bytes(), err
	}, nil
}
