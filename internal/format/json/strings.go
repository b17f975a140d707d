package json

import (
	"bytes"
	"math/bits"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

const shortEscapes, shortEscaped = `"\/bfnrt`, "\"\\/\b\f\n\r\t"

// special marks the first quote, backslash or control character of a word. Later marks mean nothing.
func special(word uint64) uint64 {
	return ((word ^ '"'*ones - ones) | (word ^ '\\'*ones - ones) | (word - ' '*ones)) &^ word & highs
}

func (s *scanner) string(i int) int {
	for i++; ; i += 8 {
		word := s.word(i)
		if marks := special(word) | word&highs; marks != 0 {
			if i += bits.TrailingZeros64(marks) >> 3; s.at(i) == '"' {
				return i + 1
			}
			return s.restOfString(i)
		}
	}
}

// restOfString takes over at the first byte that is not plain ASCII.
func (s *scanner) restOfString(start int) int {
	for i := start; ; {
		marks := special(s.word(i))
		if marks == 0 {
			i += 8
			continue
		}
		switch i += bits.TrailingZeros64(marks) >> 3; s.at(i) {
		case '"':
			if !utf8.Valid(s.text[start:i]) {
				return s.fail(start+validPrefix(s.text[start:i]), badUTF8)
			}
			return i + 1
		case '\\':
			if s.escaped, i = true, s.escape(i); i < 0 {
				return failed
			}
		default:
			return s.fail(i, controlCharacter)
		}
	}
}

func validPrefix(text []byte) (n int) {
	for {
		r, size := utf8.DecodeRune(text[n:])
		if r == utf8.RuneError && size <= 1 {
			return n
		}
		n += size
	}
}

func (s *scanner) escape(i int) int {
	if strings.IndexByte(shortEscapes, s.at(i+1)) >= 0 {
		return i + 2
	}
	switch r, size := unicodeEscape(s.text[i:]); {
	case size == 0:
		return s.fail(i, badEscape)
	case utf16.IsSurrogate(r):
		return s.fail(i, loneSurrogate)
	default:
		return i + size
	}
}

// unicodeEscape decodes \uXXXX, or a surrogate pair of them. The size is 0 if there is none.
func unicodeEscape(text []byte) (r rune, size int) {
	const length = len(`\u0000`)
	if r = codeUnit(text); r < 0 {
		return 0, 0
	}
	if utf16.IsSurrogate(r) {
		if pair := utf16.DecodeRune(r, codeUnit(text[length:])); pair != utf8.RuneError {
			return pair, 2 * length
		}
	}
	return r, length
}

func codeUnit(text []byte) (unit rune) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return -1
	}
	for _, c := range text[2:6] {
		switch {
		case c-'0' <= 9:
			unit = unit<<4 | rune(c-'0')
		case c|0x20-'a' < 6:
			unit = unit<<4 | rune(c|0x20-'a'+10)
		default:
			return -1
		}
	}
	return unit
}

// appendUnescaped appends the characters of a checked string's body. They are no more bytes than that.
func appendUnescaped(dst, body []byte) []byte {
	for {
		i := bytes.IndexByte(body, '\\')
		if i < 0 {
			return append(dst, body...)
		}
		dst, body = append(dst, body[:i]...), body[i:]
		if short := strings.IndexByte(shortEscapes, body[1]); short >= 0 {
			dst, body = append(dst, shortEscaped[short]), body[2:]
		} else {
			r, size := unicodeEscape(body)
			dst, body = utf8.AppendRune(dst, r), body[size:]
		}
	}
}

// appendCompact appends a checked value without the space between its tokens.
func (s *scanner) appendCompact(dst []byte, i, end int) []byte {
	for i = s.space(i); i < end; i = s.space(i) {
		next := i + 1
		if s.at(i) == '"' {
			next = s.string(i)
		}
		if s.at(i) != ',' || s.at(s.space(next))|0x20 != '}' { // but for a comma before either closing bracket
			dst = append(dst, s.text[i:next]...)
		}
		i = next
	}
	return dst
}
