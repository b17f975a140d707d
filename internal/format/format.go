// Package format is what a scan asks of a file format.
//
// The coordinator calls Describe while it binds a statement and Survey once it has a plan. Each thread of
// each worker then has a Reader, which it takes through some of the scan's splits. A format only sees
// the columns that lie in its files. Its errors name the file, the place, the cause and the way out.
package format

import (
	"context"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Format reads one kind of file. It is safe for concurrent use.
type Format interface {
	// Describe returns the table that the source's files make. The table's Source is the given one,
	// with the format's options filled in. An option that the format does not know is an error.
	Describe(ctx context.Context, source protocol.Source, options []Option) (*catalog.Table, error)
	// Survey fills in the scan's BufferBytes, and its Splits, in order, for the files with the given indexes.
	Survey(ctx context.Context, scan *protocol.Scan, files []int) error
	// NewReader takes fixed buffers from the bundle and does no I/O. The reservation's minimum is the scan's BufferBytes.
	NewReader(b *frame.Bundle, scan *protocol.Scan, r *memory.Reservation) Reader
}

// Preparer is a Format with work to do on the coordinator before a scan runs, which a plain EXPLAIN must not do.
type Preparer interface {
	Prepare(ctx context.Context, source *protocol.Source) error
}

// Reader turns splits into frames, for one thread.
type Reader interface {
	// Start moves to a split. It may leave out any rows whose statistics wanted rejects.
	Start(ctx context.Context, split protocol.Split, wanted func(Statistics) bool) error
	// Next steps to the split's next frame, which is not empty and whose columns may be lazy.
	Next(turn *work.Turn) (work.Step[*frame.Frame], error)
	// Position returns that of the last frame's first row, from which its other rows count on. Positions grow
	// through a file, and are the same for any number of threads. In Parquet they number the file's rows from 0.
	Position() int64
	// Close closes the open file. The reservation is the caller's to close.
	Close()
}

// Pager is a Reader that loads lazy columns by pages, whose cost is not that of the rows that were asked for.
type Pager interface {
	// PageTime returns the time spent so far on reading and decompressing pages.
	PageTime() time.Duration
}

// Statistics is what is known of some rows without reading them. Columns are the scan's.
type Statistics interface {
	Bounds(column int) protocol.Bounds
	// MayContain reports false only if no row has the value. It may cost a read.
	MayContain(column int, value types.Value) bool
}
