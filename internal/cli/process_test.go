package cli

import "testing"

func TestALargerExecutableLeavesLessToTheHeap(t *testing.T) {
	for _, c := range []struct{ limitMiB, imageMiB, wantMiB int64 }{
		{256, 0, 28},
		{256, 52, 28},
		{256, 60, 20},
		{256, 200, 14},
		{96, 52, 23},
		{96, 55, 20},
	} {
		if got := heapShare(c.limitMiB<<20, c.imageMiB<<20); got != c.wantMiB<<20 {
			t.Errorf("%+v: got %d bytes", c, got)
		}
	}
}
