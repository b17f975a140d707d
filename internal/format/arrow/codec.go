package arrow

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// decoderBytes is the heap of a zstd decoder that writes into the caller's buffer, or of an LZ4 decoder for the usual blocks.
const decoderBytes = 1 << 20

// A decompressor keeps its decoders, and their charge, from batch to batch.
type decompressor struct {
	memory  *account
	charged int64
	zstd    *zstd.Decoder
	lz4     *lz4.Reader
}

// unpack decompresses a batch's buffers into an arena that is empty.
func (d *decompressor) unpack(f *file, b *batch, into *arena) error {
	_, unpacked, largestPacked := b.sizes()
	if unpacked == 0 {
		return nil
	}
	// One allocation, so that a refusal names a limit that is enough.
	into.blockBytes = unpacked + padded(largestPacked)
	input, err := into.take(largestPacked, 1)
	if err != nil {
		return err
	}
	for _, buf := range b.buffers {
		if !buf.packed {
			continue
		}
		if d.memory.ctx.Err() != nil {
			return context.Cause(d.memory.ctx)
		}
		packed := input[:buf.stored.length]
		if err := errors.Join(f.read(packed, buf.stored.start), d.chargeFor(b.codec, packed)); err != nil {
			return err
		}
		if buf.plain, err = into.take(buf.length, 1); err != nil {
			return err
		}
		if err := d.decompress(b.codec, buf.plain, packed); err != nil {
			return corrupt("the buffer at byte %d cannot be decompressed: %s", buf.stored.start, err.Error())
		}
	}
	return nil
}

// chargeFor allows for the block size that an LZ4 frame states, or else for the largest.
func (d *decompressor) chargeFor(codec byte, packed []byte) error {
	due := int64(decoderBytes)
	if codec == lz4Codec {
		blockBytes := int64(8 << 20)
		if len(packed) > 5 && string(packed[:4]) == "\x04\x22\x4d\x18" {
			blockBytes = 1 << (8 + 2*(packed[5]>>4&7))
		}
		due = max(due, 3*blockBytes)
	}
	if due > d.charged {
		if err := d.memory.Grow(due - d.charged); err != nil {
			return err
		}
		d.charged = due
	}
	return nil
}

var errWrongLength = errors.New("it does not have the length that it claims")

func (d *decompressor) decompress(codec byte, plain, packed []byte) (err error) {
	if codec == zstdCodec {
		if d.zstd == nil {
			d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecodeAllCapLimit(true))
			if err != nil {
				return err
			}
		}
		out, err := d.zstd.DecodeAll(packed, plain[:0])
		if err == nil && len(out) != len(plain) {
			return errWrongLength
		}
		copy(plain, out)
		return err
	}
	if d.lz4 == nil {
		d.lz4 = lz4.NewReader(nil)
	}
	d.lz4.Reset(bytes.NewReader(packed))
	if _, err := io.ReadFull(d.lz4, plain); err != nil {
		return err
	}
	if n, err := d.lz4.Read(make([]byte, 1)); n > 0 {
		return errWrongLength
	} else if !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
	d.memory.Shrink(d.charged)
	*d = decompressor{memory: d.memory}
}
