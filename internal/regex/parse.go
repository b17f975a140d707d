// Package regex matches regular expressions with PostgreSQL's spelling and choice of match. Go's regexp/syntax
// parses and compiles them. The matching is done here because Go's own has no automaton, allocates for every match,
// cannot begin within a text, and cannot be interrupted.
//
// A lazily built automaton says whether there is a match, and where one ends. Groups are found afterwards, within the match.
// Each search takes time linear in the text. A Pattern is for one thread, and allocates only while its automaton grows.
package regex

import (
	"errors"
	"fmt"
	"regexp/syntax"
	"strings"
	"unicode/utf8"
)

// Bounds on a pattern, whose compiled form is on the Go heap.
const (
	maxParts  = 32 << 10
	maxGroups = 100
	// maxSlots bounds the parts times the groups.
	maxSlots = 128 << 10
	// maxWideClasses bounds the Unicode properties and the ranges beyond ASCII, each of which Go's parser spells out.
	maxWideClasses = 100
)

// ErrTooComplex is the error for a pattern that passes a bound.
var ErrTooComplex = fmt.Errorf("the regular expression is too complex: "+
	"it may have %d groups and %d Unicode classes, and expand to %d parts, or fewer with many groups", maxGroups, maxWideClasses, maxParts)

// A preference chooses among the matches that start at the leftmost place.
type preference uint8

const (
	undecided preference = iota
	longest
	shortest
	earliest // the one that a backtracking matcher meets first
)

// Options are the settings of a pattern.
type Options struct {
	IgnoreCase bool
	// DotStopsAtLines keeps . and [^...] from matching a line break, and AnchorsAtLines lets ^ and $ match at one.
	DotStopsAtLines, AnchorsAtLines bool
	// Expanded ignores white space and comments. Literal takes the pattern as plain text.
	Expanded, Literal bool
	// Perl chooses among matches as Perl and RE2 do, and reads \b as they do.
	Perl bool
}

// Set applies one of PostgreSQL's flags, and reports whether it is one.
func (o *Options) Set(flag byte) bool {
	switch flag {
	case 'i', 'c':
		o.IgnoreCase = flag == 'i'
	case 'n', 'm', 'p', 'w', 's':
		o.DotStopsAtLines, o.AnchorsAtLines = flag != 'w' && flag != 's', flag != 'p' && flag != 's'
	case 'x', 't':
		o.Expanded = flag == 'x'
	case 'q':
		o.Literal = true
	default:
		return false
	}
	return true
}

// Compile reads a pattern.
func Compile(pattern string, o Options) (*Pattern, error) {
	if end := strings.IndexByte(pattern, ')'); !o.Literal && strings.HasPrefix(pattern, "(?") && end > 2 && strings.Trim(pattern[2:end], "icnmpwsxtq") == "" {
		for _, flag := range []byte(pattern[2:end]) {
			o.Set(flag)
		}
		pattern = pattern[end+1:]
	}
	flags := syntax.PerlX | syntax.UnicodeGroups
	for flag, on := range map[syntax.Flags]bool{
		syntax.FoldCase: o.IgnoreCase, syntax.MatchNL: !o.DotStopsAtLines, syntax.ClassNL: o.Perl, syntax.OneLine: !o.AnchorsAtLines, syntax.Literal: o.Literal,
	} {
		if on {
			flags |= flag
		}
	}
	if !o.Literal {
		var wideClasses int
		if pattern, wideClasses = respell(pattern, o); wideClasses > maxWideClasses {
			return nil, ErrTooComplex
		}
	}
	tree, err := syntax.Parse(pattern, flags)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("invalid or unsupported regular expression: %s: %.80s", fault.Code, fault.Expr)
	} else if err != nil {
		return nil, err
	}
	groups, parts := tree.MaxCap(), expandedSize(tree)
	if groups > maxGroups || parts > maxParts || parts*groups > maxSlots {
		return nil, ErrTooComplex
	}
	prefer := max(preferenceOf(tree), longest)
	if o.Perl {
		prefer = earliest
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	markWordEdges(program)
	return newPattern(program, groups, prefer), nil
}

