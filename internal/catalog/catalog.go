// Package catalog describes to the planner what a query can read.
package catalog

import (
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// Table is a set of Parquet files, or rows that a program has registered.
type Table struct {
	Columns []Column
	Rows    int64
	Files   []protocol.File
	// Stored is the worker's id for registered rows, or 0 for files.
	Stored int64
}

// Column is a table's column with what is known of its values. Statistics guide costs and never decide an answer.
type Column struct {
	Name string
	Type types.Type
	// Unreadable, if set, names the file's type that weir lacks. Using the column is an error; the others can be read.
	Unreadable string
	// Min and Max are NULL where unknown.
	Min, Max types.Value
	Nulls    int64
	// Distinct estimates the distinct values in the whole table, and is 0 where unknown.
	Distinct int64
	// Width is the mean bytes of a value.
	Width int
}
