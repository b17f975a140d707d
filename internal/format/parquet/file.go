package parquet

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
)

// A File is some columns of an open Parquet file.
type File struct {
	*footer
	cache  *Footers
	entry  *entry
	source storage.Reader
	binding
}

// Open opens a file, and finds the columns of a scan in it if one is given.
func (c *Footers) Open(ctx context.Context, file protocol.File, scan *protocol.Scan) (*File, error) {
	source, err := c.fs.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	e, err := c.acquire(ctx, file, source)
	if err != nil {
		_ = source.Close() // nothing was written
		return nil, err
	}
	f := &File{footer: e.footer, cache: c, entry: e, source: source}
	if scan != nil {
		if err := f.bind(f.footer, scan); err != nil {
			f.Close()
			return nil, format.Within(file.Path, err)
		}
	}
	return f, nil
}

// Close closes the file. Frames read from it can no longer be loaded.
func (f *File) Close() {
	_ = f.source.Close() // nothing was written
	f.cache.release(f.entry)
}

// blame names the file and one of its columns in an error.
func (f *File) blame(column string, err error) error {
	if err == nil {
		return nil
	}
	return format.Within(fmt.Sprintf("%s: column %q", f.entry.key.Path, column), err)
}
