package sql

import (
	"bufio"
	"io"
	"unicode/utf8"
)

const byteOrderMark = "\ufeff"

// Source is one statement of a script, from its first token up to its semicolon.
type Source struct {
	Text string
	// Line and Column are where Text starts in the script. Both count from 1, columns in characters.
	Line, Column int
}

// Splitter cuts a script into statements as it arrives.
type Splitter struct {
	lexer        lexer
	line, column int
}

// NewSplitter returns a Splitter that reads script.
func NewSplitter(script io.Reader) *Splitter {
	return &Splitter{lexer: lexer{in: bufio.NewReader(script)}, line: 1, column: 1}
}

// Next returns the next statement that is not empty, or io.EOF. Other errors are the reader's, or
// say that a statement is longer than MaxStatementBytes; they come with its place, and end the script.
func (s *Splitter) Next() (Source, error) {
	l := &s.lexer
	if s.line == 1 && s.column == 1 && l.peek() == int(byteOrderMark[0]) {
		if head, _ := l.in.Peek(len(byteOrderMark)); string(head) == byteOrderMark {
			_, _ = l.in.Discard(len(head)) // the bytes are buffered
		}
	}
	for {
		kind, start := l.next()
		if err := l.failure(); err != nil {
			return Source{Line: s.line, Column: s.column}, err
		}
		ends := kind == tokenEnd || l.text[start] == ';'
		switch {
		case start == 0 && kind == tokenEnd:
			return Source{}, io.EOF
		case start == 0 && (ends || kind == tokenSpace):
			s.advance()
		case ends:
			source := Source{Text: string(l.text[:start]), Line: s.line, Column: s.column}
			s.advance()
			return source, nil
		}
	}
}

// advance moves past the consumed text and lets go of it.
func (s *Splitter) advance() {
	for _, c := range s.lexer.text {
		if c == '\n' {
			s.line, s.column = s.line+1, 1
		} else if utf8.RuneStart(c) {
			s.column++
		}
	}
	s.lexer.text = nil
}
