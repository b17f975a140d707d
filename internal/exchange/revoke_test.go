package exchange_test

import (
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// Each block is larger than the pool's headroom, so it is only had once the store has given way.
func TestOnePartitionGivesWayToItsOwnWritersAndReaders(t *testing.T) {
	const threads, blocks, size = 3, 20, 16 * memory.PageSize
	r := newRig(t, 160)
	store := r.NewStore(layout, 1, exchange.Account{})
	defer store.Close()
	var writers sync.WaitGroup
	for range threads {
		writers.Go(func() {
			own := r.Pool.Reserve(memory.Spec{})
			defer own.Close()
			for range blocks {
				page, err := own.Alloc(size)
				if err == nil {
					err = store.Add(0, row.NewBlock(page).Extend(size-row.HeaderSize, 1, 0), own)
				}
				if err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	writers.Wait()
	for range 2 * threads { // held together
		_, err := store.Pop(0, r.buffers)
		check(t, err)
	}
	r.buffers.Close()
	if left := store.Size(0).Rows; left != threads*blocks-2*threads {
		t.Errorf("%d blocks are left", left)
	}
}
