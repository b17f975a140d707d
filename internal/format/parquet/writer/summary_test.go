package writer

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

func TestStatsAndSizeCoverOneFileAtATime(t *testing.T) {
	list, long := types.List(types.Int32), types.TextValue(strings.Repeat("z", 2*maxBoundBytes))
	columnTypes := []types.Type{types.Float64, types.Decimal(20, 0), types.Text, list}
	columns := make([]types.Column, len(columnTypes))
	for i := range columns {
		columns[i].Type = columnTypes[i]
	}
	nans := []types.Value{types.FloatValue(math.NaN()), types.IntValue(-7), long, types.Null}
	others := []types.Value{types.FloatValue(1.5), types.IntValue(300), types.Null, compose(list, types.Null)}
	pool, err := memory.NewPool(ample)
	must(t, err)
	w, err := New(nil, columns, Options{WholeBounds: true, GroupRows: 3}, pool.Reserve)
	must(t, err)
	for _, file := range []struct {
		rows rows
		want []protocol.ColumnStats
	}{
		{rows{nans, nans, nans, others}, []protocol.ColumnStats{
			{Min: others[0], Max: others[0], NaNs: 3}, {Min: nans[1], Max: others[1]},
			{Min: long, Max: long, Nulls: 1}, {Min: types.Null, Max: types.Null, Nulls: 3},
		}},
		{rows{others}, []protocol.ColumnStats{
			{Min: others[0], Max: others[0]}, {Min: others[1], Max: others[1]},
			{Min: types.Null, Max: types.Null, Nulls: 1}, {Min: types.Null, Max: types.Null},
		}},
	} {
		var out bytes.Buffer
		w.Reset(&out)
		must(t, w.Write(t.Context(), frametest.Frame(columnTypes, file.rows)))
		must(t, w.Finish(t.Context()))
		for i, got := range w.Stats() {
			if file.want[i].Bytes = got.Bytes; got != file.want[i] || got.Bytes == 0 || w.Size() != int64(out.Len()) {
				t.Errorf("%s has %+v, in a file of %d bytes that is said to have %d", columnTypes[i], got, out.Len(), w.Size())
			}
		}
	}
	w.Close()
	must(t, pool.Close())
}
