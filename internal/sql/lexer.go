package sql

import (
	"iter"
	"strings"
)

type tokenKind uint8

const (
	tokenEnd     tokenKind = iota
	tokenSpace             // white space or a whole comment
	tokenWord              // a keyword or an unquoted name
	tokenQuoted            // a quoted name
	tokenLiteral           // a number or a string
	tokenParam             // $1 or $name
	tokenSymbol            // :: or any other single byte
)

// lexer finds tokens by PostgreSQL's rules, as closely as splitting and guarding need. It reads no
// further than the token that it returns can reach, so a statement ends without waiting for more input.
// A token that the input cuts short is returned as it is, for the parser to report.
type lexer struct {
	// text is the input so far, of which the first at bytes are consumed.
	text string
	at   int
	// more, if set, extends text and reports whether it could.
	more func() bool
	// escapes says that the last token was an E'' string, which a string on a later line continues.
	escapes bool
}

// peek returns the next byte, or -1 at the end of the input.
func (l *lexer) peek() int {
	if l.at == len(l.text) && (l.more == nil || !l.more()) {
		return -1
	}
	return int(l.text[l.at])
}

func (l *lexer) take() int {
	c := l.peek()
	if c >= 0 {
		l.at++
	}
	return c
}

func (l *lexer) accept(c int) bool { return l.peek() == c && l.take() >= 0 }

func (l *lexer) takeWhile(in func(int) bool) {
	for c := l.peek(); c >= 0 && in(c); c = l.peek() {
		l.take()
	}
}

func isDigit(c int) bool    { return c >= '0' && c <= '9' }
func isLetter(c int) bool   { return c|0x20 >= 'a' && c|0x20 <= 'z' || c == '_' || c >= 0x80 }
func isTagPart(c int) bool  { return isLetter(c) || isDigit(c) }
func isWordPart(c int) bool { return isTagPart(c) || c == '$' }
func isSpace(c int) bool    { return c == ' ' || c >= '\t' && c <= '\r' }

// next consumes one token, which is then l.text[start:l.at].
func (l *lexer) next() (kind tokenKind, start int) {
	start = l.at
	c := l.take()
	if l.skipSpace(c) {
		return tokenSpace, start
	}
	escapes := l.escapes
	l.escapes = false
	switch {
	case c < 0:
		return tokenEnd, start
	case c == '\'' || c|0x20 == 'e' && l.accept('\''):
		l.escapes = escapes || c != '\''
		l.skipQuoted('\'', l.escapes)
		return tokenLiteral, start
	case c == '"':
		l.skipQuoted('"', false)
		return tokenQuoted, start
	case c == '$':
		return l.afterDollar(start), start
	case isLetter(c):
		l.takeWhile(isWordPart)
		return tokenWord, start
	case isDigit(c):
		l.takeWhile(func(c int) bool { return isTagPart(c) || c == '.' })
		return tokenLiteral, start
	case c == ':':
		l.accept(':')
	}
	return tokenSymbol, start
}

// skipSpace consumes the white space or comment that c starts, if it starts any.
func (l *lexer) skipSpace(c int) bool {
	switch {
	case isSpace(c):
		l.takeWhile(isSpace)
	case c == '-' && l.accept('-'):
		l.takeWhile(func(c int) bool { return c != '\n' && c != '\r' })
	case c == '/' && l.accept('*'):
		for depth := 1; depth > 0; {
			switch c := l.take(); {
			case c < 0:
				return false
			case c == '/' && l.accept('*'):
				depth++
			case c == '*' && l.accept('/'):
				depth--
			}
		}
	default:
		return false
	}
	return true
}

func (l *lexer) skipQuoted(quote int, escapes bool) {
	for {
		switch c := l.take(); {
		case c < 0, c == quote && !l.accept(quote):
			return
		case c == '\\' && escapes:
			l.take()
		}
	}
}

func (l *lexer) afterDollar(start int) tokenKind {
	if isDigit(l.peek()) {
		l.takeWhile(isDigit)
		return tokenParam
	}
	l.takeWhile(isTagPart)
	if !l.accept('$') {
		if l.at == start+1 {
			return tokenSymbol
		}
		return tokenParam
	}
	body := l.at
	for c := l.take(); c >= 0; c = l.take() {
		if c == '$' && strings.HasSuffix(l.text[body:l.at], l.text[start:body]) {
			break
		}
	}
	return tokenLiteral
}

type token struct {
	kind  tokenKind
	start int
	text  string
	// syntax is a symbol, or a word in lower case where it may be a keyword; otherwise it is empty.
	syntax string
}

// tokensOf gives each token of text but the spaces, after the one before it.
func tokensOf(text string) iter.Seq2[token, token] {
	return func(yield func(previous, t token) bool) {
		l := lexer{text: text}
		var previous token
		for kind, start := l.next(); kind != tokenEnd; kind, start = l.next() {
			t := token{kind: kind, start: start, text: text[start:l.at]}
			switch kind {
			case tokenSpace:
				continue
			case tokenSymbol:
				t.syntax = t.text
			case tokenWord:
				if word := foldName(t.text); previous.syntax != "." && (previous.syntax != "as" || word == "select") {
					t.syntax = word
				}
			}
			if !yield(previous, t) {
				return
			}
			previous = t
		}
	}
}

// foldName lowers a word as PostgreSQL does: its ASCII letters only.
func foldName(word string) string {
	return strings.Map(func(r rune) rune {
		if r >= 'A' && r <= 'Z' {
			return r | 0x20
		}
		return r
	}, word)
}
