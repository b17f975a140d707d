package dedupjoin

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/row"
)

// A matcher finds the buckets of a frame's keys, for one thread.
type matcher struct {
	*rules
	hasher *hasher
	keys   []*frame.Vector
	// By row of the frame: how many slots it has passed, and the bucket that it matches or is being compared with.
	passed []uint32
	found  []bucket
	rows   []int32
	differ []uint8
}

func newMatcher(b *frame.Bundle, r *rules, h *hasher) *matcher {
	n := b.Rows()
	return &matcher{
		rules: r, hasher: h, keys: make([]*frame.Vector, len(r.op.ProbeKeys)),
		passed: frame.Scratch[uint32](b, n), found: frame.Scratch[bucket](b, n),
		rows: frame.Scratch[int32](b, n), differ: frame.Scratch[uint8](b, n),
	}
}

// hashKeys starts on a frame.
func (m *matcher) hashKeys(f *frame.Frame) ([]uint64, error) {
	for i, key := range m.op.ProbeKeys {
		m.keys[i] = f.Columns[key]
		if err := m.keys[i].Load(); err != nil {
			return nil, err
		}
	}
	hashes := m.hasher.hashes[:f.Len]
	row.Hash(m.keys, hashes)
	return hashes, nil
}

// match returns the frame's rows that have a bucket, in order, and those buckets.
func (m *matcher) match(x *index, hashes []uint64) ([]int32, []bucket) {
	first, found := m.hasher.scratch[:len(hashes)], m.found[:len(hashes)]
	for i, hash := range hashes { // in a loop of their own, the cache misses overlap
		slots := (*kernel.At(x.tables, x.partitioning.Of(hash))).slots
		first[i] = *kernel.At(slots, hash&uint64(len(slots)-1))
	}
	n := 0
	for i, slot := range first {
		*kernel.At(m.rows, n) = int32(i)
		n += kernel.Bit(slot != 0)
	}
	kernel.Fill(found, noBucket)
	clear(m.passed[:len(hashes)])
	for open := m.rows[:n]; len(open) > 0; {
		open = m.mismatches(x, m.candidates(x, hashes, open))
	}
	n = 0
	for i, b := range found {
		*kernel.At(m.rows, n), *kernel.At(found, n) = int32(i), b
		n += kernel.Bit(b != noBucket)
	}
	return m.rows[:n], found[:n]
}

// candidates moves each row on to the next slot with its hash, and returns the rows that have one.
func (m *matcher) candidates(x *index, hashes []uint64, rows []int32) []int32 {
	n := 0
	for _, r := range rows {
		part, hash := x.partitioning.Of(hashes[r]), uint32(hashes[r])
		slots := x.tables[part].slots
		for at, mask := hash+m.passed[r], uint32(len(slots)-1); ; at++ {
			slot := *kernel.At(slots, at&mask)
			if slot == 0 {
				break
			}
			if uint32(slot>>32) == hash {
				m.passed[r], m.found[r] = at-hash+1, bucket(part)<<32|bucket(uint32(slot)-1)
				rows[n] = r
				n++
				break
			}
		}
	}
	return rows[:n]
}

// mismatches compares rows with their candidates, and returns those whose keys differ.
func (m *matcher) mismatches(x *index, rows []int32) []int32 {
	if len(rows) == 0 {
		return nil
	}
	refs, differ := m.hasher.refs[:len(rows)], m.differ[:len(rows)]
	for i, r := range rows {
		refs[i] = x.row(m.found[r])
	}
	m.hasher.decode(m.layout, m.op.BuildKeys, refs, x.nulls)
	clear(differ)
	for k, key := range m.keys {
		row.MarkDistinct(key, rows, m.hasher.keys[k], differ)
	}
	n := 0
	for i, r := range rows {
		if differ[i] != 0 {
			m.found[r], rows[n] = noBucket, r
			n++
		}
	}
	return rows[:n]
}
