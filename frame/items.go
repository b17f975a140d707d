package frame

import (
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// AppendTo appends row i of a loaded vector, NULL or not, as an item of a nested value.
func (v *Vector) AppendTo(b *nested.Builder, i int) {
	switch physical := v.Type.Physical(); {
	case !v.Valid.Has(i):
		b.Null()
	case v.Type.IsNested():
		b.Encoded(Values[View](v)[i].Bytes())
	case physical == types.PhysView:
		b.String(Values[View](v)[i].Bytes())
	default:
		b.Fixed(physical, v.Data(), i)
	}
}

// SetItem undoes AppendTo: it sets row i of a vector made by Write. No item at all is a NULL.
// The row points into the item, except that a string with escapes is copied to the heap.
func (v *Vector) SetItem(i int, item nested.Value, heap *Heap) error {
	switch physical := v.Type.Physical(); {
	case len(item) == 0 || item.IsNull():
		if v.Valid == nil {
			v.WriteValid()
		}
		v.Valid.Clear(i)
		clear(v.flat[i*v.Type.Width():][:v.Type.Width()])
	case v.Type.IsNested():
		Values[View](v)[i] = MakeView(item)
	case physical == types.PhysView:
		s, plain := item.Plain()
		if !plain {
			room, err := heap.Alloc(len(s))
			if err != nil {
				return err
			}
			s = item.AppendUnescaped(room[:0])
		}
		Values[View](v)[i] = MakeView(s)
	default:
		item.StoreFixed(physical, v.flat, i)
	}
	return nil
}
