package expr

import (
	"math"
	"math/bits"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

const (
	maxBitsetSpan = 1 << 16
	maxScanned    = 8 // the longest list of short strings that is quicker to scan than to hash
)

// compileSet tests for one of a list of constants. Tables are filled on the first run, since a measuring bundle's buffers overlap.
func compileSet(c *compiler, e *Expr) ([]*Expr, test) {
	t, items := e.Args[0].Type, e.Args[1:]
	if t.IsInteger() || t == types.Date {
		byValue := func(a, b *Expr) int { return a.Value.Bits.Cmp(b.Value.Bits) }
		low, high := slices.MinFunc(items, byValue).Value.Int(), slices.MaxFunc(items, byValue).Value.Int()
		if span := uint64(high) - uint64(low); span < maxBitsetSpan {
			return e.Args[:1], bitsetTest(frame.Scratch[uint64](c.bundle, int(span+1)/64+1), low, items)
		}
	}
	set := &hashSet{items: items, keys: frame.Scratch[frame.View](c.bundle, len(items)), strings: t.Physical() == types.PhysView}
	if set.strings && len(items) <= maxScanned && !slices.ContainsFunc(items, func(item *Expr) bool { return len(item.Value.Text) > frame.MaxInline }) {
		return e.Args[:1], set.scan
	}
	set.slots = frame.Scratch[int32](c.bundle, 4<<bits.Len(uint(len(items))))
	return e.Args[:1], set.probe
}

func bitsetTest(set frame.Bitmap, low int64, items []*Expr) test {
	filled := false
	return func(c *invocation, out []int32, want bool) ([]int32, error) {
		if !filled {
			clear(set)
			for _, item := range items {
				set.Set(int(item.Value.Int() - low))
			}
			filled = true
		}
		switch v := c.args[0]; v.Type.Physical() {
		case types.PhysInt16:
			return kernel.SelectInBitset(out, frame.Values[int16](v), low, set, want), nil
		case types.PhysInt32:
			return kernel.SelectInBitset(out, frame.Values[int32](v), low, set, want), nil
		default:
			return kernel.SelectInBitset(out, frame.Values[int64](v), low, set, want), nil
		}
	}
}

// hashSet keys a string by its view, and any other value by two words that are the same for equal values.
type hashSet struct {
	items   []*Expr
	strings bool
	filled  bool
	keys    []frame.View
	slots   []int32 // one more than an index in keys, or zero; with linear probing
}

func fixedKey(t types.Type, v types.Value) frame.View {
	words := v.Bits
	switch {
	case t == types.Interval:
		words = v.Span().Length()
	case t.IsFloat() && v.Float() == 0:
		words = types.Int128{}
	case t.IsFloat() && math.IsNaN(v.Float()):
		words = types.FloatValue(math.NaN()).Bits
	}
	return frame.View{Head: words.Lo, Tail: uint64(words.Hi)}
}

func (s *hashSet) fill() {
	if s.filled {
		return
	}
	s.filled = true
	clear(s.slots)
	for i, item := range s.items {
		if s.keys[i] = fixedKey(item.Type, item.Value); s.strings {
			s.keys[i] = frame.MakeView(bytesOf(item.Value.Text))
		}
		if s.slots != nil {
			*s.find(&s.keys[i]) = int32(i + 1)
		}
	}
}

// find returns the slot that has key, or the empty one where it belongs.
func (s *hashSet) find(key *frame.View) *int32 {
	long, tail := s.strings && key.Len() > frame.MaxInline, key.Tail
	if long {
		tail = xxh3.Hash(key.Bytes())
	}
	high, low := bits.Mul64(key.Head^0x9e3779b97f4a7c15, tail^0xc2b2ae3d27d4eb4f)
	for at := high ^ low; ; at++ {
		slot := &s.slots[at&uint64(len(s.slots)-1)]
		if *slot == 0 || s.keys[*slot-1] == *key || long && s.keys[*slot-1].Equal(key) {
			return slot
		}
	}
}

func (s *hashSet) probe(c *invocation, out []int32, want bool) ([]int32, error) {
	s.fill()
	v := c.args[0]
	if s.strings {
		views := frame.Values[frame.View](v)
		return selectEach(c, out, want, func(i int) bool { return *s.find(&views[i]) != 0 }), nil
	}
	var key frame.View
	return selectEach(c, out, want, func(i int) bool {
		key = fixedKey(v.Type, v.Value(i))
		return *s.find(&key) != 0
	}), nil
}

func (s *hashSet) scan(c *invocation, out []int32, want bool) ([]int32, error) {
	s.fill()
	k, keys := 0, s.keys
	for i, view := range frame.Values[frame.View](c.args[0]) {
		found := 0
		for _, key := range keys {
			found |= kernel.Bit((view.Head^key.Head)|(view.Tail^key.Tail) == 0)
		}
		*kernel.At(out, k) = int32(i)
		k += found ^ kernel.Bit(!want)
	}
	return out[:k], nil
}
