// Package parquet reads flat columns of Parquet files as lazy frames, within a known amount of memory.
//
// Footers caches metadata. Its Describe serves the planner, and its BufferBytes says what a thread will
// need. Each thread then opens a File, looks at a row group's Bounds, and gives the group to its Reader.
//
// Nothing in a file is trusted. Every error names the file, and whatever reaches a frame is safe
// for loops without bounds checks.
package parquet

import (
	"container/list"
	"context"
	"io"
	"sync"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	// cacheBytes is the cache's share of the Go heap.
	cacheBytes = 6 << 20
	// unchargedBytes is how large a footer may grow while it is parsed before the pool is charged.
	unchargedBytes = 1 << 20
	entryBytes     = 512
)

// Footers is a cache of parsed footers, safe for concurrent use. A footer that does not fit in it
// is charged to the pool, and dropped when its last user is done.
type Footers struct {
	fs   storage.FS
	pool *memory.Pool

	mu      sync.Mutex
	entries map[protocol.File]*entry
	// idle holds the entries that nobody uses, oldest first.
	idle   list.List
	cached int64
}

type entry struct {
	key protocol.File
	// ready is closed once footer is set, or reading it has failed.
	ready  chan struct{}
	footer *footer
	users  int
	place  *list.Element
	// charge pays for a footer that is outside the cache's share.
	charge *memory.Reservation
}

// NewFooters returns an empty cache. It holds nothing of the pool while no file is open.
func NewFooters(fs storage.FS, pool *memory.Pool) *Footers {
	return &Footers{fs: fs, pool: pool, entries: map[protocol.File]*entry{}}
}

// acquire returns a file's entry, to be released. Of those who ask at once, one reads it.
func (c *Footers) acquire(ctx context.Context, file protocol.File, source io.ReaderAt) (*entry, error) {
	for {
		e, isNew := c.join(file)
		if isNew {
			if err := c.load(ctx, e, source); err != nil {
				return nil, err
			}
			return e, nil
		}
		select {
		case <-e.ready:
			if e.footer != nil {
				return e, nil
			}
		case <-ctx.Done():
			c.release(e)
			return nil, context.Cause(ctx)
		}
	}
}

func (c *Footers) join(file protocol.File) (e *entry, isNew bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.entries[file]; e == nil {
		e, isNew = &entry{key: file, ready: make(chan struct{})}, true
		c.entries[file] = e
	}
	if e.users++; e.place != nil {
		c.idle.Remove(e.place)
		e.place = nil
	}
	return e, isNew
}

func (c *Footers) load(ctx context.Context, e *entry, source io.ReaderAt) error {
	defer close(e.ready)
	charge := c.pool.Reserve(memory.Spec{Name: "Parquet footers", Budget: memory.Bundles})
	parsed, err := readFooter(ctx, source, e.key.Size, func(total int64) error {
		if total <= unchargedBytes {
			return nil
		}
		return charge.Grow(total - charge.Used())
	})
	if err == nil {
		parsed.size += entryBytes + int64(len(e.key.Path))
		if c.admit(parsed.size) {
			charge.Close()
			charge = nil
		} else {
			err = charge.Grow(parsed.size - charge.Used())
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		charge.Close()
		delete(c.entries, e.key)
		return at(e.key.Path, err)
	}
	e.footer, e.charge = parsed, charge
	return nil
}

// admit makes room for size bytes in the cache's share, if it can.
func (c *Footers) admit(size int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	for size <= cacheBytes && c.cached+size > cacheBytes && c.idle.Len() > 0 {
		oldest := c.idle.Remove(c.idle.Front()).(*entry)
		c.cached -= oldest.footer.size
		delete(c.entries, oldest.key)
	}
	if c.cached+size > cacheBytes {
		return false
	}
	c.cached += size
	return true
}

func (c *Footers) release(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch e.users--; {
	case e.users > 0 || e.footer == nil:
	case e.charge != nil:
		e.charge.Close()
		delete(c.entries, e.key)
	default:
		e.place = c.idle.PushBack(e)
	}
}
