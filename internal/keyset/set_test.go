package keyset_test

import (
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

func TestASetKeepsEveryKeyAndDropsMostOthers(t *testing.T) {
	pool, err := memory.NewPool(16 << 20)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		r := pool.Reserve(memory.Spec{})
		defer r.Close()
		base := rapid.SampledFrom([]int64{0, math.MinInt64, math.MaxInt64 - 999}).Draw(t, "base")
		spacing := rapid.SampledFrom([]int64{1, 1 << 52}).Draw(t, "spacing")
		value := rapid.Map(rapid.Int64Range(0, 999), func(n int64) int64 { return base + n*spacing })
		keys, probes := rapid.SliceOfN(value, 0, 200).Draw(t, "keys"), rapid.SliceOfN(value, 1, 500).Draw(t, "probes")

		var set keyset.Set
		v, scratch := frame.NewVector(frame.NewBundle(nil, 512), types.Int64), make([]uint64, 512)
		if set.Prepare(types.Int64, int64(len(keys)), keyset.RangeOf(keys, nil), r, 1<<20) {
			copy(frame.Write[int64](v, len(keys)), keys)
			set.Add(v, scratch)
		}
		copy(frame.Write[int64](v, len(probes)), probes)
		kept, strays := set.Select(v, scratch, make([]int32, 512)), map[int64]bool{}
		for i, probe := range probes {
			if isKey, isKept := slices.Contains(keys, probe), slices.Contains(kept, int32(i)); isKey && !isKept {
				t.Fatalf("dropped the key %d", probe)
			} else if isKept && !isKey {
				strays[probe] = true
			}
		}
		if len(strays) > 10 || len(strays) > 0 && spacing == 1 {
			t.Fatalf("kept %d values that are not keys", len(strays))
		}
	})
}
