package csv

import (
	"bytes"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
)

// A column is the loader of one of a scan's columns. Its converter is nil if the file lacks it.
type column struct {
	reader    *reader
	field     int
	converter *converter
}

// A span is where a field lies in the text.
type span struct{ start, end uint32 }

// Load implements frame.Loader. A typed loop takes the values in their usual form, and lists the rest for the converter.
func (c *column) Load(dst *frame.Vector, rows []int32) error {
	r := c.reader
	if rows == nil {
		rows = frame.Range(0, r.out.Len)
	}
	if c.converter == nil {
		dst.SetConstant(types.Null, len(rows))
		return nil
	}
	spans, text, rest := c.locate(rows), r.text[:cap(r.text)], r.rest[:0]
	switch t, mark := dst.Type, c.converter.Decimal; {
	case t == types.Text:
		c.loadText(dst, spans, rows)
	case t == types.Int64:
		rest = loadIntegers(frame.Write[int64](dst, len(rows)), text, spans, rest)
	case t == types.Int32:
		rest = loadIntegers(frame.Write[int32](dst, len(rows)), text, spans, rest)
	case t == types.Float64:
		rest = loadFloats(frame.Write[float64](dst, len(rows)), text, spans, mark, rest)
	case t.Kind == types.KindDecimal && t.Physical() == types.PhysInt64:
		rest = loadDecimals(frame.Write[int64](dst, len(rows)), t, text, spans, mark, rest)
	case t == types.Date && r.options.DateFormat == "" && r.options.TimestampFormat == "":
		rest = loadDates(frame.Write[int32](dst, len(rows)), text, spans, rest)
	case t == types.Timestamp && r.options.DateFormat == "" && r.options.TimestampFormat == "":
		rest = loadTimestamps(frame.Write[int64](dst, len(rows)), text, spans, rest)
	default:
		frame.Write[byte](dst, len(rows))
		rest = frame.Range(0, len(rows))
	}
	return c.loadRest(dst, rows, rest)
}

// locate returns the spans of the column in some rows. A field that is missing, or is a given text for NULL, gets an empty one.
func (c *column) locate(rows []int32) []span {
	r := c.reader
	spans, ends, records, field := r.spans[:len(rows)], r.index.ends, r.records, uint32(c.field)
	for i, row := range rows {
		if rec := &records[row]; field < rec.fields {
			spans[i] = span{start: ends[rec.at+field] + 1, end: ends[rec.at+field+1]}
		} else {
			spans[i] = span{}
		}
	}
	text, quote := r.text, r.Quote
	if r.index.quotes && quote != 0 && c.converter.Type != types.Text {
		for i, s := range spans {
			if s.end > s.start+1 && text[s.start] == quote && text[s.end-1] == quote {
				spans[i] = span{start: s.start + 1, end: s.end - 1}
			}
		}
	}
	for _, null := range r.options.Nulls {
		for i, s := range spans {
			if string(text[s.start:s.end]) == null {
				spans[i] = span{}
			}
		}
	}
	return spans
}

func (c *column) loadRest(dst *frame.Vector, rows, rest []int32) error {
	r := c.reader
	onHeap := dst.Type.Physical() == types.PhysView
	for _, i := range rest {
		row := r.records[rows[i]]
		value, ok := c.converter.value(r.field(row, c.field))
		if !ok {
			return r.failure(r.ctx, row, flaw{kind: flawedValue, field: c.field})
		}
		if onHeap {
			r.kept = append(r.kept, value.Text)
		}
		dst.SetValue(int(i), value)
	}
	return nil
}

func (c *column) loadText(dst *frame.Vector, spans []span, rows []int32) {
	r := c.reader
	views, text, quote := frame.Write[frame.View](dst, len(rows)), r.text[:cap(r.text)], r.Quote
	asWritten := !r.Padded && !r.options.QuotedNulls && (!r.index.high || r.found.Encoding != windows1252)
	for i, s := range spans {
		if asWritten && s.start < s.end {
			if text[s.start] != quote {
				views[i] = viewOf(text, s)
				continue
			}
			if inner := (span{s.start + 1, s.end - 1}); r.Escape == 0 && quote != 0 && bytes.IndexByte(text[inner.start:s.end], quote) == int(inner.end-inner.start) {
				views[i] = viewOf(text, inner)
				continue
			}
		}
		value, quoted := r.field(r.records[rows[i]], c.field)
		if views[i] = frame.MakeView(value); c.converter.isNullText(value, quoted) {
			if dst.Valid == nil {
				dst.WriteValid()
			}
			dst.Valid.Clear(i)
		}
	}
}

// viewOf is frame.MakeView for text that may be read past its end, which saves branches on the length.
func viewOf(text []byte, s span) frame.View {
	n := uint64(s.end - s.start)
	if n > frame.MaxInline {
		return frame.MakeView(text[s.start:s.end])
	}
	head := min(n, 4)
	return frame.View{
		Head: n | load64(text, int(s.start))&(1<<(8*head)-1)<<32,
		Tail: load64(text, int(s.start)+4) & (1<<(8*(n-head)) - 1),
	}
}
