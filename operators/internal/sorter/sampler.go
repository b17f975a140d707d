package sorter

import (
	"math"
	"math/rand/v2"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

const (
	sampleKeys = 512
	// sampledBytes is how much of a string is kept. A prefix divides rows as soundly as any other key.
	sampledBytes = 128
)

// A Sampler draws a uniform sample of one thread's keys into buffers of its bundle. It is a reservoir that
// computes how many rows to skip (Li's algorithm L), so most frames cost it one comparison.
type Sampler struct {
	terms  []sampledTerm
	random *rand.Rand
	// rows counts the rows added, and next is the number of the next one to keep.
	rows, next int64
	// chance is that of a row to be kept.
	chance float64
}

type sampledTerm struct {
	column int
	values []sampledValue
	// text has sampledBytes for each value, if they are strings.
	text []byte
}

type sampledValue struct {
	bits   types.Int128
	length int32
	null   bool
}

// NewSampler samples the keys of frames of the given columns. The same input gives the same sample.
func NewSampler(env driver.Env, op *protocol.Sort, columns []types.Type) *Sampler {
	s := &Sampler{random: rand.New(rand.NewPCG(1, 1)), chance: 1}
	for _, key := range op.Keys {
		t := sampledTerm{column: key.Column, values: frame.Scratch[sampledValue](env.Bundle, sampleKeys)}
		if columns[key.Column].Physical() == types.PhysView {
			t.text = frame.Scratch[byte](env.Bundle, sampleKeys*sampledBytes)
		}
		s.terms = append(s.terms, t)
	}
	return s
}

// Add takes in a frame whose key columns are loaded.
func (s *Sampler) Add(f *frame.Frame) {
	for ; s.next < s.rows+int64(f.Len); s.next += 1 + s.skip() {
		slot := int(s.next)
		if s.next >= sampleKeys {
			slot = s.random.IntN(sampleKeys)
		}
		for _, t := range s.terms {
			t.keep(slot, f.Columns[t.column], int(s.next-s.rows))
		}
	}
	s.rows += int64(f.Len)
}

// skip returns how many rows to pass over after the one that was just kept.
func (s *Sampler) skip() int64 {
	if s.next+1 < sampleKeys {
		return 0
	}
	s.chance *= math.Exp(-s.random.ExpFloat64() / sampleKeys)
	return int64(s.random.ExpFloat64() / -math.Log1p(-s.chance))
}

func (t sampledTerm) keep(slot int, v *frame.Vector, row int) {
	switch {
	case !v.Valid.Has(row):
		t.values[slot] = sampledValue{null: true}
	case t.text != nil:
		length := copy(t.text[slot*sampledBytes:][:sampledBytes], frame.Values[frame.View](v)[row].Bytes())
		t.values[slot] = sampledValue{length: int32(length)}
	default:
		t.values[slot] = sampledValue{bits: v.Value(row).Bits}
	}
}

// Rows returns how many rows were added.
func (s *Sampler) Rows() int64 { return s.rows }

// Sample returns a copy of the keys, each with a value for each term of the sort.
func (s *Sampler) Sample() [][]types.Value {
	keys := make([][]types.Value, min(s.rows, sampleKeys))
	for slot := range keys {
		keys[slot] = make([]types.Value, len(s.terms))
		for i, t := range s.terms {
			kept := t.values[slot]
			keys[slot][i] = types.Value{Null: kept.null, Bits: kept.bits}
			if t.text != nil {
				keys[slot][i].Text = string(t.text[slot*sampledBytes:][:kept.length])
			}
		}
	}
	return keys
}
