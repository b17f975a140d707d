package expr

import (
	"regexp"
	"regexp/syntax"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxPatternBytes bounds a pattern, whose parsed form is on the Go heap.
const maxPatternBytes = 32 << 10

func init() {
	two := signature{types.Text, types.Text}
	register(
		function{name: "~ regexp_like", params: two, result: types.Bool, traits: costly, canFail: regexpCanFail, test: compileMatch, doc: "Whether a regular expression matches anywhere; on an integer, ~ is bitwise NOT."},
		function{name: "~*", params: two, result: types.Bool, traits: costly, canFail: regexpCanFail, test: compileMatch, doc: "As ~, ignoring case."},
		function{name: "!~ !~*", params: two, result: types.Bool, doc: "Whether a regular expression does not match.", bind: func(name string, args []*Expr) (*Expr, error) {
			return call(Not, types.Bool, simplify(call(name[1:], types.Bool, args...))), nil
		}},
		function{name: "substring", params: two, result: types.Text, traits: costly | seesNulls, canFail: regexpCanFail, prepare: prepareCapture},
	)
}

// lastParsed keeps the parsed form of an argument that seldom changes from row to row.
type lastParsed[T any] struct {
	parse  func(string) (T, error)
	known  bool
	text   string
	parsed T
}

func (l *lastParsed[T]) get(text []byte) (_ T, err error) {
	if l.known && string(text) == l.text {
		return l.parsed, nil
	}
	if len(text) > maxPatternBytes {
		return l.parsed, sqlerr.New(sqlerr.LimitExceeded, "a pattern or a name of %d bytes is longer than the %d allowed", len(text), maxPatternBytes)
	}
	l.text = string(text)
	l.parsed, err = l.parse(l.text)
	l.known = err == nil
	return l.parsed, err
}

// goEscapes respells those of PostgreSQL's escapes that Go writes differently. The rest that Go lacks are errors.
var goEscapes = strings.NewReplacer(`\\`, `\\`, `\y`, `\b`, `\Y`, `\B`, `\Z`, `\z`, `\b`, `\x08`, `\B`, `\\`)

func regexpsOf(e *Expr) *lastParsed[*regexp.Regexp] {
	flags := "(?s)"
	if e.Is("~*") {
		flags = "(?is)"
	}
	return &lastParsed[*regexp.Regexp]{parse: func(pattern string) (*regexp.Regexp, error) {
		source := flags + goEscapes.Replace(pattern)
		if tree, err := syntax.Parse(source, syntax.Perl); err == nil && expandedSize(tree) > maxPatternBytes {
			return nil, sqlerr.New(sqlerr.LimitExceeded, "the regular expression is too complex: its repeats expand to more than %d parts", maxPatternBytes)
		}
		compiled, err := regexp.Compile(source)
		if err != nil {
			return nil, sqlerr.New(sqlerr.BadParameter, "invalid or unsupported regular expression: %s", strings.Replace(err.Error(), flags, "", 1))
		}
		if e.Is("substring") && !strings.Contains(pattern, "*?") && !strings.Contains(pattern, "+?") {
			compiled.Longest() // PostgreSQL prefers the longest match of a greedy pattern
		}
		return compiled, nil
	}}
}

func expandedSize(tree *syntax.Regexp) int {
	size := 1
	if tree.Op == syntax.OpLiteral {
		size = len(tree.Rune)
	}
	for _, sub := range tree.Sub {
		size += expandedSize(sub) * max(tree.Min, tree.Max, 1)
	}
	return size
}

func regexpCanFail(e *Expr) bool {
	if !e.Args[1].isConst() {
		return true
	}
	_, err := regexpsOf(e).get(bytesOf(e.Args[1].Value.Text))
	return err != nil
}

func compileMatch(_ *compiler, e *Expr) ([]*Expr, test) {
	regexps := regexpsOf(e)
	return e.Args, func(c *invocation, out []int32, want bool) (_ []int32, err error) {
		rows := selectEach(c, out, want, func(i int) bool {
			var pattern *regexp.Regexp
			if err == nil {
				pattern, err = regexps.get(c.text(1, i))
			}
			return err == nil && pattern.Match(c.text(0, i))
		})
		return rows, err
	}
}

// prepareCapture gives the match of the first group, or of the whole pattern if it has none, or NULL.
func prepareCapture(_ *compiler, e *Expr) routine {
	regexps := regexpsOf(e)
	return func(c *invocation) error {
		out, valid := frame.Write[frame.View](c.out, c.n), c.out.WriteValid()
		clear(out)
		clear(valid)
		for i := range out {
			if !c.args[0].Valid.Has(i) || !c.args[1].Valid.Has(i) {
				continue
			}
			pattern, err := regexps.get(c.text(1, i))
			if err != nil {
				return err
			}
			text, group := c.text(0, i), 2*min(pattern.NumSubexp(), 1)
			if match := pattern.FindSubmatchIndex(text); match != nil && match[group] >= 0 {
				out[i] = frame.MakeView(text[match[group]:match[group+1]])
				valid.Set(i)
			}
		}
		return nil
	}
}
