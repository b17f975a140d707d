package sql

import (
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
	// maxRescans bounds the sum of the squares of the lengths of runs of operator characters, those in comments
	// included: the parser reads to the end of the run for each operator or comment that opens in it.
	maxRescans = 1 << 30
)

// What parsing and planning take at their peak.
const (
	bytesPerStatement = 64 << 10
	bytesPerToken     = 700
	// bytesPerItem is for a literal or an opening bracket in a list, whose commas and closing brackets are free.
	bytesPerItem     = 390
	bytesPerTextByte = 6
)

var errTooLong = sqlerr.New(sqlerr.LimitExceeded, "statement is too long: the limit is %d MiB and %d tokens",
	MaxStatementBytes>>20, maxTokens).WithHint("put the data in a file and read that")

// Checked is a statement that is safe to parse.
type Checked struct {
	text      string
	tokenCost int64
}

// Cost estimates the bytes that parsing, binding and planning will take, without the views that are read.
func (c *Checked) Cost() int64 { return bytesPerStatement + c.ownCost() }

func (c *Checked) ownCost() int64 { return c.tokenCost + int64(len(c.text))*bytesPerTextByte }

// Check refuses a statement that is too long or too deeply nested, in time linear in its length.
// It keeps nothing that grows with the text, since the pool is charged only afterwards.
func Check(text string) (*Checked, error) {
	if err := checkBytes(text); err != nil {
		return nil, err
	}
	checked, nest, tokens := &Checked{text: text}, nesting{levels: []level{{}}}, 0
	var runs operatorRuns
	for _, t := range tokensOf(text) {
		if t.kind == tokenLiteral || t.kind == tokenQuoted {
			runs.read(text[runs.at:t.start])
			runs.at = t.start + len(t.text)
		}
		if tokens++; tokens > maxTokens {
			return nil, errTooLong
		}
		checked.tokenCost += nest.top().costOf(t)
		if nest.add(t); nest.tooDeep {
			return nil, errTooDeep.At(t.start)
		}
	}
	for len(nest.levels) > 1 {
		nest.pop()
	}
	if nest.tooDeep {
		return nil, errTooDeep
	}
	if runs.read(text[runs.at:]); runs.rescans > maxRescans {
		return nil, sqlerr.New(sqlerr.TooComplex, "statement has too long a run of operator characters or comment marks").
			WithHint("put spaces between them")
	}
	return checked, nil
}

// operatorRuns measures the text outside quotes, which has been read up to at.
type operatorRuns struct {
	at      int
	rescans int64
}

func (r *operatorRuns) read(text string) {
	var length int64
	for i := range len(text) {
		if strings.IndexByte("+-*/<>=~!@#%^&|`?", text[i]) < 0 {
			length = 0
		} else {
			r.rescans, length = r.rescans+2*length+1, length+1
		}
	}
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

// level is one open bracket or CASE. A term is what lies between two separators, such as commas,
// which the grammar gathers in a flat list. Any token of a term may add a level to its tree.
type level struct {
	isCase  bool
	selects bool // a SELECT has begun, so a term may become a column
	between bool // the next AND belongs to a BETWEEN
	chain   int  // joins and set operations, which nest across terms
	tokens  int  // in this term
	inner   int  // the deepest bracket in this term
	deepest int  // of the terms before
}

func (l *level) depth() int { return l.chain + max(l.deepest, l.tokens+l.inner) }

func (l *level) costOf(t token) int64 {
	switch {
	case l.selects:
		return bytesPerToken
	case t.syntax == "," || t.syntax == ")":
		return 0
	case t.syntax == "(" || t.kind == tokenLiteral:
		return bytesPerItem
	default:
		return bytesPerToken
	}
}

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
	case "select", "values":
		top.selects = t.syntax == "select"
		top.tokens++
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
