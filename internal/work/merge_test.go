package work

import (
	"errors"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// word is a key of three digits.
type word [3]uint8

func compareWords(a, b word) (bool, Code) {
	for i := range a {
		if a[i] != b[i] {
			return a[i] < b[i], Differs(uint64(i), uint64(max(a[i], b[i])))
		}
	}
	return true, Code{}
}

// haltingSource yields and blocks before each batch of sorted words.
func haltingSource(words []word, size int, closed *int) Processor[[]Coded[word]] {
	ready := make(chan struct{})
	close(ready)
	var steps []Step[[]Coded[word]]
	for chunk := range slices.Chunk(words, size) {
		batch := make([]Coded[word], len(chunk))
		for i, w := range chunk {
			batch[i].Item = w
			_, batch[i].Code = compareWords(chunk[max(i-1, 0)], w)
		}
		steps = append(steps, Pause[[]Coded[word]](), Await[[]Coded[word]](ready), Emit(batch))
	}
	steps = append(steps, Done[[]Coded[word]]())
	return Func[[]Coded[word]]{
		OnNext: func(*Turn) (Step[[]Coded[word]], error) {
			step := steps[0]
			steps = steps[1:]
			return step, nil
		},
		OnClose: func() { *closed++ },
	}
}

func TestMergeSortedAgreesWithSorting(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		byDigits := func(a, b word) int { return slices.Compare(a[:], b[:]) }
		anyWord := rapid.Map(rapid.SliceOfN(rapid.Uint8Max(2), 3, 3), func(digits []uint8) word { return word(digits) })
		var sources []Processor[[]Coded[word]]
		var want, got []word
		var closed int
		for _, words := range rapid.SliceOfN(rapid.SliceOf(anyWord), 0, 9).Draw(t, "runs") {
			slices.SortFunc(words, byDigits)
			want, sources = append(want, words...), append(sources, haltingSource(words, rapid.IntRange(1, 9).Draw(t, "batch"), &closed))
		}
		slices.SortFunc(want, byDigits)
		it := Iterate(t.Context(), MergeSorted(sources, compareWords, make([]word, rapid.IntRange(1, 9).Draw(t, "out"))))
		for batch, ok := it.Next(); ok; batch, ok = it.Next() {
			got = append(got, batch...)
		}
		if it.Err() != nil || !slices.Equal(got, want) || closed != len(sources) {
			t.Fatalf("got %v and error %v with %d sources closed, want %v", got, it.Err(), closed, want)
		}
	})
}

func TestMergeSortedPassesOnWaitsAndErrors(t *testing.T) {
	wait, failure := make(chan struct{}), errors.New("failed")
	var fault error
	stuck := Func[[]Coded[word]]{OnNext: func(*Turn) (Step[[]Coded[word]], error) { return Await[[]Coded[word]](wait), fault }}
	merged := MergeSorted([]Processor[[]Coded[word]]{Of([]Coded[word]{{}}), stuck}, compareWords, make([]word, 1))
	defer merged.Close()
	turn := NewTurn(t.Context(), time.Hour)
	if step, err := merged.Next(turn); err != nil || step.Outcome != Blocked || step.Wait != wait {
		t.Errorf("a blocked source gave %+v, %v", step, err)
	}
	fault = failure
	if _, err := merged.Next(turn); !errors.Is(err, failure) {
		t.Errorf("a failed source gave %v", err)
	}
}
