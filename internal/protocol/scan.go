package protocol

import (
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// File is a file as it was when the query was planned.
type File struct {
	Path string
	Size int64
	// Version changes when the file does.
	Version string
}

// Source is files of one format that are read as one table.
type Source struct {
	// Format is "parquet", "csv", "json" or "arrow".
	Format string
	Files  []File
	// UnionByName makes a column NULL in a file that lacks it, and lets a file hold it as a narrower type.
	UnionByName bool
	// Constants has, for each file, the values of its PerFile columns.
	Constants [][]types.Value
	// Deletes are Iceberg position-delete files. DeletesOf has, for each of Files, the indexes of those that may name it.
	Deletes   []File
	DeletesOf [][]int32
	// RecordedPaths, if set, has the path by which deletes name each of Files. It differs in a warehouse that was moved.
	RecordedPaths []string
	// CSV and JSON are the options of those formats.
	CSV  *CSV
	JSON *JSON
}

// OriginKind says where a scan gets a column from.
type OriginKind uint8

const (
	// ByName is the file's column of that name.
	ByName OriginKind = iota
	// ByField is the file's column with Field's id, as Iceberg reads. It may have a narrower type.
	ByField
	// PerFile is Source.Constants[file][Index].
	PerFile
	// RowID is a bigint: the file's index in the Source, shifted by PositionBits, plus the row's position.
	RowID
	// Position is a bigint: the row's position in its file.
	Position
)

// PositionBits is the part of a row id that holds the position.
const PositionBits = 40

// Origin is where a scan gets a column from.
type Origin struct {
	Kind  OriginKind
	Index int
	Field Field
}

// InFile reports whether the column's values are read from files.
func (o Origin) InFile() bool { return o.Kind == ByName || o.Kind == ByField }

// Field is the identity of an Iceberg column, or of a part of a nested one.
type Field struct {
	ID int32
	// Aliases are its names in a file that has no ids.
	Aliases []string
	// Required forbids NULLs. Stored says that a file which lacks the field is an error; otherwise it is NULL there.
	Required, Stored bool
	// Children are a struct's fields, a list's element, or a map's key and value.
	Children []Field
}

// Scan reads Columns from files, in order, and keeps the rows that are not deleted and pass all Filters.
// The filters refer to Columns. A column that nobody reads costs nothing.
// Files that need not be read keep their places in the Source, as zero values.
type Scan struct {
	Source
	Columns []types.Column
	// Origins has an entry for each column, or is nil if all are ByName.
	Origins    []Origin
	Filters    []*expr.Expr
	KeyFilters []KeyFilter
	// The coordinator fills in the rest. BufferBytes is what one thread needs for pages and dictionaries.
	BufferBytes int64
	Splits      []Split
	// DeleteBufferBytes and DeleteSplits are the same for reading the Deletes.
	DeleteBufferBytes int64
	DeleteSplits      []Split
	// Frugal has Parquet files read in the least memory, whatever that costs in time.
	Frugal bool
}

// Name implements Op.
func (*Scan) Name() string { return "Scan" }

// Split is a piece of one of a scan's files: the unit in which a scan is shared out.
type Split struct {
	File int32
	// Group is a row group or a record batch. Start and End are a range of bytes or of rows, as the format likes.
	Group      int32
	Start, End int64
	Cost       int64
}

// Bounds is what statistics prove about a column in some rows.
type Bounds struct {
	// Min and Max enclose every value but NaN, which a float column may always hold. They need not
	// occur themselves. Both are NULL where they are unknown.
	Min, Max types.Value
	// Nulls and Values are false if there is certainly no NULL, or nothing but NULLs.
	Nulls, Values bool
}

// Unbounded proves nothing.
var Unbounded = Bounds{Min: types.Null, Max: types.Null, Nulls: true, Values: true}
