package source

import (
	"bytes"
	"context"
	"errors"
	"io"
	"path"
	"strings"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

var extensions = map[string]string{
	".parquet": "parquet", ".parq": "parquet", ".pq": "parquet",
	".csv": "csv", ".tsv": "csv", ".tab": "csv", ".psv": "csv", ".txt": "csv",
	".json": "json", ".jsonl": "json", ".ndjson": "json",
	".arrow": "arrow", ".arrows": "arrow", ".feather": "arrow", ".ipc": "arrow",
}

// signatures are how the files of binary formats start. An Arrow stream has only the mark that starts a message.
var signatures = map[string]string{"PAR1": "parquet", "ARROW1": "arrow", "\xff\xff\xff\xff": "arrow"}

const nameTheFormat = "use read_parquet, read_csv, read_json or read_arrow"

// extension returns a file's extension in lower case, leaving out that of its compression.
func extension(name string) string {
	name = strings.ToLower(name)
	switch last := path.Ext(name); last {
	case ".gz", ".gzip", ".zst", ".zstd":
		name = strings.TrimSuffix(name, last)
	}
	return path.Ext(name)
}

// formatByName returns the format that a file's extension stands for, or "".
func formatByName(name string) string { return extensions[extension(name)] }

// detect returns the format that the files' names tell, or else the start of the first.
func (f *Formats) detect(ctx context.Context, files []protocol.File, orCSV bool) (string, error) {
	var name, toldBy string
	for _, file := range files {
		switch found := formatByName(file.Path); {
		case found == "" || found == name:
		case name == "":
			name, toldBy = found, file.Path
		default:
			return "", sqlerr.New(sqlerr.BadParameter, "%s and %s are not of one format", toldBy, file.Path).
				WithHint("narrow the pattern, or %s", nameTheFormat)
		}
	}
	if name != "" {
		return name, nil
	}
	return f.formatBySignature(ctx, files[0], orCSV)
}

func (f *Formats) formatBySignature(ctx context.Context, file protocol.File, orCSV bool) (string, error) {
	reader, err := f.fs.Open(ctx, file)
	if err != nil {
		return "", err
	}
	defer func() { _ = reader.Close() }() // nothing was written
	start := make([]byte, min(8, file.Size))
	if _, err := reader.ReadAt(start, 0); err != nil && !errors.Is(err, io.EOF) {
		return "", err
	}
	for signature, name := range signatures {
		if bytes.HasPrefix(start, []byte(signature)) {
			return name, nil
		}
	}
	if orCSV {
		return "csv", nil
	}
	return "", sqlerr.New(sqlerr.BadParameter, "neither the name of %s nor its first bytes tell its format", file.Path).WithHint(nameTheFormat)
}
