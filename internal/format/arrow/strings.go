package arrow

import (
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/sqlerr"
)

func (l *loader) strings(p *part) error {
	span, err := l.offsets(p)
	if err != nil {
		return err
	}
	text, err := l.slice(p.buffers[2], span.start, span.length, 1)
	if err != nil {
		return err
	}
	if p.values = append(p.values, text); p.width == 4 {
		return checkText(p, kernel.As[int32](p.values[0]), text)
	}
	return checkText(p, kernel.As[int64](p.values[0]), text)
}

func checkText[T int32 | int64](p *part, offsets []T, text []byte) error {
	if !p.loaded.(arrow.BinaryDataType).IsUtf8() || kernel.IsASCII(text) {
		return nil
	}
	for i := range offsets[1:] {
		if p.isValid(i) && !utf8.Valid(text[offsets[i]:offsets[i+1]]) {
			return sqlerr.New(sqlerr.BadData, "a string is not valid UTF-8").WithHint("write the column as binary")
		}
	}
	return nil
}

// views copies strings out of their data buffers, so that a few rows never need a whole one.
func (l *loader) views(p *part) error {
	stored, err := l.slice(p.buffers[1], p.start, p.count, 16)
	if err != nil {
		return err
	}
	type view struct{ length, _, buffer, offset uint32 }
	all, data := kernel.As[view](stored), p.buffers[2:]
	if p.values[0], err = l.arena.take(p.count+1, 8); err != nil {
		return err
	}
	offsets := kernel.As[int64](p.values[0])
	offsets[0] = 0
	for i, v := range all {
		if offsets[i+1] = offsets[i]; !p.isValid(i) {
			continue
		}
		if v.length > frame.MaxInline && (int(v.buffer) >= len(data) || int64(v.offset)+int64(v.length) > data[v.buffer].length) {
			return corrupt("a string of %q lies outside its buffer", p.name)
		}
		offsets[i+1] += int64(v.length)
	}
	text, err := l.arena.take(offsets[p.count], 1)
	if p.values = append(p.values, text); err != nil {
		return err
	}
	for i, v := range all {
		if into := text[offsets[i]:offsets[i+1]]; len(into) <= frame.MaxInline {
			copy(into, stored[16*i+4:])
		} else if err := l.fill(into, data[v.buffer], int64(v.offset)); err != nil {
			return err
		}
	}
	return checkText(p, offsets, text)
}
