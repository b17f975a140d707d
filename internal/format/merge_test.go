package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/types"
)

func TestSchemasMerge(t *testing.T) {
	small, large, text := types.Column{Name: "n", Type: types.Int32}, types.Column{Name: "n", Type: types.Int64}, types.Column{Name: "n", Type: types.Text}
	null, other := types.Column{Name: "n", Type: types.Unknown}, types.Column{Name: "o", Type: types.Date}
	for _, c := range []struct {
		byName bool
		files  [][]types.Column
		want   string
	}{
		{false, [][]types.Column{{null, other}, {other, small}, {other, null}}, "[{n integer} {o date}] [1 0]"},
		{false, [][]types.Column{{null}, {small}, {large}}, `"n" is integer in 1, but bigint in 2; pass union_by_name`},
		{false, [][]types.Column{{small, other}, {small}}, `0 has a column "o", but 1 does not`},
		{false, [][]types.Column{{small}, {small, other}}, `1 has a column "o", but 0 does not`},
		{true, [][]types.Column{{small}, {other}, {large}}, "[{n bigint} {o date}] [0]"},
		{true, [][]types.Column{{small}, {text}}, `"n" is integer in 0, but text in 1; read them apart`},
	} {
		merger, got := format.Merger{ByName: c.byName}, ""
		for i, columns := range c.files {
			places, err := merger.Add(fmt.Sprint(i), columns)
			if got = fmt.Sprint(merger.Columns(), places); err != nil {
				got = err.Error()
			}
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%v gives %s, not %s", c.files, got, c.want)
		}
	}
}
