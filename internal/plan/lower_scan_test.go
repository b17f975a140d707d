package plan_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// threeFiles has ids from 0 to 9, 10 to 19 and 20 to 29, in the parts 7, 8 and NULL.
func threeFiles() *catalog.Table {
	return &catalog.Table{
		Rows: 30, Definition: &catalog.Definition{Name: "t"},
		Columns: []catalog.Column{
			{Name: "id", Type: types.Int64, Min: types.Null, Max: types.Null},
			{Name: "part", Type: types.Int64, Origin: protocol.Origin{Kind: protocol.PerFile}, Min: types.Null, Max: types.Null},
		},
		Source: protocol.Source{
			Files:     []protocol.File{{Path: "a"}, {Path: "b"}, {Path: "c"}},
			Constants: [][]types.Value{{types.IntValue(7)}, {types.IntValue(8)}, {types.Null}},
		},
		FileBounds: func(file, _ int) protocol.Bounds {
			return protocol.Bounds{Min: types.IntValue(int64(10 * file)), Max: types.IntValue(int64(10*file + 9)), Values: true}
		},
	}
}

func TestFilesArePruned(t *testing.T) {
	tables := map[string]*catalog.Table{"t": threeFiles()}
	for condition, want := range map[string][]int{
		"id = 15":                        {1},
		"id IN (3, 25)":                  {0, 2},
		"id IS NULL":                     nil,
		"id % 2 = 0":                     {0, 1, 2},
		"part % 2 = 0":                   {1},
		"coalesce(part, 0) < 8":          {0, 2},
		"part::text LIKE '7' OR id > 25": {0, 2},
		"id < part":                      {0},
		"1 / (part - 7) = 5":             {0},
	} {
		node := physicalOver(t, tables, "SELECT id FROM t WHERE "+condition)
		for len(node.Inputs) > 0 {
			node = node.Inputs[0]
		}
		if got := node.Op.(*protocol.Scan).Kept(); !slices.Equal(got, want) || !strings.HasPrefix(node.Detail, fmt.Sprintf("t; %d of 3 files", len(want))) {
			t.Errorf("%s keeps %v, not %v, and is shown as %s", condition, got, want, node.Detail)
		}
	}
}
