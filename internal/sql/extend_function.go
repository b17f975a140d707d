package sql

import (
	"cmp"
	"slices"
	"strings"
)

// beforeFunction has the words that may come before FUNCTION in a definition.
var beforeFunction = []string{"create", "or", "replace"}

// CutFunctions returns the CREATE FUNCTION statements that begin a script, and the rest of it.
func CutFunctions(script string) (definitions []string, rest string) {
	start, inFunction := 0, false
	for previous, t := range tokensOf(script) {
		switch {
		case inFunction && t.syntax == ";":
			definitions, start, inFunction = append(definitions, script[start:t.start]), t.start+1, false
		case inFunction || slices.Contains(beforeFunction, t.syntax):
		case t.syntax == "function" && slices.Contains(beforeFunction, previous.syntax):
			inFunction = true
		default:
			return definitions, script[start:]
		}
	}
	return definitions, script[start:]
}

// hideProgramArguments blanks, and returns, the strings after the second in CREATE FUNCTION's AS. PostgreSQL's grammar stops at two.
func hideProgramArguments(text string) (rewritten string, hidden []string) {
	seen, start, end, inFunction := -1, 0, 0, false
	for previous, t := range tokensOf(text) {
		switch {
		case !inFunction:
			if inFunction = t.syntax == "function"; !inFunction && !slices.Contains(beforeFunction, t.syntax) {
				return text, nil
			}
		case t.syntax == "as" && end == 0:
			seen = 0
		case seen >= 0 && t.syntax == ",":
		case seen < 0 || seen > 0 && previous.syntax != ",":
			seen = -1
		case seen < 2:
			seen++
		case isPlainString(t) || t.text == "''":
			start, end = cmp.Or(start, previous.start), t.start+len(t.text)
			hidden = append(hidden, strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'"))
		default:
			seen = -1
		}
	}
	return text[:start] + strings.Repeat(" ", end-start) + text[end:], hidden
}
