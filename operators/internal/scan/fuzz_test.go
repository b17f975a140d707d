package scan

import (
	"encoding/binary"
	"slices"
	"strings"
	"testing"
)

// FuzzDeletes reads a delete file of any rows, each a byte for the path and a varint for the position.
// Exactly the rows that it names are left out, unless a position is impossible.
func FuzzDeletes(f *testing.F) {
	const files, rows = 3, 2100
	f.Add(uint8(1), []byte{0, 2, 2, 0x80, 0x20, 0, 2, 3, 0})
	f.Add(uint8(9), []byte{1, 0xfe, 0xff, 0xff, 0xff, 0xff, 0x3f, 1, 1})
	tb := numberedTable(f, files, rows)
	whole := tb.whole
	f.Fuzz(func(t *testing.T, groupRows uint8, data []byte) {
		var deletions []deletion
		gone, impossible := make([]bool, files*rows), false
		for len(data) > 1 && len(deletions) < 20 {
			file := int(data[0]) % (files + 1)
			position, size := binary.Varint(data[1:])
			deletions, data = append(deletions, deletion{recorded(file), position}), data[1+max(size, 1):]
			if impossible = impossible || position < 0 || position >= rowID(1, 0); file < files && position >= 0 && position < rows {
				gone[file*rows+int(position)] = true
			}
		}
		var want []int64
		for i := range gone {
			if !gone[i] {
				want = append(want, rowID(i/rows, int64(i%rows)))
			}
		}
		tb.whole = whole
		tb.whole.DeletesOf = make([][]int32, files)
		tb.addDeletes(writeRows(t, deletions, 1+int64(groupRows)), 0)
		got, err := tb.liveIDs(1)
		if refused := impossible && err != nil && strings.Contains(err.Error(), "impossible position"); !refused && (err != nil || !slices.Equal(got, want)) {
			t.Fatalf("%v left %d rows, not %d: %v", deletions, len(got), len(want), err)
		}
	})
}
