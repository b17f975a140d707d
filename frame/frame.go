// Package frame holds batches of rows as columns in Arrow's layout, on pool pages.
//
// A frame, its vectors and the strings that they point to belong to their producer, and are valid
// until it is asked for the next frame. Consumers only read them. That lets a column stay lazy:
// nothing is decoded, or gathered after a filter, until someone loads it.
//
// Nothing here is safe for concurrent use: each thread has its own Bundle.
package frame

import "github.com/weirdb/weir/internal/types"

const (
	// MaxRows is the most rows in a frame.
	MaxRows = 2048
	// MaxBytes is the frame size. It bounds a frame's fixed-width values, and the strings
	// computed for one vector, unless the frame is a single row.
	MaxBytes = 1 << 20

	minRows = 64
)

// Frame is a batch of rows. Every column has Len values. It may have no columns.
type Frame struct {
	Len     int
	Columns []*Vector
}

// New returns a frame with a new vector for each type.
func New(b *Bundle, columns []types.Type) *Frame {
	f := &Frame{Columns: make([]*Vector, len(columns))}
	for i, t := range columns {
		f.Columns[i] = NewVector(b, t)
	}
	return f
}

// Load loads every column.
func (f *Frame) Load() error {
	for _, column := range f.Columns {
		if err := column.Load(); err != nil {
			return err
		}
	}
	return nil
}

// RowsFor returns how many rows of these columns make a frame: a multiple of 64.
func RowsFor(columns []types.Type) int {
	width := 1
	for _, t := range columns {
		width += t.Width()
	}
	return min(MaxRows, max(minRows, MaxBytes/width/minRows*minRows))
}

var identity = func() (rows [MaxRows]int32) {
	for i := range rows {
		rows[i] = int32(i)
	}
	return rows
}()

// Range returns the row numbers from start up to end, which is at most MaxRows. They are read-only.
func Range(start, end int) []int32 { return identity[start:end:end] }
