package text

import (
	"io"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/types"
)

func TestNestedValues(t *testing.T) {
	typ := types.Struct([]types.Column{{Name: "at", Type: types.Time}, {Name: "l", Type: types.List(types.Text)}})
	columns, long := []types.Column{{Name: "s", Type: typ}}, strings.Repeat("é", 2*flushBytes)
	for _, word := range []string{"a", long} {
		value, err := nested.Parse(typ, `{at: 12:00, l: [`+word+`, "\"\n", NULL]}`)
		if err != nil {
			t.Fatal(err)
		}
		for format, want := range map[string]string{
			"csv":   `"{'at': '12:00:00', 'l': [` + word + `, '""` + "\n" + `', NULL]}"` + "\n",
			"jsonl": `{"s":{"at":"12:00:00","l":["` + word + `","\"\n",null]}}` + "\n",
			"table": ` {'at': '12:00:00', 'l': [` + word + `, '"\n', NULL]}` + "\n(1 row)\n",
		} {
			var out strings.Builder
			if err := write(&out, format, columns, Options{}, [][]types.Value{{value}}); err != nil || !strings.HasSuffix(out.String(), want) {
				t.Errorf("%s gave %.200q, %v; want %.200q", format, out.String(), err, want)
			}
			w, _ := NewWriter(io.Discard, format, columns, Options{})
			f := frametest.Frame([]types.Type{typ}, [][]types.Value{{value}})
			if format != "table" && testing.AllocsPerRun(3, func() { _ = w.Write(f) }) > 0 {
				t.Errorf("%s allocates for each row", format)
			}
		}
	}
}
