package row

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// Decode writes one column of the given rows to dst. Its strings point into the rows.
func (l *Layout) Decode(dst *frame.Vector, column int, refs []Ref, nulls NullMask) {
	offset, n := l.offsets[column], len(refs)
	switch t := l.Types[column]; {
	case t.Physical() == types.PhysView:
		decodeStrings(frame.Write[frame.View](dst, n), refs, offset)
	case t.Physical() == types.PhysInt128 && decodeNarrow(dst.WriteNarrow(n), refs, offset):
	case t.Width() == 1:
		gather(frame.Write[uint8](dst, n), refs, offset)
	case t.Width() == 2:
		gather(frame.Write[uint16](dst, n), refs, offset)
	case t.Width() == 4:
		gather(frame.Write[uint32](dst, n), refs, offset)
	case t.Width() == 8:
		gather(frame.Write[uint64](dst, n), refs, offset)
	default:
		gather(frame.Write[types.Int128](dst, n), refs, offset)
	}
	if nulls.Has(column) {
		l.decodeNulls(dst, column, refs)
	}
}

func gather[T any](values []T, refs []Ref, offset int) {
	values = values[:len(refs)]
	for i, r := range refs {
		values[i] = *at[T](r, offset)
	}
}

// decodeNarrow reports whether every wide decimal fitted in 64 bits.
func decodeNarrow(values []int64, refs []Ref, offset int) bool {
	values = values[:len(refs)]
	var excess int64
	for i, r := range refs {
		wide := at[types.Int128](r, offset)
		values[i] = int64(wide.Lo)
		excess |= wide.Hi ^ int64(wide.Lo)>>63
	}
	return excess == 0
}

func decodeStrings(views []frame.View, refs []Ref, offset int) {
	views = views[:len(refs)]
	for i, r := range refs {
		view := *at[frame.View](r, offset)
		view.Tail += uint64(r) & -uint64(kernel.Bit(uint32(view.Head) > frame.MaxInline))
		views[i] = view
	}
}

func (l *Layout) decodeNulls(dst *frame.Vector, column int, refs []Ref) {
	valid, offset, shift := dst.WriteValid(), l.nullsAt+column/8, column&7
	var seen uint64
	for w := range valid {
		var nulls uint64
		for i, r := range refs[w*64 : min(len(refs), w*64+64)] {
			nulls |= uint64(*at[uint8](r, offset)>>shift&1) << (i & 63)
		}
		valid[w] = ^nulls
		seen |= nulls
	}
	if seen == 0 {
		dst.Valid = nil
	}
}

// A Decoder shows rows as a frame whose columns are decoded when they are first read.
type Decoder struct {
	layout       *Layout
	out          *frame.Frame
	loaders      []columnLoader
	refs, picked []Ref
	nulls        NullMask
}

type columnLoader struct {
	decoder *Decoder
	column  int
}

// NewDecoder returns a decoder for the given columns of a layout, or for all of them if columns is nil.
func NewDecoder(b *frame.Bundle, l *Layout, columns []int) *Decoder {
	if columns == nil {
		for c := range l.Types {
			columns = append(columns, c)
		}
	}
	d := &Decoder{layout: l, out: &frame.Frame{}, picked: frame.Scratch[Ref](b, b.Rows())}
	for _, c := range columns {
		d.loaders = append(d.loaders, columnLoader{decoder: d, column: c})
		d.out.Columns = append(d.out.Columns, frame.NewVector(b, l.Types[c]))
	}
	return d
}

// Frame returns a frame that is valid until the next call, and while refs and their rows are unchanged.
func (d *Decoder) Frame(refs []Ref, nulls NullMask) *frame.Frame {
	d.refs, d.nulls, d.out.Len = refs, nulls, len(refs)
	for i, v := range d.out.Columns {
		v.SetLazy(&d.loaders[i], len(refs))
	}
	return d.out
}

func (c *columnLoader) Load(dst *frame.Vector, rows []int32) error {
	d := c.decoder
	refs := d.refs
	if rows != nil {
		kernel.Gather(d.picked, refs, rows)
		refs = d.picked[:len(rows)]
	}
	d.layout.Decode(dst, c.column, refs, d.nulls)
	return nil
}
