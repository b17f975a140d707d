package parquet

import (
	"bytes"
	"math"
	"strings"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/internal/types"
)

func TestValuesMustFitTheirType(t *testing.T) {
	days, cents := parquetgo.Date(), parquetgo.Decimal(2, 4, parquetgo.Int64Type)
	micros, millis := parquetgo.Timestamp(parquetgo.Microsecond), parquetgo.Timestamp(parquetgo.Millisecond)
	for _, c := range []struct {
		node       parquetgo.Node
		fits, over any
		want       string
	}{
		{days, int32(types.MaxDate), int32(math.MaxInt32), "infinite"},
		{days, int32(types.MinDate), int32(types.MinDate - 1), "out of range"},
		{micros, int64(types.MaxTimestamp), int64(math.MaxInt64), "infinite"},
		{millis, int64(types.MinTimestamp / 1000), int64(types.MinTimestamp/1000 - 1), "out of range"},
		{cents, int64(-9999), int64(-10000), "numeric(4,2)"},
		{parquetgo.Decimal(2, 4, parquetgo.Int32Type), int32(9999), int32(10000), "numeric(4,2)"},
	} {
		for _, node := range []parquetgo.Node{parquetgo.Encoded(c.node, &parquetgo.Plain), parquetgo.Encoded(c.node, &parquetgo.RLEDictionary)} {
			read := func(last any) error {
				var file bytes.Buffer
				w := parquetgo.NewWriter(&file, parquetgo.NewSchema("", parquetgo.Group{"v": node}))
				for row := range 300 {
					value := c.fits
					if row == 299 {
						value = last
					}
					_, err := w.WriteRows([]parquetgo.Row{{parquetgo.ValueOf(value).Level(0, 0, 0)}})
					must(t, err)
				}
				must(t, w.Close())
				return survive(t, newPool(t, 16<<20), file.Bytes())
			}
			must(t, read(c.fits))
			if err := read(c.over); err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%v as %s gave %v, want %q", c.over, c.node.Type(), err, c.want)
			}
		}
	}
}
