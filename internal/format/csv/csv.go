// Package csv reads delimited text as people save it.
//
// Describe finds each file's encoding, dialect and header from its first rows, and the columns' types from a sample.
// What it finds travels in the plan as a protocol.CSV, so readers guess nothing. A split is a range of bytes, and has
// the rows that start in it; seek says how the first of them is found. A reader notes where fields end, 64 bytes
// at a time, and converts a column only when it is loaded.
package csv

import (
	"context"
	"math"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

// A file is cut into splitsPerFile splits, if their size is then within bounds.
const (
	splitsPerFile = 32
	minSplitBytes = 2 << 20
	maxSplitBytes = 32 << 20
)

// noLayout is that of a file with nothing in it.
const noLayout = -1

type files struct {
	fs   storage.FS
	pool *memory.Pool
}

// New returns the format, which reads through fs and charges pool.
func New(fs storage.FS, pool *memory.Pool) format.Format { return &files{fs: fs, pool: pool} }

// Survey implements format.Format. It reads nothing.
func (*files) Survey(_ context.Context, scan *protocol.Scan, indexes []int) error {
	for _, i := range indexes {
		found, size := &scan.CSV.Files[i], scan.Files[i].Size
		if found.Layout == noLayout {
			continue
		}
		scan.BufferBytes = max(scan.BufferBytes, indexBytes+int64(1+expansion(found))*windowBytes+found.DecoderBytes)
		if streamed(found) {
			scan.Splits = append(scan.Splits, protocol.Split{File: int32(i), Start: found.Start, End: math.MaxInt64, Cost: textBytes(size, found)})
		} else {
			scan.Splits = appendSplits(scan.Splits, i, found.Start, size, min(max(size/splitsPerFile, minSplitBytes), maxSplitBytes))
		}
	}
	return nil
}

func appendSplits(splits []protocol.Split, file int, start, end, each int64) []protocol.Split {
	for ; start < end; start += each {
		bytes := min(each, end-start)
		splits = append(splits, protocol.Split{File: int32(file), Start: start, End: start + bytes, Cost: bytes})
	}
	return splits
}

// textBytes estimates the text in a file of the given size.
func textBytes(size int64, found *protocol.CSVFile) int64 {
	const usualRatio = 4
	if found.Compression != "none" {
		return usualRatio * size
	}
	return size
}

// newScanner returns a scanner for the coordinator's own reading, and a function that closes it.
func (f *files) newScanner(name string, options *protocol.CSV) (*scanner, func()) {
	reservation := f.pool.Reserve(memory.Spec{Name: name, Budget: memory.Bundles})
	s := newScanner(f.fs, reservation, options.MaxLineBytes)
	return s, func() {
		s.close()
		reservation.Close()
	}
}
