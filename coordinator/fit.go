package coordinator

import (
	"context"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/stage"
	"github.com/weirdb/weir/memory"
)

// fit cuts a plan so that each phase's minimum leaves at least half the pool to sorts and hash tables.
// It lowers a phase's threads first, then tries narrower shapes, which have less fan-out and more phases.
// The narrowest may take nearly the whole pool; if even that is too little, the error names a limit that works.
func fit(ctx context.Context, root *protocol.Node, threads int, poolBytes int64,
	measure func(*protocol.Phase) (memory.Need, error),
) (*stage.Plan, error) {
	var best *stage.Plan
	var least int64
	for _, shape := range stage.Shapes(poolBytes, threads) {
		plan, largest := stage.Cut(root, shape), int64(0)
		for _, phase := range plan.Phases {
			if err := context.Cause(ctx); err != nil {
				return nil, err
			}
			need, err := fitThreads(phase, threads, poolBytes/2, measure)
			if err != nil {
				return nil, err
			}
			largest = max(largest, need)
		}
		if largest <= poolBytes/2 {
			return plan, nil
		}
		// A narrower shape is slower, so it must save something worth having, or be the only way.
		if best == nil || largest < least-least/8 || withHeadroom(least) > poolBytes {
			best, least = plan, largest
		}
	}
	if withHeadroom(least) > poolBytes {
		return nil, memory.TooSmall("this query", withHeadroom(least))
	}
	return best, nil
}

// withHeadroom adds what cannot spill and cannot be foreseen: computed strings, long rows, lists of blocks.
func withHeadroom(need int64) int64 { return need + need/8 + 2<<20 }

// fitThreads gives a phase's stages as many threads as fit in target bytes, or else one, and returns their need.
func fitThreads(phase *protocol.Phase, threads int, target int64, measure func(*protocol.Phase) (memory.Need, error)) (int64, error) {
	for {
		for _, s := range phase.Stages {
			if !s.Serial {
				s.Threads = threads
			}
		}
		need, err := measure(phase)
		if err != nil || need.Total() <= target || threads == 1 {
			return need.Total(), err
		}
		threads = max(1, min(threads-1, int(int64(threads)*target/need.Total())))
	}
}
