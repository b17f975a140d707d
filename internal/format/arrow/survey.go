package arrow

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

// withinBatch is the Group of a split that does not begin where a batch does.
const withinBatch = -1

// Survey implements format.Format. A split is a range of a file's rows, and its Group is the batch that begins it.
// Small batches share a split, and a large one is cut up unless it is compressed.
func (f *Format) Survey(ctx context.Context, scan *protocol.Scan, files []int) error {
	var measured *binding
	var bundleBytes int64
	for _, index := range files {
		err := f.withFile(ctx, scan.Files[index], func(opened *file) error {
			b, err := bind(opened, scan)
			if err != nil {
				return err
			}
			if measured == nil || !b.sameAs(measured) {
				measuring := frame.MeasuringBundle(frameRows(scan))
				if _, err := newPipeline(measuring, b); err != nil {
					return err
				}
				measured, bundleBytes = b, measuring.Size()
			}
			s := surveyor{file: opened, scan: scan, index: int32(index), wanted: b.wanted, splitBytes: f.splitBytes}
			if err := s.run(); err != nil {
				return err
			}
			need := opened.heldBytes() + bundleBytes + pieceBytes(opened) + s.batchBytes + memory.RoundUp(s.dictionaryBytes)
			if scan.BufferBytes = max(scan.BufferBytes, need); s.batchBytes+s.dictionaryBytes > f.pool.Capacity() {
				return tooLarge(need)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// tooLarge names a limit that leaves a quarter of the pool to the rest of the query.
func tooLarge(need int64) error {
	err := sqlerr.From(memory.TooSmall("reading a compressed batch or a dictionary, which must be held whole,", need+need/3), sqlerr.OutOfMemory)
	return err.WithHint("%s, select fewer columns, or write the file in smaller batches", err.Hint)
}

// A surveyor passes once over a file's messages.
type surveyor struct {
	*file
	scan       *protocol.Scan
	index      int32
	wanted     []bool
	splitBytes int64

	rows    int64
	batches int32
	// open says that the last split can take more batches.
	open bool
	// Only a batch that is longer than all before it is measured. A reader borrows if another needs more.
	longestBody, batchBytes, dictionaryBytes int64
}

func (s *surveyor) run() error {
	dictionaries, err := newDictionaries(s.file, s.wanted)
	for err == nil {
		var m message
		var held int64
		switch m, err = s.nextMessage(); {
		case err != nil || m.kind == 0:
			return err
		case m.kind == dictionaryMessage:
			held, err = dictionaries.measure(m)
			s.dictionaryBytes = max(s.dictionaryBytes, held)
		default:
			err = s.addBatch(m)
		}
	}
	return err
}

func (s *surveyor) addBatch(m message) error {
	rows, err := rowsOf(m.header)
	if err != nil {
		return err
	}
	if s.rows+rows >= 1<<protocol.PositionBits {
		return corrupt("it claims to have %d rows", s.rows+rows)
	}
	compressed := m.header.has(batchCompression)
	if m.body.length > s.longestBody {
		b, err := s.readBatch(m, m.header, s.fields, s.wanted)
		if err != nil {
			return err
		}
		need := memory.RoundUp(int64(len(b.buffers)) * bufferHeap)
		if _, unpacked, largestPacked := b.sizes(); compressed {
			need += memory.RoundUp(unpacked+padded(largestPacked)) + decoderBytes
		}
		s.longestBody, s.batchBytes = m.body.length, max(s.batchBytes, need)
	}
	bytes, parts := m.body.start+m.body.length-m.offset, int64(1)
	if !compressed {
		parts = max(1, min(rows, bytes/s.splitBytes))
	}
	for part := range parts {
		s.addRows(rows/parts+min(1, max(0, rows%parts-part)), bytes/parts, part)
	}
	s.batches++
	return nil
}

func (s *surveyor) addRows(rows, bytes, part int64) {
	if rows == 0 {
		return
	}
	if !s.open {
		split := protocol.Split{File: s.index, Group: s.batches, Start: s.rows}
		if part > 0 {
			split.Group = withinBatch
		}
		s.scan.Splits = append(s.scan.Splits, split)
	}
	last := &s.scan.Splits[len(s.scan.Splits)-1]
	s.rows += rows
	last.End, last.Cost = s.rows, last.Cost+bytes
	s.open = last.Cost < s.splitBytes
}
