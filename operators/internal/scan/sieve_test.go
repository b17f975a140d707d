package scan

import (
	"testing"
	"time"

	"github.com/weirdb/weir/frame"
)

// rowsSeen runs filters that keep the given shares of their rows over many frames, and returns how many rows each saw.
func rowsSeen(optional bool, shares ...float64) []int {
	s := must(newSieve(frame.NewBundle(nil, frame.MaxRows), &Shared{}, func() time.Duration { return 0 }))
	seen := make([]int, len(shares))
	for i, share := range shares {
		s.filters = append(s.filters, &filter{optional: optional, selectRows: func(f *frame.Frame) ([]int32, error) {
			seen[i] += f.Len
			return frame.Range(0, int(share*float64(f.Len))), nil
		}})
	}
	s.movable, s.contenders = len(shares), append(s.contenders, s.filters...)
	for range 2000 {
		must(s.apply(&frame.Frame{Len: 1000}))
	}
	return seen
}

func TestAFilterThatDropsNothingMovesBack(t *testing.T) {
	if seen := rowsSeen(false, 1, 0.1); seen[0] > seen[1]/4 {
		t.Errorf("the idle filter saw %d rows, the selective one %d", seen[0], seen[1])
	}
}

func TestAKeyFilterThatDropsLittleRests(t *testing.T) {
	if useless, useful := rowsSeen(true, 0.95)[0], rowsSeen(true, 0.5)[0]; useless > 200_000 || useful != 2_000_000 {
		t.Errorf("of 2,000,000 rows a useless filter saw %d, a useful one %d", useless, useful)
	}
}
