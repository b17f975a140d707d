package types

import (
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// EscapeJSON appends text as it stands within a JSON string. It writes U+FFFD for each byte that is not UTF-8.
func EscapeJSON(dst, src []byte) []byte {
	start := 0
	for i := 0; i < len(src); {
		b := src[i]
		if b >= ' ' && b < utf8.RuneSelf && b != '"' && b != '\\' {
			i++
			continue
		}
		r, size := utf8.DecodeRune(src[i:])
		if size == 1 {
			dst = AppendEscape(append(dst, src[start:i]...), r)
			start = i + 1
		}
		i += size
	}
	return append(dst, src[start:]...)
}

// AppendEscape appends JSON's escape for a character of the basic plane.
func AppendEscape(dst []byte, r rune) []byte {
	if i := strings.IndexRune("\"\\\n\r\t", r); i >= 0 {
		return append(dst, '\\', `"\nrt`[i])
	}
	return hex.AppendEncode(append(dst, `\u`...), []byte{byte(r >> 8), byte(r)})
}
