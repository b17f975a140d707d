package coordinator

import (
	"context"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/memory"
)

// unchargedListBytes of a statement's lists of files lie in the runtime reserve.
const unchargedListBytes = memory.PageSize

// fileLists pays for the lists of the files that a statement reads, until it ends.
type fileLists struct {
	coordinator *Coordinator
	bytes       int64
	charge      *memory.Reservation
}

// describe is sql.Env's Files.
func (l *fileLists) describe(ctx context.Context, request source.Request) (*catalog.Table, error) {
	request.Reserve = l.grow
	return l.coordinator.formats.Describe(ctx, request)
}

func (l *fileLists) grow(bytes int64) error {
	if l.bytes += bytes; l.bytes <= unchargedListBytes {
		return nil
	}
	if l.charge == nil {
		l.charge = l.coordinator.pool.Reserve(memory.Spec{Name: "lists of files", Budget: memory.Bundles})
	}
	return l.charge.Grow(l.bytes - l.charge.Used())
}

func (l *fileLists) close() {
	if l.charge != nil {
		l.charge.Close()
	}
}
