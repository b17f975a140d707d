// Package catalog describes to the planner what a query can read.
package catalog

import (
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Table is a set of files, or rows that a program has registered. It does not change.
type Table struct {
	Columns []Column
	// Rows is an estimate.
	Rows int64
	protocol.Source
	// FileBounds, if set, gives what is certain of a column in one of the files without opening that.
	FileBounds func(file, column int) protocol.Bounds
	// Check, if set, must accept the indexes of the files that a scan reads. Their schemas have not been seen yet.
	Check func(files []int) error
	// Definition is set for a table of the warehouse.
	Definition *Definition
	// Stored is the worker's id for registered rows, or 0 for files.
	Stored int64
}

// Column is a table's column with what is known of its values. Statistics guide costs and never decide an answer.
type Column struct {
	Name   string
	Type   types.Type
	Origin protocol.Origin
	// Unreadable, if set, names the file's type that weir lacks. Using the column is an error; the others can be read.
	Unreadable string
	// Untyped says that the column is text only because the files show no value in it.
	Untyped bool
	// Min and Max are NULL where unknown.
	Min, Max types.Value
	Nulls    int64
	// Distinct estimates the distinct values in the whole table, and is 0 where unknown.
	Distinct int64
	// Width is the mean bytes of a value.
	Width int
}

// Definition is what CREATE TABLE said.
type Definition struct {
	Name    string
	Columns []ColumnDefinition
	// Key has the positions of the primary key's columns, in the key's order.
	Key []int
	// KeyName is the key's name after CONSTRAINT, or empty.
	KeyName string
}

// ColumnDefinition is one column of a Definition.
type ColumnDefinition struct {
	Name    string
	Type    types.Type
	NotNull bool
	// MaxLength is the n of varchar(n), or 0.
	MaxLength int
	// Default is the text of an SQL expression, or empty.
	Default string
}
