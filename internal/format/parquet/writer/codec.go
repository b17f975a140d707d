package writer

import (
	"bytes"
	"errors"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"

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

func codecNamed(name string) (codec, error) {
	switch name {
	case "", "snappy":
		return codec{format.Snappy, 128 << 10, openSnappy}, nil
	case "zstd":
		return codec{format.Zstd, 5 << 20, openZstd}, nil
	case "gzip":
		return codec{format.Gzip, 2 << 20, openGzip}, nil
	case "uncompressed":
		return codec{format.Uncompressed, 0, openUncompressed}, nil
	default:
		return codec{}, sqlerr.New(sqlerr.BadParameter, "unknown Parquet compression %q", name).WithHint("use snappy, zstd, gzip or uncompressed")
	}
}

func openUncompressed() (compressor, error) {
	return func(_, page []byte) ([]byte, error) { return page, nil }, nil
}

func openSnappy() (compressor, error) {
	return func(dst, page []byte) ([]byte, error) { return s2.EncodeSnappy(dst, page), nil }, nil
}

func openZstd() (compressor, error) {
	z, err := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(pageBytes), zstd.WithEncoderCRC(false))
	return func(dst, page []byte) ([]byte, error) { return z.EncodeAll(page, dst[:0]), nil }, err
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
