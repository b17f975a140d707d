package weir

import (
	"strings"
	"unicode/utf8"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Error is a failed call. For a cancelled statement, errors.Is finds the context's cause in it.
type Error struct {
	// Code is a PostgreSQL SQLSTATE, such as 42703 for an unknown column or 57014 for a cancel or a timeout.
	Code    string
	Message string
	// Hint is the way out, or empty.
	Hint string
	// Position is the 1-based byte offset in the SQL that was passed, or 0 where no place is to blame.
	Position int
	cause    error
}

func (e *Error) Error() string { return (&sqlerr.Error{Message: e.Message, Hint: e.Hint}).Error() }

// Unwrap returns the error from the context or the operating system that lies behind e, if there is one.
func (e *Error) Unwrap() error { return e.cause }

func export(err error) error { return exportAt(err, 0) }

// exportAt converts the error of a statement that starts at the given offset in its script.
func exportAt(err error, offset int) error {
	if err == nil {
		return nil
	}
	inner := sqlerr.From(err, sqlerr.Internal)
	outer := &Error{Code: string(inner.Code), Message: inner.Message, Hint: inner.Hint, cause: inner.Unwrap()}
	if inner.Position > 0 {
		outer.Position = offset + inner.Position
	}
	return outer
}

// offsetOf returns where a statement starts in its script, in bytes.
func offsetOf(source sql.Source, script string) int {
	rest := strings.TrimPrefix(script, "\ufeff")
	for range source.Line - 1 {
		_, rest, _ = strings.Cut(rest, "\n")
	}
	for range source.Column - 1 {
		_, size := utf8.DecodeRuneInString(rest)
		rest = rest[size:]
	}
	return len(script) - len(rest)
}