// Go has no \m and \M. They pass through its compiler as characters that text cannot hold, in groups that keep them apart from their neighbours.
const (
	wordStartRune = 0xD800
	wordEndRune   = 0xD802

	wordStart syntax.EmptyOp = 1 << 6
	wordEnd   syntax.EmptyOp = 1 << 7
)

func markWordEdges(program *syntax.Prog) {
	for i := range program.Inst {
		if inst := &program.Inst[i]; len(inst.Rune) == 1 && (inst.Rune[0] == wordStartRune || inst.Rune[0] == wordEndRune) {
			edge := wordStart
			if inst.Rune[0] == wordEndRune {
				edge = wordEnd
			}
			*inst = syntax.Inst{Op: syntax.InstEmptyWidth, Out: inst.Out, Arg: uint32(edge)}
		}
	}
}

// The spellings that differ from Go's. The rest that Go lacks are errors.
var (
	everywhere = map[string]string{`\e`: `\x1b`}
	inPostgres = map[string]string{`\b`: `\x08`, `\B`: `\\`}
	outside    = map[string]string{`\y`: `\b`, `\Y`: `\B`, `\Z`: `\z`, `\m`: `(?:\x{D800}(?:))`, `\M`: `(?:\x{D802}(?:))`}
)

// respell returns a pattern in Go's spelling, and counts its Unicode properties and its ranges that may end beyond ASCII.
func respell(pattern string, o Options) (_ string, wideClasses int) {
	pattern = strings.NewReplacer("[[:<:]]", `\m`, "[[:>:]]", `\M`).Replace(pattern)
	var out strings.Builder
	class := -1 // where the members of an open bracket expression begin
	// After a bracket in quoted text, it is not known which hyphens make ranges.
	quotes := strings.Contains(pattern, `\Q`)
	for i := 0; i < len(pattern); {
		piece, rest := pattern[i:i+1], pattern[i:]
		switch {
		case rest[0] == '\\' && len(rest) >= 6 && rest[1] == 'u':
			out.WriteString(`\x{` + rest[2:6] + `}`)
			i += 6
			continue
		case rest[0] == '\\' && len(rest) > 1:
			piece = rest[:2]
		case class >= 0 && strings.HasPrefix(rest, "[:") && strings.Contains(rest, ":]"):
			piece = rest[:max(strings.Index(rest, ":]"), 1)+2]
		case class >= 0 && rest[0] == ']' && i > class:
			class = -1
		case class < 0 && rest[0] == '[':
			class = i + len(rest) - len(strings.TrimPrefix(rest[1:], "^"))
		case class < 0 && o.Expanded && rest[0] == '#':
			comment, _, _ := strings.Cut(rest, "\n")
			i += len(comment)
			continue
		case class < 0 && o.Expanded && strings.TrimLeft(piece, " \t\r\n") == "":
			i++
			continue
		}
		switch i += len(piece); {
		case piece == `\p` || piece == `\P` || piece == "-" && (class >= 0 || quotes) && startsWide(pattern[i:]):
			wideClasses++
		case everywhere[piece] != "":
			piece = everywhere[piece]
		case inPostgres[piece] != "" && !o.Perl:
			piece = inPostgres[piece]
		case outside[piece] != "" && class < 0:
			piece = outside[piece]
		}
		out.WriteString(piece)
	}
	return out.String(), wideClasses
}

func startsWide(text string) bool {
	return text != "" && text[0] >= utf8.RuneSelf || strings.HasPrefix(text, `\x{`) || strings.HasPrefix(text, `\u`)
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

// preferenceOf follows PostgreSQL: a whole pattern is as greedy as its first quantifier or alternation.
func preferenceOf(tree *syntax.Regexp) preference {
	quantified := tree.Op == syntax.OpStar || tree.Op == syntax.OpPlus || tree.Op == syntax.OpQuest || tree.Op == syntax.OpRepeat && tree.Min != tree.Max
	switch {
	case quantified && tree.Flags&syntax.NonGreedy != 0:
		return shortest
	case quantified || tree.Op == syntax.OpAlternate:
		return longest
	}
	for _, sub := range tree.Sub {
		if prefer := preferenceOf(sub); prefer != undecided {
			return prefer
		}
	}
	return undecided
}
