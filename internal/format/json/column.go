package json

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// A column converts the tokens of a frame's rows once they are asked for.
type column struct {
	*decoder
	reader *reader
	slot   int
	// views has the values of the rows marked in converted, so that loading again takes no more of the store.
	views     []frame.View
	converted frame.Bitmap
}

// Load implements frame.Loader.
func (c *column) Load(dst *frame.Vector, rows []int32) error {
	if rows == nil {
		rows = frame.Range(0, c.reader.out.Len)
	}
	switch {
	case c.physical == types.PhysView:
		c.loadViews(dst, rows)
	case c.t.Width() == 1:
		loadNarrow[uint8](c, dst, rows)
	case c.t.Width() == 2:
		loadNarrow[uint16](c, dst, rows)
	case c.t.Width() == 4:
		loadNarrow[uint32](c, dst, rows)
	case c.t.Width() == 8:
		loadNarrow[uint64](c, dst, rows)
	default:
		out := frame.Write[types.Int128](dst, len(rows))
		for i, row := range rows {
			out[i] = c.bitsOf(dst, i, row)
		}
	}
	_, err := c.reader.builder.Finish()
	return err
}

func (c *column) token(row int32) token { return c.reader.slots[int(row)*len(c.reader.columns)+c.slot] }

func loadNarrow[T uint8 | uint16 | uint32 | uint64](c *column, dst *frame.Vector, rows []int32) {
	out := frame.Write[T](dst, len(rows))
	for i, row := range rows {
		out[i] = T(c.bitsOf(dst, i, row).Lo)
	}
}

// bitsOf returns a row's value, or marks row i of dst as NULL.
func (c *column) bitsOf(dst *frame.Vector, i int, row int32) types.Int128 {
	if t := c.token(row); !c.reader.isNull(t) {
		if bits, ok := c.reader.fixed(c.decoder, t); ok {
			return bits
		}
	}
	setNull(dst, i)
	return types.Int128{}
}

func (c *column) loadViews(dst *frame.Vector, rows []int32) {
	out := frame.Write[frame.View](dst, len(rows))
	for i, row := range rows {
		if !c.converted.Has(int(row)) {
			t := c.token(row)
			value, ok := []byte(nil), !c.reader.isNull(t)
			if ok {
				value, ok = c.reader.view(c.decoder, t)
			}
			if !ok {
				out[i] = frame.View{}
				setNull(dst, i)
				continue
			}
			c.views[row] = frame.MakeView(value)
			c.converted.Set(int(row))
		}
		out[i] = c.views[row]
	}
}

func setNull(v *frame.Vector, i int) {
	if v.Valid == nil {
		v.WriteValid()
	}
	v.Valid.Clear(i)
}
