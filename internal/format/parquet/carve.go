package parquet

import "github.com/weirdb/weir/memory"

// carve divides the arena among the columns.
func (r *Reader) carve() error {
	l := &r.layout
	var growth int64
	for i, bytes := range l.decoders {
		growth += max(0, bytes-r.decoders[i])
		r.decoders[i] = max(r.decoders[i], bytes)
	}
	size := l.whole()
	if room := r.scan.BufferBytes - memory.RoundUp(sum(r.decoders[:])+l.streams); size > room && l.byExcerpts() <= room {
		size = room
	}
	if size > int64(len(r.arena)) || growth > 0 {
		if err := r.replaceArena(size, growth); err != nil {
			return err
		}
	}
	free := arena(r.arena[:size])
	r.input.assign(free.take(l.input))
	if r.maxRows = len(r.picks); size == l.whole() {
		for i, n := range l.columns {
			r.cursors[i].assign(free.take(n.total()), n, nil)
		}
		return nil
	}
	shared := free.take(l.largest)
	scale := float64(len(free)) / float64(l.kept)
	for i, n := range l.columns {
		own := max(n.kept(), int64(scale*float64(n.kept())-1)&^63)
		if own >= n.total() {
			r.cursors[i].assign(free.take(n.total()), n, nil)
			continue
		}
		if r.cursors[i].assign(shared, n, free.take(own)); !r.cursors[i].column.nested {
			r.maxRows = min(r.maxRows, int(own/excerptRowBytes))
		}
	}
	return nil
}

func (r *Reader) replaceArena(size, heapGrowth int64) (err error) {
	r.reservation.Free(r.arena)
	r.arena = nil
	if err = r.reservation.Grow(heapGrowth); err == nil && size > 0 {
		r.arena, err = r.reservation.Alloc(int(size))
	}
	return err
}
