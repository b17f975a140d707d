package arrow

import (
	"errors"

	"github.com/weirdb/weir/internal/sqlerr"
)

// padding follows every buffer, because kernels may read past the end of a string.
const padding = 64

// errFull says that an arena has reached its limit. The caller tries again with fewer rows.
var errFull = errors.New("the arena is full")

// An arena hands out pool pages that are freed together.
type arena struct {
	memory *account
	// blockBytes is the least that is allocated at once. While bounded is set, one such block is all there is.
	blockBytes int64
	bounded    bool
	blocks     [][]byte
	spare      []byte
}

func padded(n int64) int64 { return (n+7)&^7 + padding }

// take returns count values of width bytes, with arbitrary contents.
func (a *arena) take(count, width int64) ([]byte, error) {
	const most = 1 << 46
	if count < 0 || width > 0 && count > most/width {
		return nil, corrupt("a buffer claims to hold %d values", count)
	}
	n := count * width
	if padded(n) > int64(len(a.spare)) {
		if a.bounded && (len(a.blocks) > 0 || padded(n) > a.blockBytes) {
			return nil, errFull
		}
		block, err := a.memory.Alloc(int(max(padded(n), a.blockBytes)))
		if err != nil {
			return nil, err
		}
		a.blocks, a.spare = append(a.blocks, block), block
	}
	taken := a.spare[:n:n]
	a.spare = a.spare[padded(n):]
	return taken, nil
}

// reset frees everything but a first block of the usual size.
func (a *arena) reset() {
	if len(a.blocks) == 1 && int64(len(a.blocks[0])) == a.blockBytes {
		a.spare = a.blocks[0]
		return
	}
	a.free()
}

func (a *arena) free() {
	for _, block := range a.blocks {
		a.memory.Free(block)
	}
	a.blocks, a.spare = nil, nil
}

// Allocate makes an arena an allocator for arrow-go, which can only fail by a panic that guard catches.
func (a *arena) Allocate(size int) []byte {
	taken, err := a.take(int64(size), 1)
	if err != nil {
		panic(sqlerr.From(err, sqlerr.OutOfMemory))
	}
	clear(taken)
	return taken
}

// Reallocate implements arrow-go's allocator.
func (a *arena) Reallocate(size int, old []byte) []byte {
	taken := a.Allocate(size)
	copy(taken, old)
	return taken
}

// Free implements arrow-go's allocator. The bytes go back with all the others.
func (*arena) Free([]byte) {}
