package csv

import (
	"math/bits"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
)

const (
	maxColumns = 1 << 16
	// maxEnds leaves room for any row that is not too wide, and bounds the fields of a frame.
	maxEnds  = 2 * maxColumns
	maxLines = 2*frame.MaxRows + blockBytes
	// strayLine marks a line in which text follows a closing quote.
	strayLine = 1 << 31
)

// An index is where the fields of some whole lines end.
type index struct {
	// ends has the offsets of the delimiters and line breaks, after that of the byte before the first line.
	ends []uint32
	// lines has the place in ends of each line break.
	lines []uint32
	// quotes and high are false if the lines have no quote, and only ASCII.
	quotes, high bool

	state state
	stray bool
}

// build indexes text from the start of a row until it has the wanted lines, is full, or has passed a frame's worth of bytes.
// Text has a block of spare capacity. A line with more than maxColumns fields gets some count above that.
func (x *index) build(s *syntax, text []byte, from, wanted int) {
	x.ends, x.lines = append(x.ends[:0], uint32(from-1)), x.lines[:0]
	x.state, x.stray, x.quotes, x.high = atLine, false, false, false
	var blocks [blocksAtOnce]block
	for at := from; at < len(text); {
		some := blocks[:min(blocksAtOnce, (len(text)-at+blockBytes-1)/blockBytes)]
		classify(some, text[at:cap(text)], s.Delimiter, s.Quote)
		if len(x.lines) == 0 {
			x.ends = x.ends[:min(len(x.ends), maxColumns+2)]
		}
		at = x.addBlocks(s, some, text, at, wanted)
		if len(x.lines) >= wanted || len(x.lines) > 0 && (len(x.ends) > maxEnds-(blocksAtOnce+1)*blockBytes || at-from > frame.MaxBytes) {
			return
		}
	}
}

// addBlocks returns the offset that it got to.
func (x *index) addBlocks(s *syntax, blocks []block, text []byte, at, wanted int) int {
	var quotes, high uint64
	for i := 0; i < len(blocks) && len(x.lines) < wanted; i, at = i+1, at+blockBytes {
		b := &blocks[i]
		quotes, high = quotes|b.quotes, high|b.high
		mask, to, ok := s.outside(b, x.state)
		if !ok || x.stray || at+blockBytes > len(text) {
			x.addBytes(s, text[:min(len(text), at+blockBytes)], at)
			continue
		}
		x.state = to
		n, ends := len(x.ends), (b.delimiters|b.breaks)&mask
		for breaks := b.breaks & mask; breaks != 0; breaks &= breaks - 1 {
			x.lines = append(x.lines, uint32(n+bits.OnesCount64(ends&(breaks^(breaks-1))))-1)
		}
		x.ends = x.ends[:n+bits.OnesCount64(ends)]
		// Writing more than there are, eight at a time, costs less than a branch for each.
		for base := uint32(at); ends != 0; n += 8 {
			out := (*[8]uint32)(x.ends[n : n+8])
			out[0], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[1], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[2], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[3], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[4], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[5], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[6], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
			out[7], ends = base+uint32(bits.TrailingZeros64(ends)), ends&(ends-1)
		}
	}
	x.quotes, x.high = x.quotes || quotes != 0, x.high || high != 0
	return at
}

func (x *index) addBytes(s *syntax, text []byte, from int) {
	now := x.state
	for at := from; at < len(text); at++ {
		m := s.moves[now&7][text[at]]
		if now = state(m & stateBits); m <= stateBits {
			continue
		}
		if m&strays != 0 {
			x.stray = true
			continue
		}
		if m&endsLine != 0 {
			x.lines, x.stray = append(x.lines, uint32(len(x.ends))|uint32(kernel.Bit(x.stray))*strayLine), false
		}
		x.ends = append(x.ends, uint32(at))
	}
	x.state = now
}
