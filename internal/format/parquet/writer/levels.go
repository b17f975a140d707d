package writer

import (
	"encoding/binary"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
)

// appendLevels appends the levels that start a data page, each kind after its length.
func (e *encoder) appendLevels(page []byte, c *column, segments []segment) (_ []byte, err error) {
	switch {
	case !c.inNested && c.present.definition > 0:
		return appendValidity(page, segments), nil
	case c.present.repetition > 0:
		page, err = e.appendEntries(page, segments, c.present.repetition, true)
	}
	if c.present.definition > 0 && err == nil {
		page, err = e.appendEntries(page, segments, c.present.definition, false)
	}
	return page, err
}

// appendEntries appends the repetition or the definition levels of a leaf within a nested column.
func (e *encoder) appendEntries(page []byte, segments []segment, highest uint8, repetition bool) ([]byte, error) {
	start, encoding := len(page), rle.Encoding{BitWidth: bits.Len8(highest)}
	page = append(page, 0, 0, 0, 0)
	for i := range segments {
		entries := segments[i].entries()
		plain := e.compressed[:len(entries)]
		for j, entry := range entries {
			level := entry.definition
			if repetition {
				level = entry.repetition
			}
			plain[len(plain)-1-j] = level
		}
		packed, err := encoding.EncodeLevels(page[len(page):], plain)
		if err != nil {
			return nil, err
		}
		page = append(page, packed...)
	}
	binary.LittleEndian.PutUint32(page[start:], uint32(len(page)-start-lengthBytes))
	return page, nil
}

// appendValidity appends the definition levels of a flat column. Validity bits are already a bit-packed run of them.
func appendValidity(page []byte, segments []segment) []byte {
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
