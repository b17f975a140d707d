package expr

import (
	"bytes"
	"crypto/md5"
	"encoding/binary"
	"encoding/hex"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxConcatArgs is PostgreSQL's bound on a function's arguments. Each may need a vector.
const maxConcatArgs = 100

// The functions that build text. Each works out a result's size before it writes any of it.
func init() {
	text, number := types.Text, types.Int64
	one := signature{text}
	register(
		function{name: "||", params: signature{text, text}, result: text, traits: builds, run: each(joinPair), doc: "Joins two strings, of which one may be of any type; or two lists, or a list and an element."},
		function{name: "||", params: signature{types.Bytes, types.Bytes}, result: types.Bytes, traits: builds, run: each(joinPair)},
		function{name: "||", params: signature{text, anyType}, result: text, bind: bindAsText},
		function{name: "||", params: signature{anyType, text}, result: text, bind: bindAsText},
		function{
			name: "concat", params: signature{anyType}, result: text, traits: builds | variadic | seesNulls, bind: bindAsText, run: each(concat),
			doc: "Joins its arguments as text, leaving out NULLs.",
		},
		function{
			name: "concat_ws", params: signature{text, anyType}, result: text, traits: builds | variadic | seesNulls, bind: bindAsText, run: concatSeparated,
			doc: "As concat, with the first argument between the others.",
		},
		function{name: "upper", params: one, result: text, traits: builds, run: changeCase('a', unicode.ToUpper), doc: "Upper case."},
		function{name: "lower", params: one, result: text, traits: builds, run: changeCase('A', unicode.ToLower), doc: "Lower case."},
		function{name: "repeat", params: signature{text, number}, result: text, traits: builds | fails, run: each(repeat), doc: "The text n times."},
		function{
			name: "replace", params: signature{text, text, text}, result: text, traits: builds | fails, run: each(replace),
			doc: "Replaces each occurrence of the second text with the third.",
		},
		function{name: "reverse", params: one, result: text, traits: builds, run: each(reverse), doc: "The characters in reverse order."},
		function{name: "md5", params: one, result: text, traits: builds, run: each(md5Hex), doc: "The MD5 digest, in hexadecimal."},
		function{name: "md5", params: signature{types.Bytes}, result: text, traits: builds, run: each(md5Hex)},
		function{name: "chr", params: signature{number}, result: text, traits: fails, run: unary(character), doc: "The character with a code point."},
	)
	for _, params := range []signature{{text, number}, {text, number, text}} {
		register(
			function{name: "lpad", params: params, result: text, traits: builds | fails, run: pad(true), doc: "Fills on the left, or cuts, to a length."},
			function{name: "rpad", params: params, result: text, traits: builds | fails, run: pad(false), doc: "Fills on the right, or cuts, to a length."},
		)
	}
}

func bindAsText(name string, args []*Expr) (*Expr, error) {
	if len(args) > maxConcatArgs {
		return nil, sqlerr.New(sqlerr.TooComplex, "cannot pass more than %d arguments to %s", maxConcatArgs, name)
	}
	for i, arg := range args {
		args[i] = convert(arg, types.Text)
	}
	return call(name, types.Text, args...), nil
}

func joinPair(c *invocation, i int) (frame.View, error) {
	a, b := c.text(0, i), c.text(1, i)
	return c.build(len(a)+len(b), func(dst []byte) []byte { return append(append(dst, a...), b...) })
}

func concat(c *invocation, i int) (frame.View, error) { return joinFrom(c, 0, i, nil) }

var joinSeparated = each(func(c *invocation, i int) (frame.View, error) { return joinFrom(c, 1, i, c.text(0, i)) })

func concatSeparated(c *invocation) error {
	c.valid = c.args[0].Valid // only a NULL separator gives NULL
	return joinSeparated(c)
}

// joinFrom joins row i of the arguments from first on that are not NULL.
func joinFrom(c *invocation, first, i int, separator []byte) (frame.View, error) {
	size := 0
	for k := first; k < len(c.args); k++ {
		if c.args[k].Valid.Has(i) {
			size += len(separator) + len(c.text(k, i))
		}
	}
	return c.build(max(size-len(separator), 0), func(dst []byte) []byte {
		var before []byte
		for k := first; k < len(c.args); k++ {
			if c.args[k].Valid.Has(i) {
				dst, before = append(append(dst, before...), c.text(k, i)...), separator
			}
		}
		return dst
	})
}

// changeCase maps the 26 ASCII letters that start at from by itself, and other characters with change.
func changeCase(from byte, change func(rune) rune) routine {
	return each(func(c *invocation, i int) (frame.View, error) {
		text := c.text(0, i)
		if kernel.IsASCII(text) {
			return c.build(len(text), func(dst []byte) []byte {
				dst = dst[:len(text)]
				for j, b := range text {
					dst[j] = b ^ byte(kernel.Bit(b-from < 26))<<5
				}
				return dst
			})
		}
		size := 0
		for _, r := range stringOf(text) {
			size += utf8.RuneLen(change(r))
		}
		return c.build(size, func(dst []byte) []byte {
			for _, r := range stringOf(text) {
				dst = utf8.AppendRune(dst, change(r))
			}
			return dst
		})
	})
}

// countArg returns an argument that says how much to build, kept where sizes computed from it cannot overflow.
func countArg(c *invocation, i int) int {
	return int(min(max(arg[int64](c, 1, i), 0), 2*frame.MaxValueBytes))
}

// appendCycle appends n bytes of unit, repeated. dst has room for them.
func appendCycle(dst, unit []byte, n int) []byte {
	cycle := dst[len(dst) : len(dst)+n]
	for done := copy(cycle, unit); done < n; done *= 2 {
		copy(cycle[done:], cycle[:done])
	}
	return dst[:len(dst)+n]
}

func repeat(c *invocation, i int) (frame.View, error) {
	text := c.text(0, i)
	size := len(text) * countArg(c, i)
	return c.build(size, func(dst []byte) []byte { return appendCycle(dst, text, size) })
}

func pad(onLeft bool) routine {
	space := []byte{' '}
	return each(func(c *invocation, i int) (frame.View, error) {
		text, length, fill := c.text(0, i), countArg(c, i), space
		if len(c.args) == 3 {
			fill = c.text(2, i)
		}
		missing, fillChars := length-kernel.CountChars(text), kernel.CountChars(fill)
		if missing <= 0 || fillChars == 0 {
			return frame.MakeView(text[:kernel.SkipChars(text, length)]), nil
		}
		size := missing/fillChars*len(fill) + kernel.SkipChars(fill, missing%fillChars)
		return c.build(size+len(text), func(dst []byte) []byte {
			if onLeft {
				return append(appendCycle(dst, fill, size), text...)
			}
			return appendCycle(append(dst, text...), fill, size)
		})
	})
}

func replace(c *invocation, i int) (frame.View, error) {
	text, old, replacement := c.text(0, i), c.text(1, i), c.text(2, i)
	count := bytes.Count(text, old)
	if len(old) == 0 || count == 0 {
		return frame.MakeView(text), nil
	}
	return c.build(len(text)+count*(len(replacement)-len(old)), func(dst []byte) []byte {
		for range count {
			var before []byte
			before, text, _ = bytes.Cut(text, old)
			dst = append(append(dst, before...), replacement...)
		}
		return append(dst, text...)
	})
}

func reverse(c *invocation, i int) (frame.View, error) {
	text := c.text(0, i)
	return c.build(len(text), func(dst []byte) []byte {
		for len(text) > 0 {
			_, size := utf8.DecodeLastRune(text)
			dst, text = append(dst, text[len(text)-size:]...), text[:len(text)-size]
		}
		return dst
	})
}

func md5Hex(c *invocation, i int) (frame.View, error) {
	digest := md5.Sum(c.text(0, i))
	return c.build(2*md5.Size, func(dst []byte) []byte { return hex.AppendEncode(dst, digest[:]) })
}

func character(code int64) (frame.View, error) {
	if code <= 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
		return frame.View{}, sqlerr.New(sqlerr.BadParameter, "%d is not the code point of a character that text can hold", code)
	}
	var encoded [4]byte
	size := utf8.EncodeRune(encoded[:], rune(code))
	return frame.View{Head: uint64(size) | uint64(binary.LittleEndian.Uint32(encoded[:]))<<32}, nil
}
