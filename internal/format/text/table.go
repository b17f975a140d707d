package text

import (
	"encoding/hex"
	"strconv"
	"unicode"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

const (
	// A table takes its widths from its first rows, which end at either of these bounds.
	sampleRows  = 1000
	sampleBytes = 256 << 10
	// maxWidth keeps one long value from widening every row.
	maxWidth = 120
)

// tableLayout aligns columns for a terminal. No value is cut: one that is wider than its column pushes the rest of its row aside.
//
//	 id | name
//	----+------
//	  7 | Ada
//	(1 row)
type tableLayout struct {
	*output
	columns []types.Column
	widths  []int
	count   int64

	// While sampling is set, the cells so far, header first, lie in sample and end at ends.
	sampling bool
	sample   []byte
	ends     []int32
	scratch  []byte
}

func newTable(out *output, columns []types.Column) layout {
	return &tableLayout{output: out, columns: columns, widths: make([]int, len(columns)), sampling: len(columns) > 0}
}

func (t *tableLayout) begin() {
	for i, column := range t.columns {
		t.keep(i, escapeControls(t.sample, []byte(column.Name)))
	}
}

func (t *tableLayout) rows(f *frame.Frame) {
	for row := 0; row < f.Len && t.err == nil; row++ {
		if t.sampling && !t.hasRoomFor(f, row) {
			t.endSample()
		}
		for i, v := range f.Columns {
			if t.sampling {
				t.keep(i, t.appendCell(t.sample, v, row))
			} else {
				t.value(i, v, row)
			}
		}
		t.count++
	}
}

func (t *tableLayout) end() {
	if t.sampling {
		t.endSample()
	}
	if t.count == 1 {
		t.literal("(1 row)\n")
	} else {
		t.literal("(" + strconv.FormatInt(t.count, 10) + " rows)\n")
	}
}

func (t *tableLayout) hasRoomFor(f *frame.Frame, row int) bool {
	size := len(t.sample) + 4*len(t.ends)
	for _, v := range f.Columns {
		size += t.stringLength(v, row)
	}
	return t.count < sampleRows && size <= sampleBytes
}

// keep takes the sample with one more cell of a column appended.
func (t *tableLayout) keep(column int, longer []byte) {
	t.widths[column] = max(t.widths[column], min(displaywidth.Bytes(longer[len(t.sample):]), maxWidth))
	t.sample, t.ends = longer, append(t.ends, int32(len(longer)))
}

func (t *tableLayout) endSample() {
	var start int32
	for i, end := range t.ends {
		t.cell(i%len(t.columns), t.sample[start:end])
		if start = end; i == len(t.columns)-1 {
			t.rule()
		}
	}
	t.sampling, t.sample, t.ends = false, nil, nil
}

func (t *tableLayout) rule() {
	for i, width := range t.widths {
		if i > 0 {
			t.char('+')
		}
		t.repeat('-', width+2)
		t.makeRoom()
	}
	t.char('\n')
}

func (t *tableLayout) value(column int, v *frame.Vector, row int) {
	if t.stringLength(v, row) <= pieceBytes {
		t.scratch = t.appendCell(t.scratch[:0], v, row)
		t.cell(column, t.scratch)
		return
	}
	t.char(' ')
	if prefix, escape := shownAs(v.Type); v.Type.IsNested() {
		t.print(v, row, func(piece []byte) { t.escaped(piece, escape) })
	} else {
		t.literal(prefix)
		t.escaped(stringAt(v, row), escape)
	}
	t.endCell(column, 0)
}

func (t *tableLayout) cell(column int, shown []byte) {
	padding := t.widths[column] - displaywidth.Bytes(shown)
	t.char(' ')
	if t.columns[column].Type.IsNumeric() {
		t.repeat(' ', padding)
		padding = 0
	}
	t.escaped(shown, verbatim)
	t.endCell(column, padding)
}

func (t *tableLayout) endCell(column, padding int) {
	if column == len(t.columns)-1 {
		t.char('\n')
		return
	}
	t.repeat(' ', padding)
	t.literal(" |")
}

func (t *tableLayout) repeat(c byte, n int) {
	for range n {
		t.char(c)
	}
}

// stringLength is 0 for the types of fixed width.
func (t *tableLayout) stringLength(v *frame.Vector, row int) int {
	if !isString(v.Type) || !v.Valid.Has(row) {
		return 0
	}
	if !v.Type.IsNested() {
		return len(stringAt(v, row))
	}
	length := 0
	t.print(v, row, func(piece []byte) { length += len(piece) })
	return length
}

func shownAs(t types.Type) (prefix string, escape escaper) {
	if t == types.Bytes {
		return hexPrefix, hex.AppendEncode
	}
	return "", escapeControls
}

func (t *tableLayout) appendCell(dst []byte, v *frame.Vector, row int) []byte {
	switch {
	case !v.Valid.Has(row):
		return append(dst, "NULL"...)
	case v.Type.IsNested():
		t.print(v, row, func(piece []byte) { dst = escapeControls(dst, piece) })
		return dst
	case isString(v.Type):
		prefix, escape := shownAs(v.Type)
		return escape(append(dst, prefix...), stringAt(v, row))
	default:
		return appendScalar(dst, v, row)
	}
}

// escapeControls spells out whatever a terminal would act on, or could not show.
func escapeControls(dst, src []byte) []byte {
	for len(src) > 0 {
		r, size := utf8.DecodeRune(src)
		switch {
		case r == utf8.RuneError && size == 1:
			dst = hex.AppendEncode(append(dst, hexPrefix...), src[:1])
		case unicode.IsControl(r), size > 1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			dst = types.AppendEscape(dst, r)
		default:
			dst = append(dst, src[:size]...)
		}
		src = src[size:]
	}
	return dst
}
