package protocol

// Copy writes its input to a file, whole or not at all, and gives one bigint: the rows written. It is always the root.
type Copy struct {
	Path    string
	Columns []string
	// Format is "parquet" or "csv".
	Format string
	// Compression is for Parquet: "snappy", "zstd", "gzip" or "uncompressed".
	Compression string
	// Header, Delimiter and Null are for CSV.
	Header    bool
	Delimiter byte
	Null      string
}

// Name implements Op.
func (*Copy) Name() string { return "Copy" }
