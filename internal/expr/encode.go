package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The functions between bytes, text and digits.
func init() {
	text, data := types.Text, types.Bytes
	register(
		function{name: "encode", params: signature{data, text}, result: text, traits: builds | fails, run: each(encode), doc: "Bytes as 'hex', 'base64' or 'escape' text."},
		function{name: "decode", params: signature{text, text}, result: data, traits: builds | fails, run: each(decode), doc: "Undoes encode."},
		function{name: "convert_to", params: signature{text, text}, result: data, traits: fails, run: each(convertUTF8), doc: "A text's bytes in an encoding, which must be 'UTF8'."},
		function{name: "convert_from", params: signature{data, text}, result: text, traits: fails, run: each(convertUTF8), doc: "Undoes convert_to."},
		function{
			name: "normalize", params: signature{text, text}, optional: 1, result: text, traits: builds | fails | costly, run: writing(normalize),
			doc: "The text in Unicode's form NFC, or in NFD, NFKC or NFKD.",
		},
		function{name: "get_byte", params: signature{data, types.Int64}, result: types.Int32, traits: fails, run: each(byteAt), doc: "The byte at a place counted from 0."},
	)
	for _, t := range []types.Type{types.Int32, types.Int64} {
		for name, base := range map[string]int{"to_bin": 2, "to_oct": 8, "to_hex": 16} {
			register(function{
				name: name, params: signature{t}, result: text, traits: builds, run: inBase(base),
				doc: "An integer's two's complement in base " + strconv.Itoa(base) + ".",
			})
		}
	}
}

func inBase(base int) routine {
	return each(func(c *invocation, i int) (frame.View, error) {
		unused := 64 - 8*c.args[0].Type.Width()
		var buffer [64]byte
		digits := strconv.AppendUint(buffer[:0], c.exact(0, i).Lo<<unused>>unused, base)
		return c.build(len(digits), func(dst []byte) []byte { return append(dst, digits...) })
	})
}

func isWord(text []byte, word string) bool { return strings.EqualFold(stringOf(text), word) }

func noSuchEncoding(name []byte) error {
	return sqlerr.New(sqlerr.BadParameter, "unrecognized encoding: %.80q", name).WithHint("there are 'hex', 'base64' and 'escape'")
}

func encode(c *invocation, i int) (frame.View, error) {
	const bytesPerLine = 57
	switch data, format := c.text(0, i), c.text(1, i); {
	case isWord(format, "hex"):
		return c.build(2*len(data), func(dst []byte) []byte { return hex.AppendEncode(dst, data) })
	case isWord(format, "base64"):
		return c.build(base64.StdEncoding.EncodedLen(len(data))+len(data)/bytesPerLine, func(dst []byte) []byte {
			for ; len(data) >= bytesPerLine; data = data[bytesPerLine:] {
				dst = append(base64.StdEncoding.AppendEncode(dst, data[:bytesPerLine]), '\n')
			}
			return base64.StdEncoding.AppendEncode(dst, data)
		})
	case isWord(format, "escape"):
		return c.write(i, escapeBytes)
	default:
		return frame.View{}, noSuchEncoding(format)
	}
}

func escapeBytes(c *invocation, i int, w *kernel.Writer) error {
	for _, b := range c.text(0, i) {
		switch {
		case b == 0 || b >= utf8.RuneSelf:
			w.Put([]byte{'\\', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
		case b == '\\':
			w.PutString(`\\`)
		default:
			w.PutByte(b)
		}
	}
	return nil
}

func decode(c *invocation, i int) (frame.View, error) {
	text, format := c.text(0, i), c.text(1, i)
	var decodeDigits func(dst, src []byte) ([]byte, error)
	switch {
	case isWord(format, "hex"):
		decodeDigits = hex.AppendDecode
	case isWord(format, "base64"):
		decodeDigits = base64.StdEncoding.AppendDecode
	case !isWord(format, "escape"):
		return frame.View{}, noSuchEncoding(format)
	case bytes.HasPrefix(text, []byte(`\x`)):
		return frame.View{}, sqlerr.New(sqlerr.BadText, "invalid input syntax for type bytea: %.80q", text)
	default:
		return textToBytes(c, i)
	}
	room, err := c.entry.heap.Alloc(2 * len(text))
	if err != nil {
		return frame.View{}, err
	}
	digits := room[:0]
	for word := range bytes.FieldsSeq(text) {
		digits = append(digits, word...)
	}
	data, err := decodeDigits(room[len(text):len(text)], digits)
	if err != nil {
		return frame.View{}, sqlerr.New(sqlerr.BadParameter, "invalid %s data: %.80q", format, text)
	}
	return frame.MakeView(data), nil
}

func convertUTF8(c *invocation, i int) (frame.View, error) {
	text, encoding := c.text(0, i), c.text(1, i)
	if !isWord(encoding, "utf8") && !isWord(encoding, "utf-8") {
		return frame.View{}, sqlerr.New(sqlerr.Unsupported, "the encoding %.80q is not supported", encoding).WithHint("there is only 'UTF8'")
	}
	if c.out.Type == types.Text && (!utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0) {
		return frame.View{}, sqlerr.New(sqlerr.BadData, `invalid byte sequence for encoding "UTF8"`)
	}
	return frame.MakeView(text), nil
}

func byteAt(c *invocation, i int) (int32, error) {
	data, place := c.text(0, i), arg[int64](c, 1, i)
	if place < 0 || place >= int64(len(data)) {
		return 0, sqlerr.New(sqlerr.BadParameter, "index %d out of valid range, 0..%d", place, len(data)-1)
	}
	return int32(data[place]), nil
}

var normalForms = map[string]norm.Form{"NFC": norm.NFC, "NFD": norm.NFD, "NFKC": norm.NFKC, "NFKD": norm.NFKD}

func normalize(c *invocation, i int, w *kernel.Writer) error {
	const stepsPerASCII, stepsPerOther = 4, 64 // for each byte that is given
	text, form, known := c.text(0, i), norm.NFC, true
	if len(c.args) == 2 {
		form, known = normalForms[string(c.text(1, i))]
	}
	if !known {
		return sqlerr.New(sqlerr.BadParameter, "invalid normalization form: %.80s", c.text(1, i))
	}
	normal := form.QuickSpan(text)
	if w.Put(text[:normal]); normal < len(text) {
		var segments norm.Iter
		for segments.Init(form, text[normal:]); !segments.Done(); {
			segment, steps := segments.Next(), stepsPerASCII
			if w.Put(segment); len(segment) > 1 {
				steps = stepsPerOther * len(segment)
			}
			if !c.entry.proceed(steps) {
				break
			}
		}
	}
	return c.entry.stopped
}
