package kernel

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

// agree checks the assembly form, if this processor runs it, and the Go form against a test of each index.
func agree(t *rapid.T, n int, holds func(i int) bool, selection func(out []int32) []int32) {
	defer func(was bool) { useAVX2 = was }(useAVX2)
	var want []int32
	for i := range n {
		if holds(i) {
			want = append(want, int32(i))
		}
	}
	for _, useAVX2 = range []bool{useAVX2, false} {
		out := make([]int32, n+8)
		if got := selection(out[:n]); !slices.Equal(got, want) || slices.Max(out[n:]) != 0 {
			t.Fatalf("with assembly %v: got %v, want %v", useAVX2, got, want)
		}
	}
}

func selectsIntegers[T Integer](value *rapid.Generator[T]) func(*rapid.T) {
	return func(t *rapid.T) {
		n, want := rapid.IntRange(0, 70).Draw(t, "n"), rapid.Bool().Draw(t, "want")
		a, b := rapid.SliceOfN(value, n, n).Draw(t, "a"), rapid.SliceOfN(value, n, n).Draw(t, "b")
		x, y := value.Draw(t, "x"), value.Draw(t, "y")
		low, high := min(x, y), max(x, y)
		agree(t, n, func(i int) bool { return (low <= a[i] && a[i] <= high) == want },
			func(out []int32) []int32 { return SelectRange(out, a, low, high, want) })
		agree(t, n, func(i int) bool { return (a[i] < b[i]) == want },
			func(out []int32) []int32 { return SelectLess(out, a, b, want) })
	}
}

func TestSelectIntegers(t *testing.T) {
	rapid.Check(t, selectsIntegers(rapid.Uint8()))
	rapid.Check(t, selectsIntegers(rapid.Int16()))
	rapid.Check(t, selectsIntegers(rapid.Int32()))
	rapid.Check(t, selectsIntegers(rapid.Int64()))
}

func TestSelectContaining(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		letter := rapid.SampledFrom([]byte("abcdefgh\x00"))
		needle := rapid.SliceOfN(letter, 1, 40).Draw(t, "needle")
		texts := make([][]byte, rapid.IntRange(0, 20).Draw(t, "n"))
		views := make([]StringView, len(texts))
		for i := range texts {
			size := rapid.IntRange(0, 200).Draw(t, "size")
			texts[i] = rapid.SliceOfN(letter, size, size).Draw(t, "text")
			copy(texts[i][rapid.IntRange(0, size).Draw(t, "at"):], needle)
			if views[i].length = uint32(size); size > 12 {
				views[i].address = uintptr(unsafe.Pointer(&texts[i][0]))
			} else {
				copy(Bytes(views[i : i+1])[4:], texts[i])
			}
		}
		agree(t, len(texts), func(i int) bool { return bytes.Contains(texts[i], needle) },
			func(out []int32) []int32 { return SelectContaining(out, views, needle) })
	})
}
