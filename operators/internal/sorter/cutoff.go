package sorter

import (
	"slices"
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
)

const (
	// A mark keeps at most maxMarkDigits of its key, and about marksPerTop marks account for the wanted rows.
	maxMarkDigits = 64
	marksPerTop   = 128
)

// A cutoff drops the rows that cannot be among the first top, going by the runs that one thread has sorted.
// It works even when no single run is that long: each run leaves marks, and their counts add up.
type cutoff struct {
	order order
	top   int64
	// marks is in key order. Once their rows reach top, the last of them is the limit.
	marks []mark
	limit []uint64

	selector       *frame.Selector
	kept, possible []int32
	digits         []uint64
}

// A mark says that rows rows, which no other mark counts, sort no later than a key.
type mark struct {
	key  []uint64
	rows int64
}

func newCutoff(b *frame.Bundle, o order, columns []types.Type, top int64) *cutoff {
	return &cutoff{
		order: o, top: top, selector: frame.NewSelector(b, columns), digits: frame.Scratch[uint64](b, b.Rows()),
		kept: frame.Scratch[int32](b, b.Rows()), possible: frame.Scratch[int32](b, b.Rows()),
	}
}

// learn takes in a sorted run of at most top rows.
//
// A run of top rows makes the only mark. Later runs may hold its rows again, but that mark's own
// count can then decide nothing but that it stays the limit.
func (c *cutoff) learn(run []entry) {
	step := (c.top-1)/marksPerTop + 1
	if int64(len(run)) == c.top {
		c.marks, step = c.marks[:0], c.top
	}
	for end := step; end <= int64(len(run)); end += step {
		c.marks = append(c.marks, mark{key: c.keyOf(run[end-1].ref), rows: step})
	}
	slices.SortFunc(c.marks, func(a, b mark) int { return slices.Compare(a.key, b.key) })
	var rows int64
	for i, m := range c.marks {
		if rows += m.rows; rows >= c.top {
			c.marks, c.limit = c.marks[:i+1], m.key
			break
		}
	}
}

func (c *cutoff) keyOf(r row.Ref) []uint64 {
	key := []uint64{}
	for at := (position{0, nullDepth}); at.term < len(c.order) && len(key) < maxMarkDigits; {
		digit := c.order[at.term].digit(r, at.depth)
		key, at = append(key, digit), c.order.after(at, digit)
	}
	return key
}

// filter returns the rows that sort before the limit, or nil if none does. It loads a later key only
// if some row ties with the limit so far, and no other column.
func (c *cutoff) filter(f *frame.Frame) (*frame.Frame, error) {
	if c.limit == nil {
		return f, nil
	}
	kept, tied, at := c.kept[:0], frame.Range(0, f.Len), position{0, nullDepth}
	for i := 0; i < len(c.limit) && len(tied) > 0; i++ {
		t := &c.order[at.term]
		v := f.Columns[t.column]
		if err := v.Load(); err != nil {
			return nil, err
		}
		if at.depth != nullDepth || v.Valid != nil || c.limit[i] != t.nullDigit(false) {
			t.vectorDigits(c.digits, v, tied, at.depth)
			kept, tied = c.split(kept, tied, c.limit[i])
		}
		at = c.order.after(at, c.limit[i])
	}
	if at.term < len(c.order) {
		kept = append(kept, tied...)
	}
	switch len(kept) {
	case 0:
		return nil, nil
	case f.Len:
		return f, nil
	}
	slices.Sort(kept)
	return c.selector.Select(f.Columns, kept), nil
}

// split adds the rows whose digit is below limit to kept, and returns those whose digit equals it.
func (c *cutoff) split(kept, rows []int32, limit uint64) (moreKept, tied []int32) {
	tied = c.possible[:0]
	for i, digit := range c.digits[:len(rows)] {
		if digit > limit {
			continue
		}
		if digit < limit {
			kept = append(kept, rows[i])
		} else {
			tied = append(tied, rows[i])
		}
	}
	return kept, tied
}

// vectorDigits is digit for chosen rows of a loaded vector.
func (t *term) vectorDigits(digits []uint64, v *frame.Vector, rows []int32, depth int) {
	digits = digits[:len(rows)]
	switch {
	case depth == nullDepth:
		for i, r := range rows {
			digits[i] = t.nullDigit(!v.Valid.Has(int(r)))
		}
	case t.physical == types.PhysView:
		views := frame.Values[frame.View](v)
		for i, r := range rows {
			digits[i] = stringDigit(views[r].Bytes(), depth) ^ t.flip
		}
	case t.physical == types.PhysInt64:
		integerDigits(digits, frame.Values[int64](v), rows, t.flip)
	case t.physical == types.PhysInt32:
		integerDigits(digits, frame.Values[int32](v), rows, t.flip)
	default:
		data, width := v.Data(), v.Type.Width()
		for i, r := range rows {
			digits[i] = fixedDigit(t.physical, unsafe.Pointer(&data[int(r)*width]), depth) ^ t.flip
		}
	}
}

func integerDigits[T int32 | int64](digits []uint64, values []T, rows []int32, flip uint64) {
	digits, flip = digits[:len(rows)], flip^signBit
	for i, r := range rows {
		digits[i] = uint64(*kernel.At(values, r)) ^ flip
	}
}
