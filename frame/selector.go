package frame

import (
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// A Selector shows chosen rows of a frame as a frame of its own. Its columns are lazy, and selections
// of selections compose, so a column is gathered once, by its first reader, for the rows left by then.
// That is why no kernel has to know about selections.
type Selector struct {
	out      *Frame
	loaders  []selectedColumn
	rows     []int32
	composed []int32
}

type selectedColumn struct {
	selector *Selector
	source   *Vector
}

// NewSelector returns a selector for frames of the given columns.
func NewSelector(b *Bundle, columns []types.Type) *Selector {
	return &Selector{out: New(b, columns), loaders: make([]selectedColumn, len(columns)), composed: Scratch[int32](b, b.rows)}
}

// Select returns the given rows of columns; they may come in any order and repeat.
// The result is valid until the next Select, and while rows and columns are unchanged.
func (s *Selector) Select(columns []*Vector, rows []int32) *Frame {
	s.rows, s.out.Len = rows, len(rows)
	for i, source := range columns {
		s.loaders[i] = selectedColumn{selector: s, source: source}
		s.out.Columns[i].SetLazy(&s.loaders[i], len(rows))
	}
	return s.out
}

func (c *selectedColumn) Load(dst *Vector, rows []int32) error {
	s := c.selector
	if rows == nil {
		return dst.Gather(c.source, s.rows)
	}
	kernel.Gather(s.composed, s.rows, rows)
	return dst.Gather(c.source, s.composed[:len(rows)])
}
