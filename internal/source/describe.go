package source

import (
	"context"
	"path"
	"strings"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Request is what a statement says about files that it reads.
type Request struct {
	// Format is empty if the files are to tell.
	Format string
	// Patterns are paths of files or folders, or globs. There is at least one.
	Patterns []string
	Options  []format.Option
}

// Describe returns the table that the requested files make.
func (f *Formats) Describe(ctx context.Context, request Request) (_ *catalog.Table, err error) {
	source := protocol.Source{Format: request.Format}
	var options []format.Option
	for _, option := range request.Options {
		if option.Name != "union_by_name" {
			options = append(options, option)
		} else if source.UnionByName, err = option.Bool(); err != nil {
			return nil, err
		}
	}
	for _, pattern := range request.Patterns {
		files, err := f.fs.Glob(ctx, pattern)
		if err != nil {
			return nil, err
		}
		source.Files = append(source.Files, files...)
	}
	if source.Format == "" {
		if source.Format = formatByName(source.Files[0].Path); source.Format == "" {
			return nil, sqlerr.New(sqlerr.BadParameter, "the name of %s does not tell its format", source.Files[0].Path).
				WithHint("use read_parquet, read_csv, read_json or read_arrow")
		}
	}
	files, err := f.Named(source.Format)
	if err != nil {
		return nil, err
	}
	return files.Describe(ctx, source, options)
}

var extensions = map[string]string{
	".parquet": "parquet", ".parq": "parquet", ".pq": "parquet",
	".csv": "csv", ".tsv": "csv", ".tab": "csv", ".psv": "csv", ".txt": "csv",
	".json": "json", ".jsonl": "json", ".ndjson": "json",
	".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow", ".ipc": "arrow",
}

// formatByName returns the format that a file's extension stands for, or "".
func formatByName(name string) string {
	name = strings.ToLower(name)
	switch last := path.Ext(name); last {
	case ".gz", ".gzip", ".zst", ".zstd":
		name = strings.TrimSuffix(name, last)
	}
	return extensions[path.Ext(name)]
}
