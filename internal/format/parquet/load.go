package parquet

import (
	"math/bits"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// Load implements frame.Loader for the Reader's current frame.
func (c *cursor) Load(dst *frame.Vector, rows []int32) (err error) {
	r := c.reader
	switch {
	case c.column.isAbsent():
		dst.SetConstant(types.Null, count(rows, r.out.Len))
	case c.excerpt.inUse:
		err = c.loadExcerpt(dst, rows)
	default:
		if err = c.seek(r.start, r.out.Len); err == nil {
			err = c.loadBatch(dst, rows)
		}
	}
	return r.file.blame(c.column.name, err)
}

// count returns how many rows are picked, where nil picks all.
func count(picks []int32, all int) int {
	if picks == nil {
		return all
	}
	return len(picks)
}

func (c *cursor) loadBatch(dst *frame.Vector, rows []int32) error {
	b := &c.batch
	switch b.held {
	case b.rows:
		return c.loadValues(dst, rows)
	case 0:
		dst.SetConstant(types.Null, count(rows, b.rows))
		return nil
	}
	picks := c.reader.picks[:count(rows, b.rows)]
	b.locate(picks, rows)
	if err := c.loadValues(dst, picks); err != nil {
		return err
	}
	valid := dst.WriteValid()
	if rows == nil {
		copy(valid, b.valid)
		return nil
	}
	for i, row := range rows {
		valid[i>>6] &^= (^b.valid[row>>6] >> (row & 63) & 1) << (i & 63)
	}
	return nil
}

// locate finds the given rows among the batch's values. A NULL gets a neighbour's value.
func (b *batch) locate(picks, rows []int32) {
	last := int32(b.held - 1)
	if rows == nil {
		var next int32
		for row := range picks {
			picks[row] = min(next, last)
			next += int32(b.valid[row>>6] >> (row & 63) & 1)
		}
		return
	}
	var before [frame.MaxRows / 64]int32
	for w := 1; w < (b.rows+63)/64; w++ {
		before[w] = before[w-1] + int32(bits.OnesCount64(b.valid[w-1]))
	}
	for i, row := range rows {
		picks[i] = min(before[row>>6]+int32(bits.OnesCount64(b.valid[row>>6]&(1<<(row&63)-1))), last)
	}
}

// loadValues writes the picked values of the batch, or all of them if picks is nil.
func (c *cursor) loadValues(dst *frame.Vector, picks []int32) error {
	b := &c.batch
	switch {
	case c.hasCodes():
		dictionary, err := c.loadDictionary()
		if err != nil {
			return err
		}
		return c.codes.load(dst.WriteCodes(dictionary, count(picks, b.held)), picks)
	case picks == nil && c.column.isAsIs():
		dst.Borrow(b.values.data, b.held)
		return c.column.checkRange(b.values.data, b.held)
	case picks == nil:
		picks = frame.Range(0, b.held)
	}
	values := frame.Write[byte](dst, len(picks))
	if err := c.column.convert(values, &b.values, picks); err != nil {
		return err
	}
	return c.column.checkRange(values, len(picks))
}
