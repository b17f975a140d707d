package json

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	// padding follows the text. Its first byte is 0, which no loop passes, so that loops need no bounds checks.
	padding = 64
	// maxDepth bounds arrays and objects within one another.
	maxDepth = 1000
	// failed stands for an offset after a syntax error.
	failed = -1

	ones  = 0x0101010101010101
	highs = 0x8080808080808080
)

// A scanner checks JSON and finds where its values end. Its methods take the offset at which something begins,
// and return that which follows it, or failed. Beyond RFC 8259 it takes trailing commas, NaN and Infinity.
type scanner struct {
	text []byte
	base unsafe.Pointer
	// oneLine makes a line break within a value an error.
	oneLine bool
	// escaped is set by a string that has an escape.
	escaped bool

	fault   fault
	faultAt int
}

// setText takes the first n bytes of page, which has room for the padding.
func (s *scanner) setText(page []byte, n int) {
	clear(page[n : n+padding])
	s.text, s.base = page[:n], unsafe.Pointer(&page[0])
}

func (s *scanner) at(i int) byte { return *(*byte)(unsafe.Add(s.base, i)) }

func (s *scanner) word(i int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(s.base, i))[:])
}

func (s *scanner) fail(i int, f fault) int {
	s.fault, s.faultAt = f, i
	return failed
}

func (s *scanner) space(i int) int {
	for {
		if c := s.at(i); c > ' ' || c != ' ' && c != '\t' && c != '\r' && (c != '\n' || s.oneLine) {
			return i
		}
		i++
	}
}

func (s *scanner) value(i, depth int) int {
	switch c := s.at(i); {
	case c == '"':
		return s.string(i)
	case c-'0' <= 9 || c == '-':
		return s.number(i)
	case c == '{' || c == '[':
		return s.container(i, depth+1)
	default:
		return s.literal(i)
	}
}

func (s *scanner) literal(i int) int {
	for _, word := range [...]string{"null", "true", "false", "NaN", "Infinity", "-Infinity"} {
		if end := i + len(word); end <= len(s.text) && string(s.text[i:end]) == word {
			return end
		}
	}
	return s.fail(i, wantValue)
}

func (s *scanner) container(i, depth int) int {
	if depth > maxDepth {
		return s.fail(i, tooDeep)
	}
	closer := s.at(i) + 2 // ']' and '}' are two past their openers
	for i = s.space(i + 1); s.at(i) != closer; {
		if closer == '}' {
			if i = s.key(i); i < 0 {
				return failed
			}
			if i = s.colon(i); i < 0 {
				return failed
			}
		}
		if i = s.value(i, depth); i < 0 {
			return failed
		}
		if i = s.comma(i, closer); i < 0 {
			return failed
		}
	}
	return i + 1
}

func (s *scanner) key(i int) int {
	if s.at(i) != '"' {
		return s.fail(i, wantKey)
	}
	return s.string(i)
}

// colon goes from the end of a key to its value.
func (s *scanner) colon(i int) int {
	if i = s.space(i); s.at(i) != ':' {
		return s.fail(i, wantColon)
	}
	return s.space(i + 1)
}

// comma goes from the end of a member to the next, or to the closing bracket.
func (s *scanner) comma(i int, closer byte) int {
	switch i = s.space(i); s.at(i) {
	case ',':
		return s.space(i + 1)
	case closer:
		return i
	}
	return s.fail(i, wantComma)
}

func (s *scanner) number(i int) int {
	if s.at(i) == '-' {
		if s.at(i+1) == 'I' {
			return s.literal(i)
		}
		i++
	}
	end := s.digits(i)
	if end == i || end > i+1 && s.at(i) == '0' {
		return s.fail(i, badNumber)
	}
	if s.at(end) == '.' {
		i = end + 1
		end = s.digits(i)
	}
	if end > i && s.at(end)|0x20 == 'e' {
		if i = end + 1; s.at(i) == '+' || s.at(i) == '-' {
			i++
		}
		end = s.digits(i)
	}
	if end == i {
		return s.fail(i, badNumber)
	}
	return end
}

// digits passes any digits, eight at a time.
func (s *scanner) digits(i int) int {
	for ; ; i += 8 {
		values := s.word(i) ^ '0'*ones
		if others := (values + (0x80-10)*ones | values) & highs; others != 0 {
			return i + bits.TrailingZeros64(others)>>3
		}
	}
}
