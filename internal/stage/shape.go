package stage

import (
	"math"
	"math/bits"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	// fewRows is an input too small to be worth sharing out.
	fewRows = 20_000

	widestBits = 6
)

// Shape is how generously a plan is cut. A narrower shape needs less memory to start, and spills more.
type Shape struct {
	PoolBytes int64
	Threads   int
	// MaxBits bounds the fan-out of a hash exchange: each thread has a page open for each partition.
	MaxBits int
	// MaxJoins and MaxLeaves bound the joins and the sources of one stage.
	MaxJoins, MaxLeaves int
	// MaxBroadcast is the estimate up to which a join's build side is broadcast.
	MaxBroadcast int64
	// QueueDepth is the blocks by which a thread may be ahead of a gather's consumer.
	QueueDepth int
}

// Shapes returns the shapes to try for a pool, widest first. The last does not depend on the pool's size.
func Shapes(poolBytes int64, threads int) []Shape {
	const openPagesShare = 16
	pages := poolBytes / openPagesShare / memory.PageSize / int64(threads)
	fitting := min(widestBits, max(3, bits.Len64(uint64(pages))-1))
	return []Shape{
		{PoolBytes: poolBytes, Threads: threads, MaxBits: fitting, MaxJoins: 12, MaxLeaves: 32, MaxBroadcast: 1 << 20, QueueDepth: 8},
		{PoolBytes: poolBytes, Threads: threads, MaxBits: min(fitting, 4), MaxJoins: 4, MaxLeaves: 4, MaxBroadcast: 128 << 10, QueueDepth: 4},
		{Threads: 1, MaxBits: 2, MaxJoins: 1, MaxLeaves: 1, QueueDepth: 2},
	}
}

// tableBytes estimates a join table of a node's rows.
func tableBytes(n *protocol.Node) float64 {
	const rowOverhead, stringBody = 24, 24
	width := rowOverhead
	for _, t := range n.Types {
		if width += t.Width(); t.Physical() == types.PhysView {
			width += stringBody
		}
	}
	return max(n.Rows, 1) * float64(width)
}

// broadcastBudget adds the pages that each thread's last block and the slots may leave part empty.
func (s Shape) broadcastBudget(bytes float64) int64 {
	return int64(min(bytes, float64(s.MaxBroadcast))) + int64(s.Threads+1)*memory.PageSize
}

// joinBits returns the fan-out for a build side: enough to give each thread a partition, and to make
// one a small part of the pool even if the estimate is several times too low. Few partitions keep rows
// near the order in which they came, which makes probing cheaper.
func (s Shape) joinBits(bytes float64) int {
	const margin = 64
	partitions := max(2, float64(s.Threads), bytes*margin/float64(max(s.PoolBytes, 1)))
	return int(min(float64(s.MaxBits), math.Ceil(math.Log2(partitions))))
}

// aggregateBits goes by the input, since estimates of groups are poor and spare partitions cost little.
func (s Shape) aggregateBits(op *protocol.Aggregate, input *protocol.Node) int {
	switch {
	case len(op.Keys) == 0:
		return 0
	case input.Rows < fewRows:
		return min(s.MaxBits, 2)
	default:
		return s.MaxBits
	}
}
