package frame

import (
	"errors"
	"runtime"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

// exportedItemBytes is the most that an item of a nested value takes while it is exported, its string aside:
// once in a vector of its type, and once in Arrow's buffers.
const exportedItemBytes = 44

// exportedBytes bounds the Go heap that the export of an item takes. No item at all is a NULL.
func exportedBytes(t types.Type, item nested.Value) int {
	size, null := exportedItemBytes, len(item) == 0 || item.IsNull()
	switch {
	case null && t.Kind == types.KindStruct: // each field has a NULL too
		for field := range t.EachChild {
			size += exportedBytes(field.Type, nil)
		}
	case null:
	case t.IsNested():
		for items := item.Items(); items.More(); {
			for child := range t.EachChild {
				size += exportedBytes(child.Type, items.Next())
			}
		}
	case t.Physical() == types.PhysView:
		size += 2 * len(item)
	}
	return size
}

// exportNested returns the buffers that follow the validity, and the children.
func exportNested(v *Vector, to arrow.DataType, start, end int) (buffers [][]byte, children []arrow.ArrayData, err error) {
	itemsOf := func(row int) nested.Items {
		if !v.Valid.Has(row) {
			return nil
		}
		return nested.Value(Values[View](v)[row].Bytes()).Items()
	}
	columns, offsets := v.Type.Children(), make([]int32, end-start+1)
	for i := range end - start {
		if offsets[i+1] = offsets[i] + 1; v.Type.Kind != types.KindStruct {
			offsets[i+1] = offsets[i] + int32(itemsOf(start+i).Count()/len(columns))
		}
	}
	n := int(offsets[end-start])
	vectors, unescaped := make([]*Vector, len(columns)), &Heap{}
	defer runtime.KeepAlive(unescaped)
	for c, column := range columns {
		vectors[c] = NewVector(NewBundle(nil, n), column.Type)
		Write[byte](vectors[c], n)
	}
	for i := range end - start {
		items := itemsOf(start + i)
		for at := offsets[i]; at < offsets[i+1]; at++ {
			scatter(&items, vectors, int(at), unescaped)
		}
	}
	if v.Type.Kind != types.KindStruct {
		buffers = [][]byte{kernel.Bytes(offsets)}
	}
	children, err = exportChildren(vectors, to, n)
	return buffers, children, err
}

// scatter sets a row of each vector to the next item, or to NULL if there is none.
// It supplies the heap from the Go heap, with no bound, since the batch has been sized already.
func scatter(items *nested.Items, vectors []*Vector, row int, heap *Heap) {
	const leastBlock = 256
	for _, v := range vectors {
		var item nested.Value
		if items.More() {
			item = items.Next()
		}
		if len(item) > max(len(heap.spare), nested.NullSize) && !v.Type.IsNested() && v.Type.Physical() == types.PhysView {
			if _, plain := item.Plain(); !plain {
				heap.spare = make([]byte, max(len(item), leastBlock))
				heap.borrowed = append(heap.borrowed, heap.spare)
			}
		}
		_ = v.SetItem(row, item, heap) // it has room
	}
}

func exportChildren(vectors []*Vector, parent arrow.DataType, n int) ([]arrow.ArrayData, error) {
	if entries, ok := parent.(*arrow.MapType); ok {
		pair, err := exportChildren(vectors, entries.Elem(), n)
		if err == nil && pair[0].NullN() > 0 {
			err = errors.New("a map has a NULL key, which Arrow does not allow; use map_entries")
		}
		if err != nil {
			return nil, err
		}
		return []arrow.ArrayData{array.NewData(entries.Elem(), n, []*arrowmemory.Buffer{nil}, pair, 0, 0)}, nil
	}
	children := make([]arrow.ArrayData, len(vectors))
	for c, field := range parent.(arrow.NestedType).Fields() {
		var err error
		if children[c], err = exportData(nil, vectors[c], field.Type, 0, n); err != nil {
			return nil, err
		}
	}
	return children, nil
}
