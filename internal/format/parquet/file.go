package parquet

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
)

// A File is some columns of an open Parquet file.
type File struct {
	*footer
	cache  *Footers
	entry  *entry
	source storage.Reader
	// wanted has the position in the footer of each column that was asked for.
	wanted []int
}

// Open opens a file that must have the given columns. The File's methods refer to them by position.
func (c *Footers) Open(ctx context.Context, file protocol.File, columns []types.Column) (*File, error) {
	source, err := c.fs.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	e, err := c.acquire(ctx, file, source)
	if err != nil {
		_ = source.Close() // nothing was written
		return nil, err
	}
	f := &File{footer: e.footer, cache: c, entry: e, source: source, wanted: make([]int, len(columns))}
	for i, want := range columns {
		if f.wanted[i], err = f.find(want); err != nil {
			f.Close()
			return nil, at(file.Path, err)
		}
	}
	return f, nil
}

func (f *File) find(want types.Column) (int, error) {
	i, ok := f.byName[want.Name]
	if !ok {
		return 0, sqlerr.New(sqlerr.UndefinedColumn, "there is no column %q", want.Name)
	}
	switch c := &f.columns[i]; {
	case c.unreadable != "":
		return 0, unsupported("column %q, of type %s,", c.name, c.unreadable)
	case c.typ != want.Type && c.conversion != allNull:
		return 0, sqlerr.New(sqlerr.TypeMismatch, "column %q is %s, not %s", c.name, c.typ, want.Type)
	}
	return i, nil
}

// Groups returns the number of row groups, leaving out empty ones.
func (f *File) Groups() int { return len(f.rows) }

// Close closes the file. Frames read from it can no longer be loaded.
func (f *File) Close() {
	_ = f.source.Close() // nothing was written
	f.cache.release(f.entry)
}

// blame names the file and one of its columns in an error.
func (f *File) blame(c *column, err error) error {
	if err == nil {
		return nil
	}
	return at(fmt.Sprintf("%s: column %q", f.entry.key.Path, c.name), err)
}
