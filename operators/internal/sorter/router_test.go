package sorter

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/ranges"
	"github.com/weirdb/weir/internal/types"
)

// boundaries samples each third of input apart.
func (r *rig) boundaries(input rows, weights []float64) rows {
	var samples []protocol.Sample
	for share := range slices.Chunk(input, len(input)/3+1) {
		s := NewSampler(driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows)}, &r.op, r.columns)
		for chunk := range slices.Chunk(share, 300) {
			s.Add(frametest.Frame(r.columns, chunk))
		}
		samples = append(samples, protocol.Sample{Keys: s.Sample(), Rows: s.Rows()})
	}
	return ranges.Boundaries(&r.op, r.columns, samples, weights)
}

func (r *rig) route(input, boundaries rows) (all []int32) {
	router := NewRouter(frame.NewBundle(nil, frame.MaxRows), &r.op, r.columns, boundaries)
	for chunk := range slices.Chunk(input, frame.MaxRows) {
		parts := slices.Repeat([]int32{-1}, len(chunk))
		router.Route(frametest.Frame(r.columns, chunk), parts)
		all = append(all, parts...)
	}
	return all
}

func TestARowGoesAfterTheBoundariesThatSortNoLater(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		r, input := drawSort(t, "")
		boundaries := r.boundaries(input, rapid.SliceOfN(rapid.SampledFrom([]float64{1, 3, 0}), 1, 20).Draw(t, "weights"))
		var asRows rows
		for _, boundary := range boundaries {
			row := make([]types.Value, len(r.columns))
			for i, key := range r.op.Keys {
				row[key.Column] = boundary[i]
			}
			asRows = append(asRows, row)
		}
		if !slices.IsSortedFunc(asRows, r.compare) {
			t.Fatalf("the boundaries are out of order: %v", boundaries)
		}
		for i, part := range r.route(input, boundaries) {
			if part > 0 && r.compare(asRows[part-1], input[i]) > 0 || int(part) < len(asRows) && r.compare(input[i], asRows[part]) >= 0 {
				t.Fatalf("%v went to range %d of %v", input[i], part, asRows)
			}
		}
	})
}

func TestRangesAreBalanced(t *testing.T) {
	const n = 40_000
	random, weights := rand.New(rand.NewPCG(5, 6)), []float64{0.2, 0.4, 0.2, 0.2}
	for name, text := range map[string]func(int) string{
		"sorted":   func(i int) string { return fmt.Sprintf("%09d", i) },
		"reversed": func(i int) string { return fmt.Sprintf("%09d", n-i) },
		"periodic": func(i int) string { return fmt.Sprintf("%09d", i%300) },
		"skewed":   func(int) string { return fmt.Sprintf("%020d", random.Uint64()>>random.IntN(64)) },
		"one key":  func(int) string { return "told apart by the second term" },
		"long":     func(int) string { return fmt.Sprint(strings.Repeat("x", 100), random.Int(), strings.Repeat("y", 200)) },
	} {
		input, r := textRows(n, text), newRig("", textAndIndex, 0, protocol.SortKey{Descending: true}, protocol.SortKey{Column: 1})
		shares := make([]float64, len(weights))
		for _, part := range r.route(input, r.boundaries(input, weights)) {
			shares[part] += 1.0 / n
		}
		if !slices.EqualFunc(shares, weights, func(share, weight float64) bool { return max(share-weight, weight-share) < 0.04 }) {
			t.Errorf("%s: the shares are %.3f", name, shares)
		}
	}
}

func TestASampleIsBounded(t *testing.T) {
	s := NewSampler(driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows)}, &protocol.Sort{Keys: []protocol.SortKey{byFirst}}, textAndIndex)
	s.Add(frametest.Frame(textAndIndex, randomText(2000, 1000)))
	if keys := s.Sample(); len(keys) != sampleKeys || len(keys[0]) != 1 || len(keys[0][0].Text) != sampledBytes {
		t.Errorf("got %d keys such as %v", len(keys), keys[0])
	}
}

func TestARoutersBuffersDoNotDependOnTheBoundaries(t *testing.T) {
	r := newRig("", textAndIndex, 0, byFirst)
	without, with := frame.MeasuringBundle(frame.MaxRows), frame.MeasuringBundle(frame.MaxRows)
	NewRouter(without, &r.op, r.columns, nil)
	NewRouter(with, &r.op, r.columns, r.boundaries(randomText(1000, 50), slices.Repeat([]float64{1}, 100)))
	if with.Size() != without.Size() {
		t.Errorf("%d bytes with boundaries, %d without", with.Size(), without.Size())
	}
}
