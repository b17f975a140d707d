package writer

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/memory"
)

const (
	slabBytes = 4 * memory.PageSize
	// arenaScratchBytes holds the row numbers and the values of one vector.
	arenaScratchBytes = memory.PageSize
)

// An arena supplies the segments of one row group.
type arena struct {
	memory *memory.Reservation
	slabs  [][]byte
	spare  []byte
	// size is the bytes of all slabs, which take refuses to bring past limit; largest is the largest buffer taken.
	size, limit, largest int

	presentRows   []int32
	presentValues []byte
}

func (a *arena) open() error {
	scratch, err := a.memory.Alloc(arenaScratchBytes)
	if err == nil {
		a.presentRows, a.presentValues = kernel.As[int32](scratch)[:frame.MaxRows], scratch[4*frame.MaxRows:]
	}
	return err
}

// take returns about wanted bytes, and at least needed. Both are multiples of 8.
func (a *arena) take(needed, wanted int) ([]byte, error) {
	if len(a.spare) < needed {
		size := max(slabBytes, needed)
		if size > a.limit-a.size {
			return nil, memory.ErrShort
		}
		slab, err := a.memory.Alloc(size)
		if err != nil {
			return nil, err
		}
		a.slabs, a.spare, a.size = append(a.slabs, slab), slab, a.size+len(slab)
	}
	n := min(max(needed, wanted), len(a.spare))
	buffer := a.spare[:n:n]
	a.spare, a.largest = a.spare[n:], max(a.largest, n)
	return buffer, nil
}

func (a *arena) release() {
	for _, slab := range a.slabs {
		a.memory.Free(slab)
	}
	a.slabs, a.spare, a.size, a.largest = nil, nil, 0, 0
}

// present returns the values of a vector's rows from start up to end that are not NULL. They last until the next call.
func (a *arena) present(v *frame.Vector, start, end int) []byte {
	width := v.Type.Width()
	if v.Valid == nil {
		return v.Data()[start*width : end*width]
	}
	n := 0
	for row := start; row < end; row++ {
		a.presentRows[n] = int32(row)
		n += kernel.Bit(v.Valid.Has(row))
	}
	kernel.GatherBytes(a.presentValues, v.Data(), width, a.presentRows[:n])
	return a.presentValues[:n*width]
}
