package row

import (
	"math"
	"math/bits"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

const (
	hashSeed       = 0x2D358DCCAA6C78A5
	hashMultiplier = 0x9E3779B97F4A7C15
	nullWord       = 0x8BB84B93962EACC9
)

func mix(h, word uint64) uint64 {
	hi, lo := bits.Mul64(h^word, hashMultiplier)
	return hi ^ lo
}

// Hash sets hashes[i] from row i of loaded keys; hashes has a place for each row. Keys that are not
// distinct hash alike, in every process. Partitions take the high bits, and hash tables the low ones.
func Hash(keys []*frame.Vector, hashes []uint64) {
	kernel.Fill(hashes, hashSeed)
	for _, v := range keys {
		if v.Valid == nil {
			mixColumn(v, 0, hashes)
			continue
		}
		// The values under NULLs are arbitrary, so those rows are done again from their earlier hashes.
		var before [64]uint64
		for start := 0; start < len(hashes); start += len(before) {
			part := hashes[start:min(len(hashes), start+len(before))]
			copy(before[:], part)
			mixColumn(v, start, part)
			for nulls := ^v.Valid[start/64]; bits.TrailingZeros64(nulls) < len(part); nulls &= nulls - 1 {
				i := bits.TrailingZeros64(nulls)
				part[i] = mix(before[i], nullWord)
			}
		}
	}
}

func mixColumn(v *frame.Vector, start int, hashes []uint64) {
	switch v.Type.Physical() {
	case types.PhysUint8:
		mixIntegers(frame.Values[uint8](v)[start:], hashes)
	case types.PhysInt16:
		mixIntegers(frame.Values[int16](v)[start:], hashes)
	case types.PhysInt32:
		mixIntegers(frame.Values[int32](v)[start:], hashes)
	case types.PhysInt64:
		mixIntegers(frame.Values[int64](v)[start:], hashes)
	case types.PhysFloat32:
		mixFloats(frame.Values[float32](v)[start:], hashes)
	case types.PhysFloat64:
		mixFloats(frame.Values[float64](v)[start:], hashes)
	case types.PhysView:
		mixStrings(frame.Values[frame.View](v)[start:], hashes)
	case types.PhysInt128:
		for i, wide := range frame.Values[types.Int128](v)[start:][:len(hashes)] {
			hashes[i] = mix(mix(hashes[i], wide.Lo), uint64(wide.Hi))
		}
	case types.PhysSpan:
		for i, span := range frame.Values[types.Span](v)[start:][:len(hashes)] {
			hashes[i] = mix(hashes[i], span.Length().Lo)
		}
	}
}

func mixIntegers[T uint8 | int16 | int32 | int64](values []T, hashes []uint64) {
	for i, value := range values[:len(hashes)] {
		hashes[i] = mix(hashes[i], uint64(value))
	}
}

func mixFloats[T float32 | float64](values []T, hashes []uint64) {
	for i, value := range values[:len(hashes)] {
		var word uint64 // for both zeros and every NaN
		if value < 0 || value > 0 {
			word = math.Float64bits(float64(value))
		}
		hashes[i] = mix(mix(hashes[i], word), 0)
	}
}

func mixStrings(views []frame.View, hashes []uint64) {
	views = views[:len(hashes)]
	for i := range views {
		view := &views[i]
		tail := view.Tail
		if view.Len() > frame.MaxInline {
			tail = xxh3.Hash(view.Bytes())
		}
		hashes[i] = mix(mix(hashes[i], view.Head), tail)
	}
}

// Partitioning picks a partition from the Bits of a hash that follow the Skip highest ones.
type Partitioning struct{ Skip, Bits int }

// maxPartitionBits leaves the low half of a hash to the hash tables.
const maxPartitionBits = 32

// Count returns the number of partitions.
func (p Partitioning) Count() int { return 1 << p.Bits }

// Of returns a hash's partition.
func (p Partitioning) Of(hash uint64) int {
	return int(hash << (p.Skip & 63) >> 1 >> ((63 - p.Bits) & 63))
}

// Split returns a partitioning of one of p's partitions. It reports false if the hash is used up.
func (p Partitioning) Split(bits int) (Partitioning, bool) {
	return Partitioning{Skip: p.Skip + p.Bits, Bits: bits}, p.Skip+p.Bits+bits <= maxPartitionBits
}
