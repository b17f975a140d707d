package expr

import (
	"strings"

	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/regex"
	"github.com/weirdb/weir/internal/types"
)

// anyPattern takes a list of patterns, a singleton and a constant operator: it is "text op ANY(list)".
const anyPattern = "any_pattern"

// patternOperators are LIKE, ILIKE and those of regular expressions. Each is negated by a ! before it.
var patternOperators = map[string]bool{"~~": true, "~~*": true, "~": true, "~*": true}

func init() {
	register(function{name: anyPattern, params: signature{anyList, anyList, types.Text}, traits: derived | costly | fails | builds, prepare: prepareAnyPattern})
}

func quantifiedMatch(op string, all bool, value, list *Expr) (*Expr, error) {
	positive, negated := strings.CutPrefix(op, "!")
	if value = convert(value, types.Text); positive == "~~*" {
		value = simplify(call("lower", types.Text, value))
	}
	singleton, err := List([]*Expr{value})
	if err != nil {
		return nil, err
	}
	if op = positive; negated != all { // all match if none fails to
		op = "!" + positive
	}
	some := simplify(call(anyPattern, types.Bool, list, singleton, textConst(op)))
	if all {
		return Call(Not, some)
	}
	return some, nil
}

// patternTest returns a function that tells whether a text matches a pattern of the operator.
func patternTest(c *compiler, e *Expr, op string) func(text, pattern []byte) (bool, error) {
	foldCase := strings.HasSuffix(op, "*")
	if strings.HasPrefix(op, "~~") {
		patterns := lastParsed[likePattern]{parse: func(pattern string) (likePattern, error) { return parseLike(pattern, `\`, foldCase) }}
		return func(text, pattern []byte) (bool, error) {
			p, err := patterns.get(pattern)
			return err == nil && p.matches(text, c.entry.proceed), err
		}
	}
	m := regexpForm{options: regex.Options{IgnoreCase: foldCase}, flagsAt: len(e.Args)}.prepare(c, call(op, types.Bool, e.Args[0], Col(0, types.Text)))
	return func(text, pattern []byte) (bool, error) {
		p, err := m.compile(pattern, nil)
		return err == nil && p.Matches(text), err
	}
}

func prepareAnyPattern(c *compiler, e *Expr) routine {
	op, negated := strings.CutPrefix(e.Args[2].Value.Text, "!")
	matches := patternTest(c, e, op)
	return each(func(c *invocation, i int) (_ uint8, err error) {
		var text []byte
		sought, unknown := c.sought(i), false
		if !sought.IsNull() {
			text, err = c.textOf(sought)
		}
		for items := c.items(0, i); err == nil && items.More() && c.entry.proceed(len(text)+1); {
			item := items.Next()
			if item.IsNull() || sought.IsNull() {
				unknown = true
				continue
			}
			var found bool
			if found, err = matchesItem(c, matches, text, item); err == nil && found != negated {
				return 1, nil
			}
		}
		if unknown {
			c.setNull(i)
		}
		return 0, err
	})
}

func matchesItem(c *invocation, matches func(text, pattern []byte) (bool, error), text []byte, item nested.Value) (bool, error) {
	pattern, err := c.textOf(item)
	if err != nil {
		return false, err
	}
	return matches(text, pattern)
}
