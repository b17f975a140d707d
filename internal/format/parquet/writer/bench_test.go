package writer

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

var saleColumns = []types.Column{
	{Name: "id", Type: types.Int64}, {Name: "customer", Type: types.Int64}, {Name: "state", Type: types.Text},
	{Name: "amount", Type: types.Decimal(15, 2)}, {Name: "day", Type: types.Date}, {Name: "channel", Type: types.Text},
	{Name: "seller", Type: types.Text}, {Name: "quantity", Type: types.Int32}, {Name: "note", Type: types.Text},
}

// sales returns frames of saleColumns, and the rows, which keep their strings alive.
func sales(frames, frameRows int) (result []*frame.Frame, all rows) {
	random := rand.New(rand.NewPCG(1, 2))
	words := strings.Fields("please leave the parcel with a neighbour or behind the green gate before noon on weekdays and ring twice")
	integer := func(n int) types.Value { return types.IntValue(int64(random.IntN(n))) }
	var columnTypes []types.Type
	for _, c := range saleColumns {
		columnTypes = append(columnTypes, c.Type)
	}
	for range frames {
		for range frameRows {
			note := make([]string, 4+random.IntN(10))
			for i := range note {
				note[i] = words[random.IntN(len(words))]
			}
			all = append(all, []types.Value{
				types.IntValue(int64(len(all))), integer(1e6), types.TextValue(words[random.IntN(3)]), integer(5e7), integer(2500),
				types.TextValue(words[random.IntN(12)]), types.TextValue(fmt.Sprintf("seller-%08d", random.IntN(5000))), integer(50),
				types.TextValue(strings.Join(note, " ")),
			})
		}
		result = append(result, frametest.Frame(columnTypes, all[len(all)-frameRows:]))
	}
	return result, all
}

// BenchmarkFile makes a writer, writes one file and closes the writer.
func BenchmarkFile(b *testing.B) {
	pool, err := memory.NewPool(ample)
	must(b, err)
	for _, size := range [][2]int{{1, 1}, {128, frame.MaxRows}} {
		frames, all := sales(size[0], size[1])
		for _, compression := range []string{"snappy", "zstd"} {
			b.Run(fmt.Sprintf("rows=%d/%s", len(all), compression), func(b *testing.B) {
				b.ReportAllocs()
				for b.Loop() {
					w, err := New(io.Discard, saleColumns, Options{Compression: compression}, pool.Reserve)
					must(b, err)
					for _, f := range frames {
						must(b, w.Write(b.Context(), f))
					}
					must(b, w.Finish(b.Context()))
					b.ReportMetric(float64(w.Size())/float64(len(all)), "B/row")
					w.Close()
				}
				b.ReportMetric(float64(b.N*len(all))/b.Elapsed().Seconds(), "rows/s")
			})
		}
	}
	must(b, pool.Close())
}
