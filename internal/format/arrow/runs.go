package arrow

import (
	"encoding/binary"
	"sort"

	"github.com/weirdb/weir/internal/kernel"
)

// runs loads those runs of a run-end encoded array that hold the part's rows.
func (l *loader) runs(p *part) error {
	ends, end := p.children[0], p.start+p.count
	if _, err := l.arena.take(p.count, 1); err != nil { // as for other rows that have no bytes
		return err
	}
	err := ends.buffers[1].check(0, ends.rows, ends.width)
	firstEndingAfter := func(row int64) int64 {
		return int64(sort.Search(int(ends.rows), func(i int) bool {
			var stored [8]byte
			if err == nil {
				err = l.fill(stored[:ends.width], ends.buffers[1], int64(i)*ends.width)
			}
			return int64(binary.LittleEndian.Uint64(stored[:])) > row
		}))
	}
	var span extent
	if p.values = nil; p.count > 0 {
		span.start = firstEndingAfter(p.start)
		span.length = firstEndingAfter(end-1) + 1 - span.start
	}
	if err != nil {
		return err
	}
	if err := l.children(p, span); err != nil || p.count == 0 {
		return err
	}
	// The ends may lie in a decompressed buffer, which later parts need unchanged.
	rebased, err := l.copyOf(ends.buffers[1], span.start, span.length, ends.width)
	if err != nil {
		return err
	}
	ascend := map[int64]func([]byte, int64, int64) bool{2: rebaseEnds[int16], 4: rebaseEnds[int32], 8: rebaseEnds[int64]}[ends.width]
	if !ascend(rebased, p.start, end) {
		return corrupt("the run ends of %q do not ascend", p.name)
	}
	p.loadedParts[0].Buffers()[1].Reset(rebased)
	return nil
}

func rebaseEnds[T int16 | int32 | int64](data []byte, start, end int64) (ascend bool) {
	ends, last := kernel.As[T](data), start
	for i, stored := range ends {
		if int64(stored) <= last {
			return false
		}
		last, ends[i] = int64(stored), T(min(int64(stored), end)-start)
	}
	return last >= end
}
