package external

import (
	"bytes"
	"testing"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// FuzzReplies gives a child's output to the parser, which must not panic, hang or keep memory.
func FuzzReplies(f *testing.F) {
	columns := []types.Column{{Name: "n", Type: types.Int64}, {Name: "s", Type: types.Text}}
	rows := frametest.Frame([]types.Type{types.Int64, types.Text}, [][]types.Value{{types.IntValue(1), types.TextValue("a text of some length")}, {types.Null, types.Null}})
	pool, err := memory.NewPool(1 << 30)
	if err != nil {
		f.Fatal(err)
	}
	open := func(t testing.TB, isArrow bool) *Child {
		spec := Spec{Protocol: map[bool]string{true: Arrow, false: JSONL}[isArrow], Input: columns, Output: columns}
		c, err := New(spec, frame.NewBundle(nil, 64), pool.Reserve)
		if err != nil {
			t.Fatal(err)
		}
		return c
	}
	for _, isArrow := range []bool{false, true} {
		c := open(f, isArrow)
		if c.begin(f.Context(), 1) != nil || c.out.rows(f.Context(), rows) != nil || c.out.end(f.Context(), 1) != nil {
			f.Fatal("cannot make a seed")
		}
		_, sent, _ := bytes.Cut(c.out.blocks[0], []byte("[\"begin\",1]\n"))
		f.Add(isArrow, bytes.Replace(sent, []byte(`"end"`), []byte(`"ack"`), 1))
		f.Add(isArrow, []byte("[\"error\",1,\"no\"]\n"))
		c.Close()
	}
	f.Fuzz(func(t *testing.T, isArrow bool, output []byte) {
		c := open(t, isArrow)
		c.in.source, c.in.batch, c.in.owed = bytes.NewReader(output), 1, true
		for range 1000 {
			step, err := c.in.step(work.NewTurn(t.Context(), time.Second))
			if c.in.wait(); err != nil || step.Outcome == work.Finished {
				break
			}
			if step.Outcome == work.Result {
				if _, err := frametest.Rows(step.Value); err != nil {
					t.Errorf("a frame that was given cannot be read: %v", err)
				}
			}
		}
		if c.Close(); pool.Reserved() != 0 {
			t.Fatalf("%d bytes are still reserved", pool.Reserved())
		}
	})
}
