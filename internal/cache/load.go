package cache

import (
	"context"
	"errors"
	"sync"

	"github.com/weirdb/weir/memory"
)

const (
	// entryBytes is what the cache's own account of an entry takes.
	entryBytes = 512
	// growStep is charged ahead, so that a parser may call grow for every little thing.
	growStep = 16 << 10
	// maxUncharged is how much of the runtime reserve the values in use may take when the pool has nothing left.
	// Without it, a phase whose minimum fills the pool could open no file.
	maxUncharged = 4 << 20
)

// ErrNoRoom says that the pool has no idle memory for LoadBytes.
var ErrNoRoom = errors.New("the cache has no room")

// Load returns the value under a key, and calls load for it if need be: once, for all who ask at the same time.
// An error is not kept. load calls grow, before it allocates, with the heap bytes that it will then hold in all;
// the last total is the value's cost. The value is shared, so read-only, and stays charged until release.
func Load[T any](ctx context.Context, c *Cache, kind Kind, key string, load func(grow func(total int64) error) (T, error)) (value T, release func(), err error) {
	e, err := c.acquire(ctx, kind, key, func(e *entry) (err error) {
		var cost int64
		grow := func(total int64) error {
			if cost = total + entryBytes + int64(len(key)); cost <= e.heap {
				return nil
			}
			return memory.Retry(ctx, memory.ShortWait, func() error { return c.resize(e, cost+growStep) })
		}
		if err = grow(0); err == nil {
			e.value, err = load(grow)
		}
		if err != nil {
			return err
		}
		return c.resize(e, min(cost, e.heap))
	})
	if err != nil {
		return value, nil, err
	}
	value, _ = e.value.(T) // not so only for a nil interface
	return value, sync.OnceFunc(func() { c.release(e) }), nil
}

// LoadBytes is Load for size > 0 bytes in the pool's pages, which load must fill. It takes only idle memory,
// its own oldest entries included, and else gives ErrNoRoom.
func (c *Cache) LoadBytes(ctx context.Context, kind Kind, key string, size int, load func(into []byte) error) (data []byte, release func(), err error) {
	e, err := c.acquire(ctx, kind, key, func(e *entry) (err error) {
		if e.page, err = c.idle.Alloc(size); err != nil {
			return ErrNoRoom
		}
		move(e, c.idle, c.inUse)
		return load(e.page[:size])
	})
	if err != nil {
		return nil, nil, err
	}
	return e.page[:size], sync.OnceFunc(func() { c.release(e) }), nil
}

// resize sets the heap bytes of an entry that is being loaded.
func (c *Cache) resize(e *entry, total int64) error {
	more, uncharged := total-e.heap, int64(0)
	var refusal error
	if more > 0 {
		if refusal = c.inUse.Grow(more); refusal != nil {
			uncharged = more
		}
	} else if uncharged = max(more, -e.uncharged); more < uncharged {
		c.inUse.Shrink(uncharged - more)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.uncharged+uncharged > maxUncharged {
		return refusal
	}
	c.uncharged += uncharged
	e.uncharged += uncharged
	e.heap = total
	return nil
}
