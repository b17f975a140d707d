package protocol

// Copy writes its input to a file or a folder, whole or not at all, and gives one bigint: the rows written.
// It is always the root.
type Copy struct {
	Path    string
	Columns []string
	// Format is "parquet", "csv", "jsonl", "json" for one array, "arrow" for an IPC file, or "arrows" for a stream.
	Format string
	// Compression is a codec that the format has, or "uncompressed". Level is zstd's, or zero.
	Compression string
	Level       int

	// RowGroupRows and RowGroupBytes are for Parquet, and may be zero.
	RowGroupRows, RowGroupBytes int

	// These are for CSV. A zero Quote is the double quote, and a zero Escape is Quote.
	Header                   bool
	Delimiter, Quote, Escape byte
	Null, NewLine            string
	// ForceQuote lists the columns whose values are always quoted.
	ForceQuote     []int
	EscapeFormulas bool

	// PartitionBy lists the columns that name subfolders. The input keeps rows with the same values of them together.
	PartitionBy           []int
	WritePartitionColumns bool
	// FileBytes, if positive, is the size at which another file is started.
	FileBytes int64
	// FilePattern and FileExtension name the files of a folder. In the pattern, {i} counts and {uuid} is random.
	FilePattern, FileExtension string
	// Overwrite allows a folder that holds something to be replaced.
	Overwrite bool
}

// Name implements Op.
func (*Copy) Name() string { return "Copy" }

// IsFolder reports whether Path names a folder of files.
func (c *Copy) IsFolder() bool { return len(c.PartitionBy) > 0 || c.FileBytes > 0 }
