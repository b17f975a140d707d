package driver

import (
	"sync"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// SplitPages is the minimum of a writer that splits a partition which did not fit in memory.
const SplitPages = 4

// SplitBits returns the hash bits by which to split a partition, for a thread that may use budget bytes.
func SplitBits(budget int64) int {
	const wideBits = 4
	if budget >= 2*memory.PageSize<<wideBits {
		return wideBits
	}
	return 2
}

// Overflow is the stores that an operator makes for what does not fit in memory. It is safe for concurrent use.
type Overflow struct {
	space   exchange.Space
	account exchange.Account

	mu     sync.Mutex
	unread map[*exchange.Store]int
}

// NewOverflow counts the stores against an operator.
func NewOverflow(space exchange.Space, name string, stats *Stats) *Overflow {
	return &Overflow{space: space, account: stats.Account(name), unread: map[*exchange.Store]int{}}
}

// NewStore returns a store that is closed once each partition has been released.
func (o *Overflow) NewStore(layout *row.Layout, p row.Partitioning) *exchange.Store {
	store := o.space.NewStore(layout, p.Count(), o.account)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.unread[store] = p.Count()
	return store
}

// Release drops a partition of any store for good.
func (o *Overflow) Release(store *exchange.Store, part int) {
	store.Drop(part)
	o.mu.Lock()
	defer o.mu.Unlock()
	if left, ours := o.unread[store]; left > 1 {
		o.unread[store]--
	} else if ours {
		delete(o.unread, store)
		store.Close()
	}
}

// Close closes the stores that are left, once no thread uses them.
func (o *Overflow) Close() {
	for store := range o.unread {
		store.Close()
	}
	clear(o.unread)
}

// Account returns an account that counts a store against the operator.
func (s *Stats) Account(name string) exchange.Account {
	return exchange.Account{Name: name, Meter: &s.Memory, Spilled: &s.Spilled}
}
