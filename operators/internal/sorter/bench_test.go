package sorter

import (
	"slices"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/work"
)

func BenchmarkSortText(b *testing.B) {
	input := randomText(1<<20, 30)
	var frames []*frame.Frame
	for part := range slices.Chunk(input, frame.MaxRows) {
		frames = append(frames, frametest.Frame(textAndIndex, part))
	}
	for _, test := range []struct {
		name      string
		pool, top int64
	}{{"roomy", roomy, 0}, {"spilling", 16 << 20, 0}, {"top10", roomy, 10}} {
		b.Run(test.name, func(b *testing.B) {
			r := newRig(b.TempDir(), textAndIndex, test.top, byFirst)
			for b.Loop() {
				if err := r.run(b.Context(), b, test.pool, []driver.Stream{work.Of(frames...)}, (*frame.Frame).Load); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed())/float64(b.N*len(input)), "ns/row")
		})
	}
}
