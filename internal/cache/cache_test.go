package cache_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/memory"
)

const (
	poolBytes = 16 << 20
	block     = 256 << 10
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// newCache returns a cache of which nothing may be in use when the test ends.
func newCache(t *testing.T) (*cache.Cache, *memory.Pool) {
	pool, err := memory.NewPool(poolBytes)
	must(t, err)
	c := cache.New(pool)
	t.Cleanup(func() {
		if pool.Reserved() != 0 {
			t.Errorf("%d bytes are still in use", pool.Reserved())
		}
		c.Close()
		must(t, pool.Close())
	})
	return c, pool
}

// pinBlock checks the start of the block, which follows from its number.
func pinBlock(t *testing.T, c *cache.Cache, n int) (release func(), err error) {
	want := bytes.Repeat([]byte{byte(n)}, 64)
	data, unpin, err := c.LoadBytes(t.Context(), cache.Range, fmt.Sprint(n), block, func(into []byte) error { copy(into, want); return nil })
	return func() {
		if len(data) != block || !bytes.HasPrefix(data, want) {
			t.Errorf("block %d changed while it was in use", n)
		}
		unpin()
	}, err
}

func fill(t *testing.T, c *cache.Cache, from, to int) {
	for n := from; n < to; n++ {
		release, err := pinBlock(t, c, n)
		must(t, err)
		release()
	}
}

func pinValue(ctx context.Context, c *cache.Cache, key string, cost int64) (release func(), err error) {
	_, release, err = cache.Load(ctx, c, cache.Footer, key, func(grow func(int64) error) (string, error) { return key, grow(cost) })
	return release, err
}

func TestOneLoadServesAllAndAFailureIsNotKept(t *testing.T) {
	c, _ := newCache(t)
	var loads, failures atomic.Int64
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			value, release, err := cache.Load(t.Context(), c, cache.Manifest, "k", func(grow func(int64) error) (int, error) {
				if time.Sleep(time.Millisecond); loads.Add(1) == 1 {
					return 0, errors.Join(grow(1000), errors.New("injected"))
				}
				return 7, grow(1000)
			})
			if err != nil {
				failures.Add(1)
			} else if release(); value != 7 {
				t.Errorf("got %d", value)
			}
		})
	}
	group.Wait()
	if hits, misses := c.Counts(cache.Manifest); loads.Load() != 2 || failures.Load() != 1 || hits != 6 || misses != 2 || c.Has(cache.Footer, "k") {
		t.Errorf("%d loads, %d failures, %d hits, %d misses", loads.Load(), failures.Load(), hits, misses)
	}
}

func TestTheCacheGivesWayFirstAndTakesOnlyWhatIsIdle(t *testing.T) {
	c, pool := newCache(t)
	lendable := pool.Lendable()
	stored := pool.Reserve(memory.Spec{Budget: memory.Stored, Revoke: func() { t.Error("stored rows were asked to go") }})
	defer stored.Close()
	must(t, stored.Grow(8<<20))
	fill(t, c, 0, 100)
	if pool.ReservedFor(memory.Cache) < 6<<20 || pool.Lendable() != lendable || !c.Has(cache.Range, "99") {
		t.Errorf("%d bytes cached; %d lendable, of %d", pool.ReservedFor(memory.Cache), pool.Lendable(), lendable)
	}
	sort := pool.Reserve(memory.Spec{Budget: memory.Sort})
	must(t, sort.Grow(lendable-8<<20))
	if _, err := pinBlock(t, c, 0); !errors.Is(err, cache.ErrNoRoom) || pool.ReservedFor(memory.Cache) != 0 {
		t.Errorf("in a full pool: %v, with %d bytes cached", err, pool.ReservedFor(memory.Cache))
	}
	sort.Close()
	fill(t, c, 0, 100)
	grant, err := pool.Admit(t.Context(), memory.Need{Sort: 8 << 20})
	must(t, err)
	grant.Close()
}

func TestAnEntryInUseStaysAndAdmissionWaitsForIt(t *testing.T) {
	c, pool := newCache(t)
	release, err := pinBlock(t, c, 1)
	must(t, err)
	if pool.Reserved() != block {
		t.Errorf("%d bytes are charged", pool.Reserved())
	}
	go func() {
		for !pool.Contended() {
			time.Sleep(time.Millisecond)
		}
		release()
	}()
	grant, err := pool.Admit(t.Context(), memory.Need{Bundles: poolBytes})
	must(t, err)
	grant.Close()
}

func TestNewBlocksAreKeptAWhileThoughOldOnesAreUsedMore(t *testing.T) {
	c, _ := newCache(t)
	for range 8 {
		fill(t, c, 0, 48)
	}
	_, before := c.Counts(cache.Range)
	fill(t, c, 100, 106)
	fill(t, c, 100, 106)
	if _, misses := c.Counts(cache.Range); misses != before+6 {
		t.Errorf("six blocks were loaded %d times", misses-before)
	}
}

func TestIdleValuesTakeASmallShare(t *testing.T) {
	c, pool := newCache(t)
	for i, cost := range []int64{1 << 20, 1 << 20, 1 << 20, 1 << 20, 10 << 20} {
		release, err := pinValue(t.Context(), c, fmt.Sprint(i), cost)
		if must(t, err); pool.Reserved() < cost {
			t.Errorf("%d of %d bytes are charged", pool.Reserved(), cost)
		}
		release()
	}
	if kept := pool.ReservedFor(memory.Cache) >> 20; kept != 2 || !c.Has(cache.Footer, "3") {
		t.Errorf("%d MiB are kept", kept)
	}
}

func TestInAFullPoolSmallValuesLoadAndLargeOnesHaveOthersSpill(t *testing.T) {
	c, pool := newCache(t)
	grant, err := pool.Admit(t.Context(), memory.Need{Bundles: poolBytes})
	must(t, err)
	for range 10 {
		release, err := pinValue(t.Context(), c, "small", 1<<20)
		must(t, err)
		release()
	}
	grant.Close()
	var sort *memory.Reservation
	sort = pool.Reserve(memory.Spec{Budget: memory.Sort, Revoke: func() { go sort.Close() }})
	must(t, sort.Grow(pool.Lendable()))
	release, err := pinValue(t.Context(), c, "large", 8<<20)
	must(t, err)
	release()
	sort.Close()
	if _, err := pinValue(t.Context(), c, "too large", poolBytes); !errors.Is(err, memory.ErrShort) {
		t.Errorf("got %v", err)
	}
}

func TestUsersAndBorrowersAtOnce(t *testing.T) {
	c, pool := newCache(t)
	var group sync.WaitGroup
	for seed := range uint64(4) {
		group.Go(func() {
			random := rand.New(rand.NewPCG(seed, 0))
			for range 300 {
				switch n := random.IntN(80); random.IntN(12) {
				case 0:
					sort := pool.Reserve(memory.Spec{Budget: memory.Sort})
					_ = sort.Grow(int64(n) * poolBytes / 80)
					sort.Close()
				case 1, 2, 3:
					if release, err := pinValue(t.Context(), c, fmt.Sprint(n), int64(n)<<11); err == nil {
						release()
					}
				default:
					if release, err := pinBlock(t, c, n); err == nil {
						release()
					}
				}
			}
		})
	}
	group.Wait()
	grant, err := pool.Admit(t.Context(), memory.Need{Bundles: poolBytes}) // so nothing is stuck in the cache
	must(t, err)
	grant.Close()
}
