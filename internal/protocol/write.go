package protocol

import (
	"slices"

	"github.com/weirdb/weir/internal/types"
)

// Target is a table of the warehouse, as those who write its files need to know it.
type Target struct {
	Table   string
	Columns []types.Column
	// Fields has an entry for each column.
	Fields []Field
	// MaxLengths has, by column, the most characters of a varchar(n).
	MaxLengths map[int]int
	// Prefix starts the path of every file that is written.
	Prefix string
	// Paths has the path by which deletes must name each data file, by its index in a row id.
	Paths []string
}

// Write makes data files and position-delete files of its input, which nobody sees until they are committed.
type Write struct {
	Target Target
	// Values has the input column for each of the target's. It is nil if no row is added.
	Values []int
	// Adds is a boolean column that says which rows are added, or -1 for all.
	Adds int
	// Removes is a column with the id of the stored row that each row removes, or NULL; or it is -1.
	Removes int
	// Passes makes it give its input. Otherwise it gives no rows.
	Passes bool
}

// Name implements Op.
func (*Write) Name() string { return "Write" }

// Written is the outcome of Write operators.
type Written struct {
	// Rows counts their input.
	Rows  int64
	Files []WrittenFile
}

// Plus returns the outcome of both. It changes neither.
func (w Written) Plus(o Written) Written {
	return Written{w.Rows + o.Rows, slices.Concat(w.Files, o.Files)}
}

// WrittenFile is a durable Parquet file.
type WrittenFile struct {
	Path       string
	Size, Rows int64
	// Deletes says that it holds position deletes, for the data files in Names: indexes into Target.Paths.
	Deletes bool
	Names   []int32
	// Columns has an entry for each of the file's columns.
	Columns []ColumnStats
}

// ColumnStats describes a column of a file that weir wrote.
type ColumnStats struct {
	// Min and Max enclose every value but NaN, or are both NULL. Those of long strings are shortened.
	Min, Max           types.Value
	Nulls, NaNs, Bytes int64
}
