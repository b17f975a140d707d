package operators

import (
	"math/bits"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/operators/internal/sorter"
)

// A router says where each row of a stage's output goes, as a word whose high bits are its partition.
type router struct {
	output       protocol.Exchange
	partitioning row.Partitioning
	// owners, for a streamed Hash, turns a partition of the exchange into the word of the slot that owns it.
	owners []uint64
	ranges *sorter.Router

	keys  []*frame.Vector
	words []uint64
	parts []int32
}

// newRouter divides rows among the partitions of a stored exchange.
func newRouter(b *frame.Bundle, x protocol.Exchange) *router {
	r := &router{output: x, partitioning: partitioningOf(x), keys: make([]*frame.Vector, len(x.Keys)), words: frame.Scratch[uint64](b, b.Rows())}
	if x.Kind == protocol.Range {
		r.ranges, r.parts = sorter.NewRouter(b, x.Sort, x.Types, x.Boundaries), frame.Scratch[int32](b, b.Rows())
	}
	return r
}

// toSlots makes the router divide a Hash among the working slots instead.
func (r *router) toSlots(placement protocol.Placement) {
	if r.output.Kind != protocol.Hash {
		return
	}
	parts := r.partitioning.Count()
	r.partitioning.Bits = bits.Len(uint(len(placement.Working) - 1))
	for part := range parts {
		r.owners = append(r.owners, r.word(placement.Owner(r.output, part)))
	}
}

func (r *router) word(part int) uint64 { return uint64(part) << (64 - r.partitioning.Bits) }

// route takes a loaded frame. With one partition the words are arbitrary.
func (r *router) route(f *frame.Frame) []uint64 {
	words := r.words[:f.Len]
	switch {
	case r.partitioning.Bits == 0:
	case r.ranges != nil:
		r.ranges.Route(f, r.parts[:f.Len])
		for i := range words {
			words[i] = r.word(int(r.parts[i]))
		}
	default:
		for k, key := range r.output.Keys {
			r.keys[k] = f.Columns[key]
		}
		row.Hash(r.keys, words)
		if partitioning := partitioningOf(r.output); r.owners != nil {
			for i, hash := range words {
				words[i] = r.owners[partitioning.Of(hash)]
			}
		}
	}
	return words
}
