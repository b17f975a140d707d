package coordinator

import (
	"context"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/memory"
)

// So much of a statement's lists of files, and of its plan, lies in the runtime reserve.
const (
	unchargedListBytes = memory.PageSize
	unchargedPlanBytes = 4 * memory.PageSize
)

// holdings pays for what a statement keeps on the Go heap until it ends: its plan, and the lists of the files that it reads.
type holdings struct {
	coordinator *Coordinator
	listBytes   int64
	lists, plan *memory.Reservation
}

// describe is sql.Env's Files.
func (h *holdings) describe(ctx context.Context, request source.Request) (*catalog.Table, error) {
	request.Reserve = h.growLists
	return h.coordinator.formats.Describe(ctx, request)
}

func (h *holdings) growLists(bytes int64) error {
	if h.listBytes += bytes; h.listBytes <= unchargedListBytes {
		return nil
	}
	if h.lists == nil {
		h.lists = h.coordinator.pool.Reserve(memory.Spec{Name: "lists of files", Budget: memory.Bundles})
	}
	return h.lists.Grow(h.listBytes - h.lists.Used())
}

// keepPlan pays for a plan, in place of any before it. The plan may take half the pool, since it has yet to run.
func (h *holdings) keepPlan(ctx context.Context, root *protocol.Node) error {
	pool, bytes := h.coordinator.pool, max(0, root.HeapBytes()-unchargedPlanBytes)
	switch {
	case bytes == 0 || pool.Capacity() < minPlanningPool: // the refusal that follows names a limit at which it runs
		return nil
	case bytes > pool.Capacity()/2:
		return memory.TooSmall("the plan of this statement", 2*bytes)
	case h.plan == nil:
		h.plan = pool.Reserve(memory.Spec{Name: "a plan", Budget: memory.Bundles})
	}
	return memory.Retry(ctx, memory.ShortWait, func() error { return h.plan.Grow(max(0, bytes-h.plan.Used())) })
}

func (h *holdings) close() {
	for _, charge := range []*memory.Reservation{h.lists, h.plan} {
		if charge != nil {
			charge.CollectGarbage()
			charge.Close()
		}
	}
}
