package protocol

import "github.com/weirdb/weir/internal/types"

// CSV is how to read CSV files: what the user said, and what was found in the files.
type CSV struct {
	// Nulls are the texts given for NULL. If there are none, an unquoted empty field is NULL.
	Nulls                       []string
	DateFormat, TimestampFormat string
	MaxLineBytes                int
	// QuotedNulls makes a text for NULL count in quotes too.
	QuotedNulls bool
	// NullPadding makes the fields that a short row lacks NULL.
	NullPadding bool
	// IgnoreErrors leaves bad rows out. RejectsFile, if set, is where they are listed.
	IgnoreErrors bool
	RejectsFile  string
	// Files has an entry for each of the source's. Files that look alike share one of Layouts.
	Files   []CSVFile
	Layouts []CSVLayout
}

// CSVFile is what was found in one file.
type CSVFile struct {
	Layout int32
	// Compression is "none" for a plain file, and otherwise the option's value. DecoderBytes is what undoing it takes.
	Compression  string
	DecoderBytes int64
	Encoding     string
	// Start is the offset of the first row, in the text as it is after decompression and any transcoding.
	Start int64
	// KeepEmpty makes a row of nothing but delimiters a row of NULLs.
	KeepEmpty bool
}

// CSVDialect is how text divides into rows and fields. Any character but the delimiter may be 0, for none.
type CSVDialect struct {
	Delimiter, Quote, Escape, Comment byte
	// Padded says that the spaces before a field are not part of it.
	Padded bool
}

// CSVLayout is the shape of a file's rows. A row has Width fields, of which those past Columns are empty.
type CSVLayout struct {
	CSVDialect
	Width   int
	Columns []CSVColumn
}

// CSVColumn is a field of each row, and how its values are spelled.
type CSVColumn struct {
	types.Column
	// Inferred says that nobody asked for Type, so that a value which it would round or shorten is an error.
	Inferred bool
	// Decimal and Thousands are the marks in numbers. Thousands may be 0.
	Decimal, Thousands byte
	// Spellings and NullWords are sets, of the forms of dates and booleans and of the words for NULL, as package csv numbers them.
	Spellings, NullWords uint16
}
