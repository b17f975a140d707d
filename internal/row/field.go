package row

import (
	"unsafe"

	"github.com/weirdb/weir/frame"
)

// A Field reads one column of encoded rows where they lie.
type Field struct {
	offset, nullAt int
	nullBit        uint8
}

// Field returns the reader of a column.
func (l *Layout) Field(column int) Field {
	return Field{offset: l.offsets[column], nullAt: l.nullsAt + column/8, nullBit: 1 << (column % 8)}
}

// IsNull reports whether the row's value is NULL.
func (f *Field) IsNull(r Ref) bool { return *at[uint8](r, f.nullAt)&f.nullBit != 0 }

// Fixed returns the address of a fixed-width value, which need not be aligned.
func (f *Field) Fixed(r Ref) unsafe.Pointer { return unsafe.Pointer(at[byte](r, f.offset)) }

// Bytes returns a text or bytea value without copying it.
func (f *Field) Bytes(r Ref) []byte {
	const inlineAt = 4
	view, start := at[frame.View](r, f.offset), f.offset+inlineAt
	if uint32(view.Head) > frame.MaxInline {
		start = int(view.Tail)
	}
	return unsafe.Slice(at[byte](r, start), uint32(view.Head))
}
