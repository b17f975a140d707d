package writer

import (
	"io"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

func TestALargeValueMakesOthersSpillAndIsNotHeld(t *testing.T) {
	pool, err := memory.NewPool(64 << 20)
	if err != nil {
		t.Fatal(err)
	}
	w, _ := New(io.Discard, []types.Column{{Name: "c", Type: types.Text}}, Options{}, pool.Reserve)
	defer w.Close()
	if err := w.begin(); err != nil {
		t.Fatal(err)
	}
	var other *memory.Reservation
	other = pool.Reserve(memory.Spec{Budget: memory.Sort, Revoke: func() { go other.Close() }})
	if err := other.Grow(pool.Lendable()); err != nil {
		t.Fatal(err)
	}
	f := frame.New(frame.NewBundle(nil, 1), []types.Type{types.Text})
	f.Len = 1
	f.Columns[0].SetConstant(types.TextValue(strings.Repeat("x", 2*largeValue)), 1)
	for range 2 { // once in a full pool, and once with room
		if err := w.Write(t.Context(), f); err != nil || pool.Reserved() > largeValue {
			t.Fatalf("%d bytes are reserved after %v", pool.Reserved(), err)
		}
	}
}
