package sql

import (
	"bufio"
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Bounds on a statement's text.
const (
	MaxStatementBytes = 16 << 20
	maxTokens         = 1_000_000
	// maxDepth bounds the syntax tree, which the parser walks on a C stack that does not grow.
	maxDepth = 4000
	// bracketDepth is what a pair of brackets counts for: a subquery takes that many levels of the tree.
	bracketDepth = 4
)

// What parsing and planning take at their peak.
const (
	bytesPerStatement = 64 << 10
	bytesPerToken     = 600
	bytesPerTextByte  = 8
)

var errTooLong = sqlerr.New(sqlerr.LimitExceeded, "statement is too long: the limit is %d MiB and %d tokens",
	MaxStatementBytes>>20, maxTokens).WithHint("put the data in a file and read that")

// Checked is a statement that is safe to parse.
type Checked struct {
	// text has weir's extensions replaced by PostgreSQL syntax of the same length.
	text   string
	tokens int
	// unquoted holds the words that were written without quotes, folded to lower case.
	unquoted map[string]bool
	extensions
}

// Cost estimates the bytes that parsing, binding and planning will take, without the views that are read.
func (c *Checked) Cost() int64 {
	return bytesPerStatement + int64(c.tokens)*bytesPerToken + int64(len(c.text))*bytesPerTextByte
}

// Check refuses a statement that is too long or too deeply nested, in time linear in its length.
func Check(text string) (*Checked, error) {
	if err := checkBytes(text); err != nil {
		return nil, err
	}
	l := lexer{in: bufio.NewReader(strings.NewReader(text)), text: make([]byte, 0, len(text))}
	checked := &Checked{unquoted: map[string]bool{}}
	nest := nesting{levels: []level{{}}}
	extend := newExtender(text)
	var previous token
	for kind, start := l.next(); kind != tokenEnd; kind, start = l.next() {
		if kind == tokenSpace {
			continue
		}
		if checked.tokens++; checked.tokens > maxTokens {
			return nil, errTooLong
		}
		t := token{kind: kind, start: start, text: text[start:len(l.text)]}
		switch kind {
		case tokenSymbol:
			t.syntax = t.text
		case tokenWord:
			word := foldName(t.text)
			checked.unquoted[word] = true
			if previous.syntax != "." && (previous.syntax != "as" || word == "select") {
				t.syntax = word
			}
		}
		if nest.add(t); nest.tooDeep {
			return nil, errTooDeep.At(start)
		}
		extend.add(previous, t)
		previous = t
	}
	for len(nest.levels) > 1 {
		nest.pop()
	}
	if nest.tooDeep {
		return nil, errTooDeep
	}
	checked.text, checked.extensions = string(extend.text), extend.found
	return checked, nil
}

var errTooDeep = sqlerr.New(sqlerr.TooComplex, "statement is too deeply nested: the limit is %d levels", maxDepth).
	WithHint("shorten its longest chain of operators, joins, set operations or brackets")

func checkBytes(text string) error {
	if len(text) > MaxStatementBytes {
		return errTooLong
	}
	for at, r := range text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(text[at:], string(utf8.RuneError)) {
			return sqlerr.New(sqlerr.Syntax, "invalid byte 0x%02x in statement", text[at]).
				WithHint("write SQL in UTF-8").At(at)
		}
	}
	return nil
}

type token struct {
	kind  tokenKind
	start int
	text  string
	// syntax is a symbol, or a word in lower case where it may be a keyword; otherwise it is empty.
	syntax string
}

// level is one open bracket or CASE. A term is what lies between two separators, such as commas,
// which the grammar gathers in a flat list. Any token of a term may add a level to its tree.
type level struct {
	isCase  bool
	between bool // the next AND belongs to a BETWEEN
	chain   int  // joins and set operations, which nest across terms
	tokens  int  // in this term
	inner   int  // the deepest bracket in this term
	deepest int  // of the terms before
}

func (l *level) depth() int { return l.chain + max(l.deepest, l.tokens+l.inner) }

func (l *level) endTerm() {
	l.deepest, l.tokens, l.inner = max(l.deepest, l.tokens+l.inner), 0, 0
}

// nesting keeps an upper bound on the depth of a syntax tree, given its tokens.
type nesting struct {
	levels  []level
	tooDeep bool
}

func (n *nesting) top() *level { return &n.levels[len(n.levels)-1] }

func (n *nesting) pop() {
	depth := n.top().depth() + bracketDepth
	n.levels = n.levels[:len(n.levels)-1]
	n.top().inner = max(n.top().inner, depth)
	n.tooDeep = n.tooDeep || n.top().depth() > maxDepth
}

// popCases closes each CASE that was only a column's label.
func (n *nesting) popCases() {
	for n.top().isCase {
		n.pop()
	}
}

func (n *nesting) add(t token) {
	top := n.top()
	switch t.syntax {
	case "(", "[", "case":
		top.tokens++
		n.levels = append(n.levels, level{isCase: t.syntax == "case"})
	case ")", "]":
		if n.popCases(); len(n.levels) > 1 {
			n.pop()
		}
	case "end":
		if top.isCase {
			n.pop()
		}
	case "union", "intersect", "except", "join":
		n.popCases()
		n.top().chain++
		n.top().endTerm()
	case "between":
		top.between = true
		top.tokens++
	case "and":
		if !top.between {
			top.endTerm()
		}
		top.between = false
	case ",", ";", "or", "when", "then", "else":
		top.endTerm()
	default:
		if t.kind == tokenWord || t.kind == tokenSymbol {
			top.tokens++
		}
	}
	n.tooDeep = n.tooDeep || n.top().depth() > maxDepth || len(n.levels)*bracketDepth > maxDepth
}
