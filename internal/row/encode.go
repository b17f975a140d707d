package row

import (
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// Encode writes row start+i of loaded columns to refs[i], where there must be room for what Sizes gave.
// It returns the columns in which it wrote a NULL.
func (l *Layout) Encode(columns []*frame.Vector, start int, refs []Ref) NullMask {
	l.startRows(refs)
	var nulls NullMask
	for c, v := range columns {
		offset := l.offsets[c]
		switch width := v.Type.Width(); {
		case v.Type.Physical() == types.PhysView:
			l.encodeStrings(v, start, refs, offset)
		case width == 1:
			scatter(frame.Values[uint8](v)[start:], refs, offset)
		case width == 2:
			scatter(frame.Values[uint16](v)[start:], refs, offset)
		case width == 4:
			scatter(frame.Values[uint32](v)[start:], refs, offset)
		case width == 8:
			scatter(frame.Values[uint64](v)[start:], refs, offset)
		default:
			scatter(frame.Values[types.Int128](v)[start:], refs, offset)
		}
		if v.Valid == nil {
			continue
		}
		for i, r := range refs {
			if !v.Valid.Has(start + i) {
				*at[uint8](r, l.nullsAt+c/8) |= 1 << (c % 8)
				nulls |= 1 << (c % 64)
			}
		}
	}
	return nulls
}

// startRows clears the link and the NULL bits, and sets the size to where the first string body goes.
func (l *Layout) startRows(refs []Ref) {
	if l.sizeAt > 0 {
		fill(refs, 0, uint64(0))
	}
	if l.strings != nil {
		fill(refs, l.sizeAt, uint32(l.fixedSize))
	}
	for i := 0; i < len(l.Types); i += 8 {
		fill(refs, l.nullsAt+i/8, uint8(0))
	}
}

func fill[T any](refs []Ref, offset int, value T) {
	for _, r := range refs {
		*at[T](r, offset) = value
	}
}

func scatter[T any](values []T, refs []Ref, offset int) {
	values = values[:len(refs)]
	for i, r := range refs {
		*at[T](r, offset) = values[i]
	}
}

func (l *Layout) encodeStrings(v *frame.Vector, start int, refs []Ref, offset int) {
	views := frame.Values[frame.View](v)[start:][:len(refs)]
	for i, r := range refs {
		view, field := &views[i], at[frame.View](r, offset)
		switch n := view.Len(); {
		case n <= frame.MaxInline:
			*field = *view
		case !v.Valid.Has(start + i):
			*field = frame.View{}
		default:
			size := at[uint32](r, l.sizeAt)
			copy(unsafe.Slice(at[byte](r, int(*size)), n), view.Bytes())
			*field = frame.View{Head: view.Head, Tail: uint64(*size)}
			*size += uint32(n)
		}
	}
}
