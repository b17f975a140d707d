package csv

import (
	"bytes"
	"math/bits"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
)

// A state is where in a row the next byte falls. A quote opens a field only at its start; elsewhere it is text.
type state uint8

const (
	atLine    state = iota // before a row
	atField                // after a delimiter
	inBare                 // in a field without quotes
	inQuotes               // in a field with them
	atClose                // after a quote, which ends the field unless another follows
	atEscape               // after the escape character, in quotes
	pastClose              // in spaces after a closing quote
	inComment
	states
)

// A move is the next state, with what the byte did.
type move uint8

const (
	stateBits move = 7
	endsField move = 8
	endsLine  move = 16 // always with endsField. CR and LF each end a line; the scanner drops the one between them.
	strays    move = 32 // text follows a closing quote
)

// A syntax is a dialect's state machine. It alone defines where rows and fields end: the work on masks is a short cut to the same result.
type syntax struct {
	protocol.CSVDialect
	moves [states][256]move
	// plain says that delimiters, line breaks and quotes are all the bytes that matter.
	plain bool
	// blankStart marks the bytes with which a blank row or a comment may begin.
	blankStart [256]bool
}

func newSyntax(d protocol.CSVDialect) *syntax {
	s := &syntax{CSVDialect: d, plain: d.Escape == 0 && d.Comment == 0 && !d.Padded}
	for from := range states {
		row := &s.moves[from]
		other := s.move(from, 0)
		for c := range row {
			row[c] = other
		}
		for _, c := range []byte{d.Delimiter, d.Quote, d.Escape, d.Comment, ' ', '\r', '\n'} {
			row[c] = s.move(from, c)
		}
	}
	for _, c := range []byte{d.Delimiter, d.Quote, d.Comment, ' ', '\t', '\r', '\n'} {
		s.blankStart[c] = c != 0
	}
	return s
}

func (s *syntax) move(from state, c byte) move {
	is := func(special byte) bool { return c == special && c != 0 }
	switch {
	case from == atEscape:
		return move(inQuotes)
	case from == inQuotes && is(s.Quote):
		return move(atClose)
	case from == inQuotes && is(s.Escape):
		return move(atEscape)
	case from == inQuotes:
		return move(inQuotes)
	case c == '\r' || c == '\n':
		return move(atLine) | endsField | endsLine
	case from == inComment || from == atLine && is(s.Comment):
		return move(inComment)
	case is(s.Delimiter):
		return move(atField) | endsField
	case is(s.Quote) && (from <= atField || from == atClose):
		return move(inQuotes)
	case c == ' ' && from <= atField && s.Padded:
		return move(atField)
	case c == ' ' && (from == atClose || from == pastClose):
		return move(pastClose)
	case from == atClose || from == pastClose:
		return move(inBare) | strays
	}
	return move(inBare)
}

// A block has a bit for each of 64 bytes that is a delimiter, a CR or LF, a quote, or not ASCII.
type block struct{ delimiters, breaks, quotes, high uint64 }

const (
	blockBytes = 64
	// blocksAtOnce are classified in one call.
	blocksAtOnce = 64
)

// classifyGo fills in a block for every 64 bytes of text, which has that many.
func classifyGo(blocks []block, text []byte, delimiter, quote byte) {
	for i := range blocks {
		var b block
		for at := 0; at < blockBytes; at += 8 {
			word := load64(text, i*blockBytes+at)
			b.delimiters |= packTops(equalBytes(word, delimiter)) << at
			b.breaks |= packTops(equalBytes(word, '\r')|equalBytes(word, '\n')) << at
			b.quotes |= packTops(equalBytes(word, quote)) << at
			b.high |= packTops(word&topBits) << at
		}
		blocks[i] = b
	}
}

const (
	eachByte = 0x0101010101010101
	topBits  = 0x80 * eachByte
)

// equalBytes sets the top bit of each byte of word that is c.
func equalBytes(word uint64, c byte) uint64 {
	word ^= uint64(c) * eachByte
	return ^(word&^topBits + 0x7f*eachByte | word) & topBits
}

// packTops gathers the top bits of a word's bytes, which are all that it has, into one byte.
func packTops(word uint64) uint64 { return word >> 7 * 0x0102040810204080 >> 56 }

// outside returns the bytes of a whole block that are not in quotes, and the state after it.
// It reports false if the block needs the state machine, because a quote is not at the edge of a field.
func (s *syntax) outside(b *block, from state) (mask uint64, to state, ok bool) {
	if !s.plain || from > atClose {
		return 0, from, false
	}
	var inside, closes uint64
	if b.quotes != 0 && s.Quote != 0 || from > inBare {
		inside = b.quotes
		inside ^= inside << 1
		inside ^= inside << 2
		inside ^= inside << 4
		inside ^= inside << 8
		inside ^= inside << 16
		inside ^= inside << 32
		inside ^= -uint64(kernel.Bit(from == inQuotes))
		closes = b.quotes &^ inside
		edges := b.delimiters | b.breaks | b.quotes
		mayOpen := edges<<1 | uint64(kernel.Bit(from != inBare))
		mustEnd := closes<<1 | uint64(kernel.Bit(from == atClose))
		if b.quotes&inside&^mayOpen|mustEnd&^edges != 0 {
			return 0, from, false
		}
	}
	last := inside>>63<<3 | closes>>63<<2 | b.breaks>>63<<1 | b.delimiters>>63
	return ^inside, stateAfter[last&15], true
}

// stateAfter is indexed by whether the last byte is in quotes, a closing quote, a line break and a delimiter.
var stateAfter = [16]state{
	0: inBare, 1: atField, 2: atLine, 4: atClose, 8: inQuotes, 9: inQuotes, 10: inQuotes,
}

// A walk follows the state through text without noting fields.
type walk struct {
	state state
	// lineStart is the offset at which the present row began, or the walk if that was later.
	lineStart int64
}

// advance takes a walk through text, which lies at offset.
func (s *syntax) advance(w walk, text []byte, offset int64) walk {
	if w.state == inQuotes && s.Escape == 0 && bytes.IndexByte(text, s.Quote) < 0 {
		return w
	}
	var blocks [blocksAtOnce]block
	at := 0
	for len(text)-at >= blockBytes {
		some := blocks[:min(blocksAtOnce, (len(text)-at)/blockBytes)]
		classify(some, text[at:], s.Delimiter, s.Quote)
		for i := range some {
			if mask, to, ok := s.outside(&some[i], w.state); !ok {
				w = s.advanceBytes(w, text[at:at+blockBytes], offset+int64(at))
			} else if w.state = to; some[i].breaks&mask != 0 {
				w.lineStart = offset + int64(at+bits.Len64(some[i].breaks&mask))
			}
			at += blockBytes
		}
	}
	return s.advanceBytes(w, text[at:], offset+int64(at))
}

func (s *syntax) advanceBytes(w walk, text []byte, offset int64) walk {
	for i, c := range text {
		m := s.moves[w.state&7][c]
		if w.state = state(m & stateBits); m&endsLine != 0 {
			w.lineStart = offset + int64(i) + 1
		}
	}
	return w
}
