package expr

import (
	"bytes"
	"cmp"
	"math"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/regex"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The functions of regular expressions.
func init() {
	text, number, texts := types.Text, types.Int64, types.List(types.Text)
	two, flagged, grouped := signature{text, text}, signature{text, text, text}, signature{text, text, number, text}
	plain, folding, perl := regexpForm{flagsAt: 2}, regexpForm{flagsAt: 2, options: regex.Options{IgnoreCase: true}}, regexpForm{flagsAt: 3, options: regex.Options{Perl: true, DotStopsAtLines: true}}
	const risky = costly | fails
	register(
		function{name: "~", params: two, result: types.Bool, traits: costly, canFail: plain.canFail, test: plain.test, doc: "Whether a regular expression matches anywhere; on an integer, bitwise NOT."},
		function{name: "~*", params: two, result: types.Bool, traits: costly, canFail: folding.canFail, test: folding.test, doc: "As ~, ignoring case."},
		function{name: "!~ !~*", params: two, result: types.Bool, doc: "Whether a regular expression does not match.", bind: func(name string, args []*Expr) (*Expr, error) {
			return call(Not, types.Bool, simplify(call(name[1:], types.Bool, args...))), nil
		}},
		function{name: "regexp_like", params: flagged, optional: 1, result: types.Bool, traits: costly, canFail: plain.canFail, test: plain.test, doc: "As ~, with flags such as 'i'."},
		function{name: "substring", params: two, result: text, traits: costly, canFail: plain.canFail, prepare: searching(plain, firstGroup)},
		function{
			name: "regexp_count", params: grouped, optional: 2, result: types.Int32, traits: risky, prepare: searching(regexpForm{flagsAt: 3}, countMatches),
			doc: "(text, pattern, start, flags): the number of matches.",
		},
		function{
			name: "regexp_substr", params: signature{text, text, number, number, text, number}, optional: 4, result: text, traits: risky,
			prepare: searching(regexpForm{flagsAt: 4}, nthMatchText), doc: "(text, pattern, start, n, flags, group): the nth match, or NULL.",
		},
		function{
			name: "regexp_instr", params: signature{text, text, number, number, number, text, number}, optional: 5, result: types.Int32, traits: risky,
			prepare: searching(regexpForm{flagsAt: 5}, nthMatchPlace), doc: "(text, pattern, start, n, after, flags, group): where the nth match begins, or with after 1 ends; or 0.",
		},
		function{
			name: "regexp_replace", params: signature{text, text, text, text}, optional: 1, result: text, traits: builds | risky, prepare: prepareReplace,
			doc: `(text, pattern, new, flags) or (text, pattern, new, start, n, flags): replaces the first match, the nth, or with 'g' or n = 0 all. \1 in new is a group, \& the match.`,
		},
		function{name: "regexp_replace", params: signature{text, text, text, number, number, text}, optional: 2, result: text, traits: builds | risky, prepare: prepareReplace},
		function{
			name: "regexp_match", params: flagged, optional: 1, result: texts, traits: builds | risky, prepare: listing(plain, listFirstMatch),
			doc: "The groups of the first match, or the match if there are no groups; or NULL.",
		},
		function{
			name: "regexp_matches", params: flagged, optional: 1, result: types.List(texts), rows: "*", traits: builds | risky,
			prepare: listing(regexpForm{flagsAt: 2, takesGlobal: true}, listMatches), doc: "A row as from regexp_match for the first match, or with 'g' for each.",
		},
		function{name: "regexp_split_to_array", params: flagged, optional: 1, result: texts, traits: builds | risky, prepare: listing(plain, listPieces), doc: "The parts between the matches."},
		function{name: "regexp_split_to_table", params: flagged, optional: 1, result: texts, rows: "*", bind: bindAs("regexp_split_to_array"), doc: "A row for each part between the matches."},
		function{
			name: "regexp_extract", params: grouped, optional: 2, result: text, traits: risky, prepare: searching(perl, extractGroup),
			doc: "(text, pattern, group, flags): as in DuckDB, the first match or one of its groups, or the empty text.",
		},
		function{
			name: "regexp_extract_all", params: grouped, optional: 2, result: texts, traits: builds | risky, prepare: listing(perl, listGroup),
			doc: "As regexp_extract, for each match.",
		},
		function{name: "similar_to_escape", params: two, optional: 1, result: text, traits: builds | fails, run: writing(similarToRegexp)},
		function{name: "substring", params: flagged, result: text, bind: func(name string, args []*Expr) (*Expr, error) {
			return Call(name, args[0], simplify(call("similar_to_escape", text, args[1:]...)))
		}},
	)
}

func (form regexpForm) test(c *compiler, e *Expr) ([]*Expr, test) {
	m := form.prepare(c, e)
	return e.Args, func(c *invocation, out []int32, want bool) (_ []int32, err error) {
		rows := selectEach(c, out, want, func(i int) bool {
			var pattern *regex.Pattern
			if err == nil {
				pattern, err = m.at(c, i)
			}
			return err == nil && pattern.Matches(c.text(0, i))
		})
		return rows, cmp.Or(err, c.entry.stopped)
	}
}

// searching is each for a function of a search in argument 0.
func searching[R any](form regexpForm, f func(c *invocation, i int, s search) (R, error)) func(*compiler, *Expr) routine {
	return func(c *compiler, e *Expr) routine {
		m := form.prepare(c, e)
		return each(func(c *invocation, i int) (result R, _ error) {
			pattern, err := m.at(c, i)
			if err != nil {
				return result, err
			}
			return f(c, i, search{pattern: pattern, text: c.text(0, i)})
		})
	}
}

// listing is searching for a function that builds a list.
func listing(form regexpForm, f func(c *invocation, i int, s search, global bool, b *nested.Builder)) func(*compiler, *Expr) routine {
	return func(c *compiler, e *Expr) routine {
		m := form.prepare(c, e)
		return building(func(c *invocation, i int, b *nested.Builder) {
			pattern, err := m.at(c, i)
			if b.Fail(err); err == nil {
				f(c, i, search{pattern: pattern, text: c.text(0, i)}, m.global, b)
			}
		})
	}
}

// bounded returns an optional argument that must lie in a range, whose least value is also its default.
func (c *invocation) bounded(k, i int, name string, least, most int64) (int64, error) {
	v := c.number(k, i, least)
	if v < least || v > most {
		return least, sqlerr.New(sqlerr.BadParameter, "invalid value for parameter %q: %d", name, v)
	}
	return v, nil
}

// startAt moves a search to the character that argument k gives.
func (s *search) startAt(c *invocation, k, i int) error {
	start, err := c.bounded(k, i, "start", 1, math.MaxInt32)
	if start > 1 {
		s.from = kernel.SkipChars(s.text, int(start-1)) + kernel.Bit(int(start-1) > kernel.CountChars(s.text))
	}
	return err
}

// nth returns where a group of the nth match lies, or -1. The start and n are arguments 2 and 3.
func (s *search) nth(c *invocation, i, groupAt int) (start, end int, err error) {
	n, nErr := c.bounded(3, i, "n", 1, math.MaxInt32)
	group, groupErr := c.bounded(groupAt, i, "subexpr", 0, math.MaxInt32)
	if err = cmp.Or(s.startAt(c, 2, i), nErr, groupErr); group == 1 && s.pattern.Groups() == 0 {
		group = 0
	}
	for ; n > 0; n-- {
		if err != nil || !s.next() {
			return -1, -1, err
		}
	}
	start, end = s.group(group)
	return start, end, nil
}

func firstGroup(c *invocation, i int, s search) (frame.View, error) {
	if s.next() {
		if start, end := s.group(int64(min(s.pattern.Groups(), 1))); start >= 0 {
			return frame.MakeView(s.text[start:end]), nil
		}
	}
	c.setNull(i)
	return frame.View{}, nil
}

func countMatches(c *invocation, i int, s search) (count int32, err error) {
	for err = s.startAt(c, 2, i); s.next(); {
		count++
	}
	return count, err
}

func nthMatchText(c *invocation, i int, s search) (frame.View, error) {
	start, end, err := s.nth(c, i, 5)
	if start < 0 {
		c.setNull(i)
		return frame.View{}, err
	}
	return frame.MakeView(s.text[start:end]), nil
}

func nthMatchPlace(c *invocation, i int, s search) (int32, error) {
	after, afterErr := c.bounded(4, i, "endoption", 0, 1)
	start, end, err := s.nth(c, i, 6)
	if start < 0 {
		return 0, cmp.Or(afterErr, err)
	}
	return int32(kernel.CountChars(s.text[:[]int{start, end}[after]]) + 1), afterErr
}

func extractGroup(c *invocation, i int, s search) (frame.View, error) {
	group, err := c.bounded(2, i, "group", 0, math.MaxInt32)
	if err == nil && s.next() {
		if start, end := s.group(group); start >= 0 {
			return frame.MakeView(s.text[start:end]), nil
		}
	}
	return frame.View{}, err
}

func appendSpan(b *nested.Builder, text []byte, start, end int) {
	if start < 0 {
		b.Null()
	} else {
		b.String(text[start:end])
	}
}

func (s *search) appendGroups(b *nested.Builder) {
	b.Open()
	for bounds := s.groups()[2*min(s.pattern.Groups(), 1):]; len(bounds) > 0; bounds = bounds[2:] {
		appendSpan(b, s.text, bounds[0], bounds[1])
	}
	b.End()
}

func listFirstMatch(c *invocation, i int, s search, _ bool, b *nested.Builder) {
	if s.next() {
		s.appendGroups(b)
	} else {
		c.setNull(i)
	}
}

func listMatches(_ *invocation, _ int, s search, global bool, b *nested.Builder) {
	b.Open()
	for more := true; more && !b.Failed() && s.next(); more = global {
		s.appendGroups(b)
	}
	b.End()
}

func listGroup(c *invocation, i int, s search, _ bool, b *nested.Builder) {
	group, err := c.bounded(2, i, "group", 0, int64(s.pattern.Groups()))
	b.Fail(err)
	b.Open()
	for !b.Failed() && s.next() {
		start, end := s.group(group)
		appendSpan(b, s.text, start, end)
	}
	b.End()
}

// listPieces takes no notice of an empty match at either end of the text, or just after another match.
func listPieces(_ *invocation, _ int, s search, _ bool, b *nested.Builder) {
	b.Open()
	done := 0
	for !b.Failed() && s.next() {
		if s.start < len(s.text) && s.end > done {
			b.String(s.text[done:s.start])
			done = s.end
		}
	}
	b.String(s.text[done:])
	b.End()
}

func prepareReplace(c *compiler, e *Expr) routine {
	form, counted := regexpForm{flagsAt: 3, takesGlobal: true}, len(e.Args) > 3 && e.Args[3].Type != types.Text
	if counted {
		form.flagsAt = 5
	}
	m := form.prepare(c, e)
	return writing(func(c *invocation, i int, w *kernel.Writer) error {
		pattern, err := m.at(c, i)
		s, wanted := search{pattern: pattern, text: c.text(0, i)}, int64(kernel.Bit(!m.global))
		if err == nil && counted {
			if err = s.startAt(c, 3, i); err == nil && len(c.args) > 4 {
				wanted, err = c.bounded(4, i, "n", 0, math.MaxInt32)
			}
		}
		if err != nil {
			return err
		}
		done, replacement := 0, c.text(2, i)
		for n := int64(1); (wanted == 0 || n <= wanted) && s.next(); n++ {
			if n >= wanted {
				w.Put(s.text[done:s.start])
				s.putReplacement(w, replacement)
				done = s.end
			}
			if w.Size() > frame.MaxValueBytes { // measuring the rest could take minutes
				return sqlerr.New(sqlerr.LimitExceeded, "the result of regexp_replace is longer than the %s that one value may be", bytesize.Format(frame.MaxValueBytes))
			}
		}
		w.Put(s.text[done:])
		return nil
	})
}

func (s *search) putReplacement(w *kernel.Writer, replacement []byte) {
	var bounds []int
	for s.pattern.Proceed(2 * len(replacement)); ; {
		at := bytes.IndexByte(replacement, '\\')
		if at < 0 || at == len(replacement)-1 {
			w.Put(replacement)
			return
		}
		w.Put(replacement[:at])
		switch escaped := replacement[at+1]; {
		case escaped == '&':
			w.Put(s.text[s.start:s.end])
		case escaped == '\\':
			w.PutByte('\\')
		case escaped < '1' || escaped > '9':
			w.Put(replacement[at : at+2])
		default:
			if bounds == nil {
				bounds = s.groups()
			}
			if slot := 2 * int(escaped-'0'); slot < len(bounds) && bounds[slot] >= 0 {
				w.Put(s.text[bounds[slot]:bounds[slot+1]])
			}
		}
		replacement = replacement[at+2:]
	}
}

// similarToRegexp respells a pattern of SIMILAR TO. The part between two escaped quotes becomes the only group.
func similarToRegexp(c *invocation, i int, w *kernel.Writer) error {
	escape := `\`
	if len(c.args) == 2 {
		escape = stringOf(c.text(1, i))
	}
	if kernel.CountChars(bytesOf(escape)) > 1 {
		return sqlerr.New(sqlerr.BadParameter, "invalid escape string: it must be empty or one character")
	}
	separators := []string{"))((?:", "))(?:(?:"}
	escaped, brackets, grouped := false, 0, bytes.Contains(c.text(0, i), bytesOf(escape+`"`))
	w.PutString("^(?:(?:")
	for char := range strings.SplitSeq(stringOf(c.text(0, i)), "") {
		switch {
		case escaped && char == `"` && brackets == 0:
			if len(separators) == 0 {
				return sqlerr.New(sqlerr.BadRegexp, "SQL regular expression may not contain more than two escape-double-quote separators")
			}
			char, separators, escaped = separators[0], separators[1:], false
		case escaped:
			w.Repeat('\\', kernel.Bit(len(char) == 1))
			escaped = false
		case char == escape:
			char, escaped = "", true
		case char == `\`:
			char = `\\`
		case char == "[" || brackets > 0:
			brackets += kernel.Bit(char == "[") - kernel.Bit(char == "]")
		case char == "%" && len(separators) == 2 && grouped:
			char = ".*?" // what comes before the group takes as little as it can
		default:
			char = cmp.Or(similarSpellings[char], char)
		}
		w.PutString(char)
	}
	w.PutString("))$")
	return nil
}

var similarSpellings = map[string]string{"%": ".*", "_": ".", "(": "(?:", ".": `\.`, "^": `\^`, "$": `\$`}
