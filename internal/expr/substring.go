package expr

import (
	"bytes"
	"math"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The functions that measure, search or cut text. Their results are views of their arguments.
func init() {
	text, number := types.Text, types.Int64
	one, two := signature{text}, signature{text, text}
	register(
		function{name: "length char_length character_length", params: one, result: types.Int32, run: countChars, doc: "The number of characters, or of a bytea's bytes."},
		function{name: "octet_length", params: one, result: types.Int32, run: countBytes, doc: "The number of bytes."},
		function{name: "length octet_length", params: signature{types.Bytes}, result: types.Int32, run: countBytes},
		function{name: "bit_length", params: one, result: types.Int64, run: each(countBits), doc: "The number of bits."},
		function{name: "bit_length", params: signature{types.Bytes}, result: types.Int64, run: each(countBits)},
		function{name: "left", params: signature{text, number}, result: text, run: each(leftChars), doc: "The first n characters, or all but the last -n."},
		function{name: "right", params: signature{text, number}, result: text, run: each(rightChars), doc: "The last n characters, or all but the first -n."},
		function{name: "strpos position instr", params: two, result: types.Int32, traits: costly, run: each(position), doc: "Where the second text first occurs, counting from 1, or 0."},
		function{name: "position", params: signature{types.Bytes, types.Bytes}, result: types.Int32, traits: costly, run: each(func(c *invocation, i int) (int32, error) {
			return int32(bytes.Index(c.text(0, i), c.text(1, i)) + 1), nil
		})},
		function{name: "starts_with ^@", params: two, result: types.Bool, test: testPairs(bytes.HasPrefix), doc: "Whether the first text begins with the second."},
		function{name: "ends_with", params: two, result: types.Bool, test: testPairs(bytes.HasSuffix), doc: "Whether the first text ends with the second."},
		function{name: "contains", params: two, result: types.Bool, traits: costly, test: testPairs(bytes.Contains), doc: "Whether the second text occurs in the first."},
		function{
			name: "split_part", params: signature{text, text, number}, result: text, traits: fails | costly, run: each(splitPart),
			doc: "The nth piece between delimiters; a negative n counts from the end.",
		},
		function{name: "ascii", params: one, result: types.Int32, run: each(firstCodePoint), doc: "The code point of the first character."},
	)
	register(
		function{name: "btrim trim", params: two, optional: 1, result: text, run: trim(bytes.Trim, bytes.TrimFunc), doc: "Removes spaces, or the given characters, from both ends."},
		function{name: "ltrim", params: two, optional: 1, result: text, run: trim(bytes.TrimLeft, bytes.TrimLeftFunc), doc: "As btrim, from the start."},
		function{name: "rtrim", params: two, optional: 1, result: text, run: trim(bytes.TrimRight, bytes.TrimRightFunc), doc: "As btrim, from the end."},
	)
	for _, t := range []types.Type{text, types.Bytes} {
		register(function{
			name: "substr substring", params: signature{t, number, number}, optional: 1, result: t, canFail: lengthCanFail, run: substring,
			doc: "The characters from a position, counting from 1, up to an optional count. substring also takes FROM a regular expression, or SIMILAR a pattern.",
		})
	}
}

func countBits(c *invocation, i int) (int64, error) { return 8 * int64(len(c.text(0, i))), nil }

func countBytes(c *invocation) error {
	views, out := frame.Values[frame.View](c.args[0]), frame.Write[int32](c.out, c.n)
	for i := range views {
		out[i] = int32(views[i].Len())
	}
	return nil
}

func countChars(c *invocation) error {
	views, out := frame.Values[frame.View](c.args[0]), frame.Write[int32](c.out, c.n)
	for i := range views {
		out[i] = int32(kernel.CountChars(views[i].Bytes()))
	}
	return nil
}

func lengthCanFail(e *Expr) bool {
	return len(e.Args) == 3 && (!e.Args[2].isConst() || e.Args[2].Value.Int() < 0)
}

// substringBounds turns a position and a count into how many characters to skip and to take.
func substringBounds(start, count int64) (skip, take int) {
	end := start + count
	if start > 0 && end < 0 {
		end = math.MaxInt64
	}
	start = max(start, 1)
	return int(min(start-1, math.MaxInt32)), int(min(max(end, start)-start, math.MaxInt32))
}

func substring(c *invocation) error {
	const prefixBytes, prefixHighBits = 4, 0x80808080 << 32
	views, starts := frame.Values[frame.View](c.args[0]), frame.Values[int64](c.args[1])
	var counts []int64
	if len(c.args) == 3 {
		counts = frame.Values[int64](c.args[2])
	}
	out, inBytes := frame.Write[frame.View](c.out, c.n), c.out.Type == types.Bytes
	for i := range views {
		skip, take := int(min(max(starts[i], 1)-1, math.MaxInt32)), math.MaxInt32
		if counts != nil {
			if counts[i] < 0 && c.valid.Has(i) {
				return sqlerr.New(sqlerr.BadParameter, "negative substring length not allowed")
			}
			skip, take = substringBounds(starts[i], counts[i])
		}
		view := &views[i]
		switch end := skip + take; {
		case end <= prefixBytes && end <= view.Len() && view.Head&prefixHighBits == 0:
			// The view's own copy of the first bytes is enough, so a long string is not read.
			out[i] = frame.View{Head: uint64(take) | view.Head>>32>>(8*uint(skip)&63)&(1<<(8*uint(take)&63)-1)<<32}
		case inBytes:
			out[i] = frame.MakeView(view.Bytes()[min(skip, view.Len()):min(end, view.Len())])
		default:
			text := view.Bytes()
			text = text[kernel.SkipChars(text, skip):]
			out[i] = frame.MakeView(text[:kernel.SkipChars(text, take)])
		}
	}
	return nil
}

// charsFromEnd returns where the last n characters start.
func charsFromEnd(text []byte, n int64) int {
	return kernel.SkipChars(text, int(max(int64(kernel.CountChars(text))-n, 0)))
}

func charCountArg(c *invocation, i int) int64 {
	return min(max(arg[int64](c, 1, i), -math.MaxInt32), math.MaxInt32)
}

func leftChars(c *invocation, i int) (frame.View, error) {
	text, n := c.text(0, i), charCountArg(c, i)
	if n < 0 {
		return frame.MakeView(text[:charsFromEnd(text, -n)]), nil
	}
	return frame.MakeView(text[:kernel.SkipChars(text, int(n))]), nil
}

func rightChars(c *invocation, i int) (frame.View, error) {
	text, n := c.text(0, i), charCountArg(c, i)
	if n < 0 {
		return frame.MakeView(text[kernel.SkipChars(text, int(-n)):]), nil
	}
	return frame.MakeView(text[charsFromEnd(text, n):]), nil
}

func position(c *invocation, i int) (int32, error) {
	text := c.text(0, i)
	at := bytes.Index(text, c.text(1, i))
	if at < 0 {
		return 0, nil
	}
	return int32(kernel.CountChars(text[:at]) + 1), nil
}

func testPairs(holds func(a, b []byte) bool) func(*compiler, *Expr) ([]*Expr, test) {
	return func(_ *compiler, e *Expr) ([]*Expr, test) {
		return e.Args, func(c *invocation, out []int32, want bool) ([]int32, error) {
			return selectEach(c, out, want, func(i int) bool { return holds(c.text(0, i), c.text(1, i)) }), nil
		}
	}
}

func splitPart(c *invocation, i int) (frame.View, error) {
	text, delimiter, n := c.text(0, i), c.text(1, i), arg[int64](c, 2, i)
	switch {
	case n == 0:
		return frame.View{}, sqlerr.New(sqlerr.BadParameter, "field position must not be zero")
	case len(delimiter) == 0 && (n == 1 || n == -1):
		return frame.MakeView(text), nil
	case len(delimiter) == 0:
		return frame.View{}, nil
	case n < 0:
		n += int64(bytes.Count(text, delimiter)) + 2
	}
	for found := true; found && n > 0; n-- {
		var piece []byte
		if piece, text, found = bytes.Cut(text, delimiter); n == 1 {
			return frame.MakeView(piece), nil
		}
	}
	return frame.View{}, nil
}

func firstCodePoint(c *invocation, i int) (int32, error) {
	r, size := utf8.DecodeRune(c.text(0, i))
	return r * int32(min(size, 1)), nil
}

// trim uses cutWhile for many characters, where a value may take long enough to need a cancel.
func trim(cut func(text []byte, characters string) []byte, cutWhile func([]byte, func(rune) bool) []byte) routine {
	const fewBytes, bytesPerStep = 256, 128 // a search compares many bytes at once
	return each(func(c *invocation, i int) (frame.View, error) {
		characters := " "
		if len(c.args) == 2 {
			characters = stringOf(c.text(1, i))
		}
		if len(characters) > fewBytes {
			listed := func(r rune) bool {
				steps := len(characters) / bytesPerStep
				if r >= utf8.RuneSelf {
					steps *= 8
				}
				return c.entry.proceed(steps) && bytes.ContainsRune(c.text(1, i), r)
			}
			return frame.MakeView(cutWhile(c.text(0, i), listed)), nil
		}
		return frame.MakeView(cut(c.text(0, i), characters)), nil
	})
}
