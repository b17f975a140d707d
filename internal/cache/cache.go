// Package cache keeps copies of what is slow to read, in memory that the pool has no other use for.
//
// An entry is in use or idle. In use, it is charged like any buffer and cannot be taken away. Idle, it lies in
// the pool's Cache budget, and goes as soon as anyone wants the memory. Ristretto indexes the entries, and
// chooses which of them are worth their room; it pins nothing, so users are counted here.
//
// A key must name one content for ever: it holds the version of whatever can change.
package cache

import (
	"container/list"
	"context"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/memory"
)

// Kind is what an entry holds. Each kind has its own keys and counts.
type Kind uint8

// The kinds of entry.
const (
	Footer Kind = iota
	Manifest
	Range
	// Kinds is their number.
	Kinds
)

func (k Kind) String() string { return [...]string{"footer", "manifest", "range"}[k] }

func (k Kind) qualify(key string) string { return string(rune('0'+k)) + key }

// Cache is safe for concurrent use.
type Cache struct {
	inUse, idle *memory.Reservation
	// maxIdleHeap bounds the idle entries on the Go heap, which leave RSS only some time after they go.
	maxIdleHeap int64
	// maxRecent bounds the newest pages, which are kept even if the index refuses them. It judges by past use,
	// which bytes that were read ahead cannot have had yet.
	maxRecent    int64
	index        index
	hits, misses [Kinds]atomic.Int64

	// mu is never held while the pool is asked for more, or while the index is changed: both call back.
	mu sync.Mutex
	// active holds the entries that are in use, being loaded, or recent.
	active map[string]*entry
	// idleValues and idlePages hold the entries without users, longest unused first.
	idleValues, idlePages            list.List
	recent                           list.List
	idleHeap, recentBytes, uncharged int64
}

type entry struct {
	key string
	// ready is closed once the entry is loaded, or has failed to.
	ready  chan struct{}
	loaded bool
	value  any
	// An entry owns a page, or heap bytes; of those, uncharged are the ones that the pool refused.
	page            []byte
	heap, uncharged int64
	users           int
	// An entry outlives its users while the index holds it, or it is recent.
	indexed bool
	// place is set while it is idle.
	place, recent *list.Element
}

// New returns an empty cache. It starts no goroutine until it has something to keep.
func New(pool *memory.Pool) *Cache {
	c := &Cache{active: map[string]*entry{}, maxIdleHeap: 2<<20 + pool.Capacity()/32, maxRecent: pool.Capacity() / 8}
	c.inUse = pool.Reserve(memory.Spec{Name: "footers, manifests and ranges in use", Budget: memory.Bundles})
	c.idle = pool.Reserve(memory.Spec{Name: "the cache", Budget: memory.Cache, Revoke: c.revoke})
	c.index.capacity, c.index.onExit = pool.Capacity()*3/4, c.forget
	return c
}

// Close gives all memory back. No entry may be in use.
func (c *Cache) Close() {
	c.index.close()
	c.idle.Close()
	c.inUse.Close()
}

// Counts returns how often an entry of a kind was found, and how often it had to be loaded.
func (c *Cache) Counts(kind Kind) (hits, misses int64) {
	return c.hits[kind].Load(), c.misses[kind].Load()
}

// Has reports whether an entry is there or on its way. That may have changed by the time it returns.
func (c *Cache) Has(kind Kind, key string) bool {
	key = kind.qualify(key)
	if c.index.get(key) != nil {
		return true
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.active[key] != nil
}

// acquire returns an entry, to be released. Of those who ask at once, one fills it; if that fails, the next tries.
func (c *Cache) acquire(ctx context.Context, kind Kind, key string, fill func(*entry) error) (*entry, error) {
	key = kind.qualify(key)
	for {
		e, isNew := c.join(key)
		if isNew {
			c.misses[kind].Add(1)
			return e, c.load(e, fill)
		}
		select {
		case <-e.ready:
			if e.loaded {
				c.hits[kind].Add(1)
				return e, nil
			}
			c.release(e)
		case <-ctx.Done():
			c.release(e)
			return nil, context.Cause(ctx)
		}
	}
}

func (c *Cache) join(key string) (e *entry, isNew bool) {
	found := c.index.get(key)
	c.mu.Lock()
	defer c.mu.Unlock()
	if e = c.active[key]; e == nil && found != nil && found.place != nil {
		e = found
	}
	if e == nil {
		e, isNew = &entry{key: key, ready: make(chan struct{})}, true
	} else if e.place != nil {
		c.wake(e)
	}
	c.active[key] = e
	e.users++
	return e, isNew
}

// load releases an entry that it cannot fill, also when fill panics.
func (c *Cache) load(e *entry, fill func(*entry) error) error {
	defer func() {
		if !e.loaded {
			c.mu.Lock()
			delete(c.active, e.key)
			c.mu.Unlock()
			c.release(e)
		}
		close(e.ready)
	}()
	if err := fill(e); err != nil {
		return err
	}
	e.loaded = true
	if e.uncharged == 0 && e.heap <= c.maxIdleHeap {
		c.mu.Lock()
		if e.indexed = true; e.page != nil {
			c.addRecent(e)
		}
		c.mu.Unlock()
		c.index.set(e)
	}
	return nil
}

func (c *Cache) release(e *entry) {
	c.mu.Lock()
	if e.users--; e.users == 0 {
		c.rest(e)
		c.settle(e)
	}
	var gone []string
	for c.idleHeap > c.maxIdleHeap {
		gone = append(gone, c.evictOldest(&c.idleValues))
	}
	c.mu.Unlock()
	c.index.remove(gone)
}
