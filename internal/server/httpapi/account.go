package httpapi

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

// freeBytes is the part of an account that lies in the runtime reserve, so that an ordinary
// request is taken even while queries fill the pool.
const freeBytes = 2 << 20

// An account counts Go heap that clients make the server keep and that cannot spill. Past freeBytes it is
// charged to the pool, of which it may take only a share: the queries that would free it need the rest.
type account struct {
	name     string
	pool     *memory.Pool
	limit    int64
	patience time.Duration

	mu          sync.Mutex
	total       int64
	reservation *memory.Reservation
}

func newAccount(name string, pool *memory.Pool, share int64, patience time.Duration) *account {
	return &account{
		name: name, pool: pool, limit: freeBytes + pool.Capacity()/share, patience: patience,
		reservation: pool.Reserve(memory.Spec{Name: name, Budget: memory.Bundles}),
	}
}

func (a *account) change(n int64) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.total+n > a.limit {
		return busy("%s take all the %s that they may", a.name, bytesize.Format(a.limit))
	}
	if charge := max(a.total+n, freeBytes) - max(a.total, freeBytes); charge < 0 {
		a.reservation.Shrink(-charge)
	} else if charge > 0 {
		if err := a.reservation.Grow(charge); err != nil {
			return err
		}
	}
	a.total += n
	return nil
}

// A hold is one user's part of an account.
type hold struct {
	account *account
	bytes   int64
}

func (h *hold) grow(ctx context.Context, n int64) error {
	a := h.account
	if h.bytes+n > a.limit {
		return refusal(http.StatusRequestEntityTooLarge, sqlerr.OutOfMemory, "this needs more than the %s of memory that %s may take",
			bytesize.Format(a.limit), a.name).hint("raise the coordinator's --memory, or put the data in a file")
	}
	err := memory.Retry(ctx, a.patience, func() error { return a.change(n) })
	if errors.Is(err, memory.ErrShort) {
		return busy("queries leave no memory for %s", a.name)
	} else if err == nil {
		h.bytes += n
	}
	return err
}

func (h *hold) shrinkTo(n int64) {
	if n < h.bytes {
		_ = h.account.change(n - h.bytes) // only growth is refused
		h.bytes = n
	}
}

func (h *hold) release() { h.shrinkTo(0) }
