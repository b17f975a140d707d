package expr

import (
	"bytes"
	"unicode"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

func init() {
	text := types.Text
	for _, params := range []signature{{text, text}, {text, text, text}} {
		register(function{name: Like + " " + ILike, params: params, result: types.Bool, traits: costly, canFail: likeCanFail, test: compileLike})
	}
}

// A likePattern is a LIKE pattern cut at each %. The first segment is at the start of the text and the last at its end;
// either may be empty. A segment has a fixed number of characters, so its leftmost match is always the best.
type likePattern []segment

// A segment is literal text, then any number of pairs of a _ and more literal text.
type segment struct {
	literal []byte
	more    [][]byte
	chars   int
}

func parseLike(pattern, escape string, foldCase bool) (likePattern, error) {
	if utf8.RuneCountInString(escape) > 1 {
		return nil, sqlerr.New(sqlerr.BadParameter, "invalid escape string: it must be empty or one character")
	}
	p, escaped := likePattern{{}}, false
	for len(pattern) > 0 {
		r, size := utf8.DecodeRuneInString(pattern)
		char, last := pattern[:size], &p[len(p)-1]
		switch pattern = pattern[size:]; {
		case !escaped && char == escape:
			escaped = true
		case !escaped && r == '%':
			p = append(p, segment{})
		case !escaped && r == '_':
			last.more, last.chars = append(last.more, nil), last.chars+1
		default:
			if foldCase {
				char = string(unicode.ToLower(r))
			}
			literal := &last.literal
			if len(last.more) > 0 {
				literal = &last.more[len(last.more)-1]
			}
			*literal, last.chars, escaped = append(*literal, char...), last.chars+1, false
		}
	}
	if escaped {
		return nil, sqlerr.New(sqlerr.BadParameter, "LIKE pattern must not end with escape character")
	}
	return p, nil
}

// cutPrefix returns what follows the segment, if text starts with it.
func (s *segment) cutPrefix(text []byte) (rest []byte, ok bool) {
	rest, ok = bytes.CutPrefix(text, s.literal)
	for _, literal := range s.more {
		if !ok || len(rest) == 0 {
			return nil, false
		}
		rest, ok = bytes.CutPrefix(rest[kernel.SkipChars(rest, 1):], literal)
	}
	return rest, ok
}

// cutSuffix returns what precedes the segment, if text ends with it.
func (s *segment) cutSuffix(text []byte) (rest []byte, ok bool) {
	if s.more == nil {
		return bytes.CutSuffix(text, s.literal)
	}
	start := charsFromEnd(text, int64(s.chars))
	rest, ok = s.cutPrefix(text[start:])
	return text[:start], ok && len(rest) == 0
}

// cutThrough returns what follows the segment's first match in text. It gives up if proceed says so.
func (s *segment) cutThrough(text []byte, proceed func(steps int) bool) (rest []byte, ok bool) {
	const fewChars, stepsPerChar = 16, 3
	for {
		at := bytes.Index(text, s.literal)
		if at < 0 {
			return nil, false
		}
		if s.more == nil {
			return text[at+len(s.literal):], true
		}
		if rest, ok = s.cutPrefix(text[at:]); ok || at == len(text) || s.chars > fewChars && !proceed(stepsPerChar*s.chars) {
			return rest, ok
		}
		text = text[at+kernel.SkipChars(text[at:], 1):]
	}
}

func (p likePattern) matches(text []byte, proceed func(steps int) bool) bool {
	ok, last := true, len(p)-1
	if p[0].chars > 0 {
		text, ok = p[0].cutPrefix(text)
	}
	if last == 0 {
		return ok && len(text) == 0
	}
	if ok && p[last].chars > 0 {
		text, ok = p[last].cutSuffix(text)
	}
	for i := 1; i < last && ok; i++ {
		text, ok = p[i].cutThrough(text, proceed)
	}
	return ok
}

// required returns the longest literal that a match must contain somewhere after its start, and whether that is all it takes.
func (p likePattern) required() (literal []byte, suffices bool) {
	for _, s := range p[1:] {
		if len(s.literal) > len(literal) {
			literal = s.literal
		}
	}
	return literal, len(p) == 3 && p[0].chars == 0 && p[1].more == nil && p[2].chars == 0
}

// selectByHead selects the strings whose first bytes, which their views hold, agree with the start of prefix.
func selectByHead(out []int32, views []frame.View, prefix []byte) []int32 {
	const headBytes = 4
	prefix = prefix[:min(len(prefix), headBytes)]
	k, head, mask := 0, frame.MakeView(prefix).Head, (uint64(1)<<(8*len(prefix))-1)<<32
	for i := range views {
		*kernel.At(out, k) = int32(i)
		k += kernel.Bit((views[i].Head^head)&mask == 0)
	}
	return out[:k]
}

// test searches all rows for the prefix or the required literal in one loop, and matches in full only where it occurs.
func (p likePattern) test(marks []uint8) test {
	literal, suffices := p.required()
	return func(c *invocation, out []int32, want bool) ([]int32, error) {
		views, candidates := frame.Values[frame.View](c.args[0]), frame.Range(0, c.n)
		if len(p[0].literal) > 0 {
			candidates = selectByHead(out, views, p[0].literal)
		} else if len(literal) > 0 {
			candidates = kernel.SelectContaining(out, frame.Values[kernel.StringView](c.args[0]), literal)
		}
		clear(marks[:c.n])
		for _, row := range candidates {
			c.entry.current.row = int(row)
			marks[row] = uint8(kernel.Bit(suffices || p.matches(views[row].Bytes(), c.entry.proceed)))
		}
		return kernel.SelectRange(out, marks[:c.n], 1, 1, want), nil
	}
}

// constantLike returns nil unless the pattern and the escape are constant and valid.
func constantLike(e *Expr) likePattern {
	if !allConst(e.Args[1:]) || len(e.Args[1].Value.Text) > maxPatternBytes {
		return nil
	}
	escape := `\`
	if len(e.Args) == 3 {
		escape = e.Args[2].Value.Text
	}
	p, _ := parseLike(e.Args[1].Value.Text, escape, e.Is(ILike))
	return p
}

func likeCanFail(e *Expr) bool { return constantLike(e) == nil }

func compileLike(c *compiler, e *Expr) ([]*Expr, test) {
	subject := e.Args[0]
	if e.Is(ILike) {
		subject = call("lower", types.Text, subject)
	}
	if p := constantLike(e); p != nil {
		return []*Expr{subject}, p.test(c.markBuffer())
	}
	escape := `\`
	patterns := lastParsed[likePattern]{parse: func(pattern string) (likePattern, error) { return parseLike(pattern, escape, e.Is(ILike)) }}
	return append([]*Expr{subject}, e.Args[1:]...), func(c *invocation, out []int32, want bool) (_ []int32, err error) {
		rows := selectEach(c, out, want, func(i int) bool {
			if len(c.args) == 3 && string(c.text(2, i)) != escape {
				const enough = 2 * utf8.UTFMax // to tell that it is too long
				escape, patterns.known = string(c.text(2, i)[:min(len(c.text(2, i)), enough)]), false
			}
			var p likePattern
			if err == nil {
				p, err = patterns.get(c.text(1, i))
			}
			return err == nil && p.matches(c.text(0, i), c.entry.proceed)
		})
		return rows, err
	}
}
