package scan

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/prune"
	"github.com/weirdb/weir/internal/types"
)

func rowID(file int, position int64) int64 { return int64(file)<<protocol.PositionBits + position }

// addedColumns puts the columns that lie in no file beside those that a format gives.
type addedColumns struct {
	scan *Shared
	// out is nil if there is nothing to add.
	out  *frame.Frame
	file int
	// ids and positions number the current frame's rows.
	ids, positions counter
}

// A counter is a lazy column of consecutive numbers.
type counter struct {
	first int64
	rows  int
}

func newAddedColumns(b *frame.Bundle, s *Shared) *addedColumns {
	a := &addedColumns{scan: s}
	if len(s.inner.Columns) == len(s.places) {
		return a
	}
	a.out = &frame.Frame{Columns: make([]*frame.Vector, len(s.places))}
	for i, place := range s.places {
		if place < 0 {
			a.out.Columns[i] = frame.NewVector(b, s.types[i])
		}
	}
	return a
}

// to returns the scan's frame for one of the format's, which starts at the given position in the current file.
func (a *addedColumns) to(inner *frame.Frame, position int64) *frame.Frame {
	if a.out == nil {
		return inner
	}
	a.out.Len, a.ids, a.positions = inner.Len, counter{rowID(a.file, position), inner.Len}, counter{position, inner.Len}
	for i, place := range a.scan.places {
		if place >= 0 {
			a.out.Columns[i] = inner.Columns[place]
		} else if value, ok := a.constant(i); ok {
			a.out.Columns[i].SetConstant(value, inner.Len)
		} else if a.scan.op.Origins[i].Kind == protocol.RowID {
			a.out.Columns[i].SetLazy(&a.ids, inner.Len)
		} else {
			a.out.Columns[i].SetLazy(&a.positions, inner.Len)
		}
	}
	return a.out
}

// constant returns the value of a PerFile column in the current file.
func (a *addedColumns) constant(column int) (types.Value, bool) {
	op := a.scan.op
	if a.scan.places[column] >= 0 || op.Origins[column].Kind != protocol.PerFile {
		return types.Null, false
	}
	return op.Constants[a.file][op.Origins[column].Index], true
}

func (c *counter) Load(dst *frame.Vector, rows []int32) error {
	if rows == nil {
		rows = frame.Range(0, c.rows)
	}
	numbers := frame.Write[int64](dst, len(rows))
	for i, row := range rows {
		numbers[i] = c.first + int64(row)
	}
	return nil
}

// statistics is a format's, or none, extended to all the scan's columns.
type statistics struct {
	added  *addedColumns
	inFile format.Statistics
}

func (s statistics) Bounds(column int) protocol.Bounds {
	if place := s.added.scan.places[column]; place >= 0 && s.inFile != nil {
		return s.inFile.Bounds(place)
	}
	if value, ok := s.added.constant(column); ok {
		return prune.Exactly(value)
	}
	return protocol.Unbounded
}

func (s statistics) MayContain(column int, value types.Value) bool {
	place := s.added.scan.places[column]
	return place < 0 || s.inFile == nil || s.inFile.MayContain(place, value)
}
