package cache

import (
	"sync"

	"github.com/dgraph-io/ristretto/v2"
)

const (
	// bytesPerCounter gives ristretto its ten counters an entry, for entries of some 40 KiB.
	bytesPerCounter          = 4 << 10
	minCounters, maxCounters = 1 << 12, 1 << 16
	getBatch                 = 64
)

// index is a ristretto cache that is made on first use, and may be closed while others call it.
type index struct {
	capacity int64
	// onExit is called, maybe more than once and on any goroutine, for each entry that was set and is not held.
	onExit func(*entry)

	mu      sync.RWMutex
	start   sync.Once
	entries *ristretto.Cache[string, *entry]
	closed  bool
}

func (x *index) open() {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.closed {
		return
	}
	// It fails only for a pool of no bytes, and a nil cache holds nothing.
	x.entries, _ = ristretto.NewCache(&ristretto.Config[string, *entry]{
		NumCounters: min(max(x.capacity/bytesPerCounter, minCounters), maxCounters),
		MaxCost:     x.capacity, BufferItems: getBatch, IgnoreInternalCost: true,
		OnExit: func(e *entry) {
			if e != nil {
				x.onExit(e)
			}
		},
	})
}

func (x *index) get(key string) *entry {
	x.mu.RLock()
	defer x.mu.RUnlock()
	if e, _ := x.entries.Get(key); e != nil && e.key == key { // ristretto compares only hashes
		return e
	}
	return nil
}

// set returns once get finds the entry, or it has been refused.
func (x *index) set(e *entry) {
	x.start.Do(x.open)
	x.mu.RLock()
	defer x.mu.RUnlock()
	if !x.entries.Set(e.key, e, e.cost()) {
		x.onExit(e)
	}
	x.entries.Wait()
}

func (x *index) remove(keys []string) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, key := range keys {
		x.entries.Del(key)
	}
}

func (x *index) close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.entries.Close()
	x.entries, x.closed = nil, true
}
