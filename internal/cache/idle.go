package cache

import (
	"container/list"

	"github.com/weirdb/weir/memory"
)

// revokeBytes is about how much one request from the pool frees.
const revokeBytes = 1 << 20

func (c *Cache) queueOf(e *entry) *list.List {
	if e.page != nil {
		return &c.idlePages
	}
	return &c.idleValues
}

// rest makes an entry idle.
func (c *Cache) rest(e *entry) {
	e.place = c.queueOf(e).PushBack(e)
	c.idleHeap += e.heap
	move(e, c.inUse, c.idle)
}

// wake undoes rest.
func (c *Cache) wake(e *entry) {
	c.queueOf(e).Remove(e.place)
	e.place = nil
	c.idleHeap -= e.heap
	move(e, c.idle, c.inUse)
}

// move borrows nothing, since neither side has a minimum, so it is refused only once the cache is closed.
func move(e *entry, from, to *memory.Reservation) {
	if e.page != nil {
		_ = from.Give(e.page, to)
	} else {
		_ = from.GiveHeap(e.heap-e.uncharged, to)
	}
}

// settle lets go of an idle entry as far as nothing keeps it.
func (c *Cache) settle(e *entry) {
	if e.place == nil || e.recent != nil {
		return
	}
	if c.active[e.key] == e {
		delete(c.active, e.key)
	}
	if e.indexed {
		return
	}
	c.queueOf(e).Remove(e.place)
	c.idle.Free(e.page)
	c.idle.Shrink(e.heap - e.uncharged)
	c.idleHeap -= e.heap
	c.uncharged -= e.uncharged
	e.place, e.value, e.page = nil, nil, nil
}

func (c *Cache) addRecent(e *entry) {
	e.recent = c.recent.PushBack(e)
	for c.recentBytes += e.cost(); c.recentBytes > c.maxRecent; {
		c.dropRecent(c.recent.Front().Value.(*entry))
	}
}

func (c *Cache) dropRecent(e *entry) {
	if e.recent != nil {
		c.recent.Remove(e.recent)
		c.recentBytes -= e.cost()
		e.recent = nil
	}
	c.settle(e)
}

// evictOldest returns a key that the caller must remove from the index.
func (c *Cache) evictOldest(queue *list.List) string {
	e := queue.Front().Value.(*entry)
	e.indexed = false
	c.dropRecent(e)
	return e.key
}

// forget is told of an entry that the index has let go, or has refused.
func (c *Cache) forget(e *entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e.indexed = false
	c.settle(e)
}

// revoke gives memory back to the pool: pages first, which are large, and leave RSS at once.
func (c *Cache) revoke() {
	var gone []string
	var freed int64
	c.mu.Lock()
	for _, queue := range []*list.List{&c.idlePages, &c.idleValues} {
		for freed < revokeBytes && queue.Len() > 0 {
			freed += queue.Front().Value.(*entry).cost()
			gone = append(gone, c.evictOldest(queue))
		}
		if freed > 0 {
			break
		}
	}
	c.mu.Unlock()
	c.index.remove(gone)
}

func (e *entry) cost() int64 { return e.heap + int64(cap(e.page)) }
