package ranges

import (
	"slices"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

func sample(rows int64, keys ...int64) protocol.Sample {
	s := protocol.Sample{Rows: rows}
	for _, key := range keys {
		s.Keys = append(s.Keys, []types.Value{types.IntValue(key)})
	}
	return s
}

func TestBoundaries(t *testing.T) {
	eight := []protocol.Sample{sample(80, 8, 7, 6, 5, 4, 3, 2, 1)}
	for name, c := range map[string]struct {
		samples []protocol.Sample
		weights []float64
		want    []int64
	}{
		"even":              {eight, []float64{1, 1, 1, 1}, []int64{3, 5, 7}},
		"weighted":          {eight, []float64{3, 1}, []int64{7}},
		"weights of zero":   {eight, []float64{1, 0, 1, 0}, []int64{5, 5}},
		"one range":         {eight, []float64{1}, nil},
		"no range":          {eight, nil, nil},
		"no rows":           {[]protocol.Sample{{}}, []float64{1, 1}, nil},
		"one key":           {[]protocol.Sample{sample(9, 4, 4, 4)}, []float64{1, 1, 1}, nil},
		"a very common key": {[]protocol.Sample{sample(1000, 0), sample(4, 1, 2, 3, 4)}, []float64{1, 1, 1}, []int64{1, 3}},
		"unequal samples":   {[]protocol.Sample{sample(4, 1, 2, 3, 4), sample(400, 5, 6, 7, 8)}, []float64{1, 1}, []int64{7}},
	} {
		var got []int64
		op := &protocol.Sort{Keys: []protocol.SortKey{{Column: 1}}}
		for _, key := range Boundaries(op, []types.Type{types.Text, types.Int64}, c.samples, c.weights) {
			got = append(got, key[0].Int())
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
