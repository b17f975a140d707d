package table

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/klauspost/compress/flate"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// Bounds on an Avro file's header, one block, and all of its blocks, once they are decompressed.
	maxAvroHeaderBytes, maxAvroBlockBytes, maxAvroBytes = 4 << 20, 16 << 20, 256 << 20
	// decodeFactor is the heap that a byte of Avro may take while it is decoded.
	decodeFactor = 16
	// maxAvroWindow is the largest zstd window of any level up to 19.
	maxAvroWindow = 8 << 20
	syncBytes     = 16
)

// A blockMeter passes an Avro file on, and reports each block's decompressed size before its first byte.
// iceberg-go decodes with no regard for the pool, and takes no bounds.
type blockMeter struct {
	in   *bufio.Reader
	path string
	// charge hears of the heap that decoding the block may take.
	charge func(heapBytes int64) error
	// ready has been read and measured.
	ready bytes.Buffer
	// codec is empty until the header has been read.
	codec   string
	total   int64
	inflate io.ReadCloser
	err     error
}

func (m *blockMeter) Read(p []byte) (int, error) {
	if m.ready.Len() == 0 && m.err == nil {
		if _, m.err = m.in.Peek(1); m.err == nil && m.codec == "" {
			m.err = m.header()
		} else if m.err == nil {
			m.err = m.block()
		}
	}
	if m.err != nil {
		return 0, m.err
	}
	return m.ready.Read(p)
}

// explain prefers the meter's own refusal to what a decoder has made of it.
func (m *blockMeter) explain(err error) error {
	if m.err != nil && !errors.Is(m.err, io.EOF) {
		return m.err
	}
	return err
}

func (m *blockMeter) tooLarge(what string, most int) error {
	return sqlerr.New(sqlerr.LimitExceeded, "%s: %s more than %d MiB", m.path, what, most>>20).
		WithHint("rewrite the table's manifests with the engine that wrote it")
}

func (m *blockMeter) number() (int64, error) {
	n, err := binary.ReadVarint(m.in)
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	m.ready.Write(binary.AppendVarint(m.ready.AvailableBuffer(), n))
	return n, err
}

// take returns the next n bytes, which last until more are read.
func (m *blockMeter) take(n int64) ([]byte, error) {
	start := m.ready.Len()
	if copied, err := io.CopyN(&m.ready, m.in, n); copied != n {
		if err == nil || errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		return nil, err
	}
	return m.ready.Bytes()[start:], nil
}

func (m *blockMeter) header() error {
	if magic, err := m.take(4); err != nil || string(magic) != "Obj\x01" {
		return errors.New("it is not an Avro file")
	}
	for m.codec = "null"; ; {
		entries, err := m.number()
		if err == nil && entries < 0 { // their size follows
			entries = -entries
			_, err = m.number()
		}
		if err == nil && entries == 0 {
			if _, err = m.take(syncBytes); err == nil {
				return m.charge(int64(m.ready.Len()) * parseFactor)
			}
		}
		for ; err == nil && entries > 0; entries-- {
			var key, value string
			if key, err = m.headerText(); err == nil {
				value, err = m.headerText()
			}
			if key == "avro.codec" && value != "" {
				m.codec = value
			}
		}
		if err != nil {
			return err
		}
	}
}

func (m *blockMeter) headerText() (string, error) {
	size, err := m.number()
	if err != nil {
		return "", err
	} else if size > int64(maxAvroHeaderBytes-m.ready.Len()) {
		return "", m.tooLarge("its header has", maxAvroHeaderBytes)
	}
	text, err := m.take(size)
	return string(text), err
}

func (m *blockMeter) block() error {
	if _, err := m.number(); err != nil { // of records
		return err
	}
	stored, err := m.number()
	if err != nil {
		return err
	} else if stored < 0 || stored > maxAvroBlockBytes {
		return m.tooLarge("a block has", maxAvroBlockBytes)
	}
	data, err := m.take(stored + syncBytes)
	if err != nil {
		return err
	}
	size, err := m.decompressedSize(data[:stored])
	switch m.total += size; {
	case err != nil:
		return fmt.Errorf("its %s data is damaged: %s", m.codec, err.Error())
	case size > maxAvroBlockBytes:
		return m.tooLarge("a block expands to", maxAvroBlockBytes)
	case m.total > maxAvroBytes:
		return m.tooLarge("it expands to", maxAvroBytes)
	}
	return m.charge(max(size, stored) * decodeFactor)
}

// decompressedSize stops counting past the bound. It leaves an unknown codec for the decoder to name.
func (m *blockMeter) decompressedSize(data []byte) (int64, error) {
	var plain io.Reader
	switch m.codec {
	case "deflate":
		if m.inflate == nil {
			m.inflate = flate.NewReader(nil)
		}
		if err := m.inflate.(flate.Resetter).Reset(bytes.NewReader(data), nil); err != nil {
			return 0, err
		}
		plain = m.inflate
	case "zstandard":
		decoder, err := zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true), zstd.WithDecoderMaxWindow(maxAvroWindow))
		if err != nil {
			return 0, err
		}
		defer decoder.Close()
		plain = decoder
	case "snappy":
		size, _ := binary.Uvarint(data)
		return int64(min(size, maxAvroBlockBytes+1)), nil
	default:
		return int64(len(data)), nil
	}
	return io.Copy(io.Discard, io.LimitReader(plain, maxAvroBlockBytes+1))
}
