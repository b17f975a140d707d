//go:build !purego

package kernel

import (
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func TestArithmeticInAssemblyIsTheSame(t *testing.T) {
	defer func(was bool) { useAVX2 = was }(useAVX2)
	available := useAVX2
	rapid.Check(t, func(t *rapid.T) {
		n, factor, offset := rapid.IntRange(0, 20).Draw(t, "n"), rapid.Int64().Draw(t, "factor"), rapid.Int64().Draw(t, "offset")
		value := rapid.SampledFrom([]*rapid.Generator[int64]{rapid.Int64(), rapid.Int64Min(0)}).Draw(t, "values")
		a, b := rapid.SliceOfN(value, n, n).Draw(t, "a"), rapid.SliceOfN(value, n, n).Draw(t, "b")
		results := func(assembly bool) []int64 {
			useAVX2 = assembly
			out := make([]int64, 2*n)
			productBound, scaleBound := MultiplyInts(out[:n], a, b), ScaleInts(out[n:], a, factor, offset)
			return append(out, int64(productBound), int64(scaleBound))
		}
		if got, want := results(available), results(false); !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}
