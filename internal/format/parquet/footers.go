// Package parquet reads Parquet files as lazy frames, within a known amount of memory.
//
// A file's footer is parsed once, and cached. Opening a File binds a scan's columns to the leaves of its schema.
// A Reader then takes row groups: its pruner passes over what statistics rule out, a cursor follows the pages of
// each leaf, and an assembly puts the leaves of each nested column together.
//
// Nothing in a file is trusted. Every error names the file, and whatever reaches a frame is safe
// for loops without bounds checks.
package parquet

import (
	"context"
	"io"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

// Footers opens files, and keeps their parsed footers in a cache. It is safe for concurrent use.
type Footers struct {
	fs    storage.FS
	pool  *memory.Pool
	cache *cache.Cache
}

// An entry is a footer in use.
type entry struct {
	key    protocol.File
	footer *footer
	unpin  func()
}

// NewFooters returns a reader of the files in fs.
func NewFooters(fs storage.FS, pool *memory.Pool, cache *cache.Cache) *Footers {
	return &Footers{fs: fs, pool: pool, cache: cache}
}

// acquire returns a file's entry, to be released. Of those who ask at once, one reads it.
func (c *Footers) acquire(ctx context.Context, file protocol.File, source io.ReaderAt) (*entry, error) {
	parsed, unpin, err := cache.Load(ctx, c.cache, cache.Footer, storage.ContentKey(file), func(grow func(int64) error) (*footer, error) {
		return readFooter(ctx, source, file.Size, grow)
	})
	if err != nil {
		return nil, format.Within(file.Path, err)
	}
	return &entry{key: file, footer: parsed, unpin: unpin}, nil
}

// firstRead returns the offset that opening a file reads first, or -1 if its footer is at hand.
func (c *Footers) firstRead(file protocol.File) int64 {
	if c.cache.Has(cache.Footer, storage.ContentKey(file)) {
		return -1
	}
	return file.Size - 1
}

func (*Footers) release(e *entry) { e.unpin() }
