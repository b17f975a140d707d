// Package sqlerr is the error that a user sees: a SQLSTATE code, a message, a way out and a position.
package sqlerr

import (
	"errors"
	"fmt"
)

// Code is a PostgreSQL SQLSTATE.
type Code string

// The codes that weir raises.
const (
	Unsupported       Code = "0A000"
	Cardinality       Code = "21000"
	BadData           Code = "22000"
	TooLong           Code = "22001"
	OutOfRange        Code = "22003"
	BadDatetime       Code = "22007"
	DatetimeOverflow  Code = "22008"
	DivisionByZero    Code = "22012"
	BadRegexp         Code = "2201B"
	BadParameter      Code = "22023"
	BadText           Code = "22P02"
	NotNull           Code = "23502"
	DuplicateKey      Code = "23505"
	ProgramFailed     Code = "38000"
	Conflict          Code = "40001"
	OutcomeUnknown    Code = "40003"
	DuplicateColumn   Code = "42701"
	DuplicateFunction Code = "42723"
	WrongObjectType   Code = "42809"
	BadDefinition     Code = "42P16"
	BadRecursion      Code = "42P19"
	DuplicateFile     Code = "58P02"
	Forbidden         Code = "42501"
	Deadlock          Code = "40P01"
	Syntax            Code = "42601"
	AmbiguousColumn   Code = "42702"
	UndefinedColumn   Code = "42703"
	UndefinedObject   Code = "42704"
	Grouping          Code = "42803"
	Windowing         Code = "42P20"
	TypeMismatch      Code = "42804"
	CannotCast        Code = "42846"
	UndefinedFunction Code = "42883"
	UndefinedTable    Code = "42P01"
	UndefinedParam    Code = "42P02"
	Duplicate         Code = "42P07"
	NoWorker          Code = "53000"
	DiskFull          Code = "53100"
	OutOfMemory       Code = "53200"
	LimitExceeded     Code = "54000"
	TooComplex        Code = "54001"
	Canceled          Code = "57014"
	IO                Code = "58030"
	UndefinedFile     Code = "58P01"
	Internal          Code = "XX000"
	Corrupt           Code = "XX001"
)

// Error is a failed statement.
type Error struct {
	Code    Code
	Message string
	// Hint is the way out, or empty.
	Hint string
	// Position is the 1-based byte offset in the statement, or 0 where no place is to blame.
	Position int
	cause    error
}

// New formats a message as fmt.Errorf does, %w included.
func New(code Code, format string, args ...any) *Error {
	formatted := fmt.Errorf(format, args...)
	return &Error{Code: code, Message: formatted.Error(), cause: errors.Unwrap(formatted)}
}

// From returns the *Error in err's chain, or wraps err under the fallback code.
func From(err error, fallback Code) *Error {
	if known, ok := errors.AsType[*Error](err); ok {
		return known
	}
	return New(fallback, "%w", err)
}

// WithHint returns a copy that carries the way out.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// At returns a copy placed at a 0-based byte offset. An earlier position stays, and a negative offset is none.
func (e *Error) At(offset int) *Error {
	if e.Position > 0 || offset < 0 {
		return e
	}
	placed := *e
	placed.Position = offset + 1
	return &placed
}

func (e *Error) Error() string {
	if e.Hint == "" {
		return e.Message
	}
	return e.Message + "; " + e.Hint
}

func (e *Error) Unwrap() error { return e.cause }

// NullValue is the error for a NULL in a key or a NOT NULL column.
func NullValue(table, column string) *Error {
	return New(NotNull, "null value in column %q of table %q, which is NOT NULL", column, table)
}
