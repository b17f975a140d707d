package expr

import (
	"errors"
	"strings"

	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/regex"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// maxPatternBytes bounds a pattern or a template, whose parsed form is on the Go heap.
const maxPatternBytes = 32 << 10

// unknownPatternBytes is charged for a regular expression that comes from a column.
const unknownPatternBytes = 256 << 10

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

// A regexpForm says how a function reads its pattern, which is its argument 1.
type regexpForm struct {
	options regex.Options
	// flagsAt is the argument that may hold flags, and takesGlobal whether g may be one.
	flagsAt     int
	takesGlobal bool
}

// A matcher gives each row's compiled pattern.
type matcher struct {
	flagsAt  int
	flags    lastParsed[regex.Options]
	patterns lastParsed[*regex.Pattern]
	// constant is the pattern of all rows, if they have the same and it is valid.
	constant *regex.Pattern
	global   bool
}

func (form regexpForm) matcher(e *Expr, proceed func(steps int) bool) *matcher {
	m := &matcher{flagsAt: form.flagsAt}
	m.flags.parse = func(flags string) (regex.Options, error) {
		options := form.options
		m.patterns.known, m.global = false, false
		for _, flag := range flags {
			if flag == 'g' && !form.takesGlobal {
				return options, sqlerr.New(sqlerr.BadParameter, `%s() does not support the "global" option`, e.Func)
			} else if m.global = m.global || flag == 'g'; flag != 'g' && (flag > 'z' || !options.Set(byte(flag))) {
				return options, sqlerr.New(sqlerr.BadParameter, `invalid regular expression option: "%c"`, flag)
			}
		}
		return options, nil
	}
	m.patterns.parse = func(source string) (*regex.Pattern, error) {
		pattern, err := regex.Compile(source, m.flags.parsed)
		if errors.Is(err, regex.ErrTooComplex) {
			return nil, sqlerr.New(sqlerr.LimitExceeded, "%w", err)
		} else if err != nil {
			return nil, sqlerr.New(sqlerr.BadRegexp, "%w", err)
		}
		pattern.Proceed = proceed
		return pattern, nil
	}
	flags := textConst("")
	if m.flagsAt < len(e.Args) {
		flags = e.Args[m.flagsAt]
	}
	if e.Args[1].isConst() && flags.isConst() {
		m.constant, _ = m.compile(bytesOf(e.Args[1].Value.Text), bytesOf(flags.Value.Text)) // an error comes again from at
	}
	return m
}

// prepare returns a matcher for compiled code, and charges for it.
func (form regexpForm) prepare(c *compiler, e *Expr) *matcher {
	m := form.matcher(e, c.entry.proceed)
	if m.constant != nil {
		c.bundle.Charge(int64(m.constant.Size()))
	} else {
		c.bundle.Charge(unknownPatternBytes)
	}
	return m
}

// PatternBytes returns what e's own constant regular expression takes once it is compiled, or 0 if it has none.
func PatternBytes(e *Expr) int {
	if e.Is(Not) {
		e = e.Args[0]
	}
	isSearch := e.Is("~") || e.Is("~*") || e.Is("substring") || strings.HasPrefix(e.Func, "regexp_")
	if !isSearch || len(e.Args) < 2 || e.Args[1].Type != types.Text || !allConst(e.Args[1].Args) {
		return 0
	}
	form := regexpForm{flagsAt: 2, options: regex.Options{IgnoreCase: e.Is("~*")}}
	if pattern := form.matcher(call(e.Func, e.Type, e.Args[0], Fold(e.Args[1])), nil).constant; pattern != nil {
		return pattern.Size()
	}
	return 0
}

func (form regexpForm) canFail(e *Expr) bool { return form.matcher(e, nil).constant == nil }

func (m *matcher) compile(source, flags []byte) (*regex.Pattern, error) {
	if _, err := m.flags.get(flags); err != nil {
		return nil, err
	}
	return m.patterns.get(source)
}

func (m *matcher) at(c *invocation, i int) (*regex.Pattern, error) {
	switch {
	case m.constant != nil:
		return m.constant, nil
	case m.flagsAt < len(c.args):
		return m.compile(c.text(1, i), c.text(m.flagsAt, i))
	default:
		return m.compile(c.text(1, i), nil)
	}
}

// A search walks the matches in a text, which do not overlap.
type search struct {
	pattern    *regex.Pattern
	text       []byte
	from       int
	start, end int
}

// next finds another match. After an empty one it moves on by a character.
func (s *search) next() bool {
	if s.start, s.end = s.pattern.Find(s.text, s.from); s.start < 0 {
		return false
	}
	if s.from = s.end; s.end == s.start {
		s.from += max(kernel.SkipChars(s.text[s.end:], 1), 1)
	}
	return s.pattern.Proceed(1)
}

// groups returns the start and the end of the match, and then of each group.
func (s *search) groups() []int { return s.pattern.Capture(s.text, s.start, s.end) }

// group returns where a group lies, or -1 if there is none. Group 0 is the whole match.
func (s *search) group(n int64) (start, end int) {
	switch {
	case n == 0:
		return s.start, s.end
	case n > int64(s.pattern.Groups()):
		return -1, -1
	default:
		bounds := s.groups()
		return bounds[2*n], bounds[2*n+1]
	}
}
