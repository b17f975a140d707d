package csv

import (
	"bytes"
	"context"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

// A record is a row of the text. Its field i lies between the index's ends[at+i] and ends[at+i+1].
type record struct {
	at, fields uint32
	stray      bool
}

// indexBytes holds an index and a batch of records.
const indexBytes = 4*maxEnds + memory.PageSize

// A scanner divides a file's text into batches of records. It leaves out comments and blank rows.
type scanner struct {
	window
	*syntax
	found   *protocol.CSVFile
	maxLine int
	// width is the fields in a row, or 0 while that is unknown. Then blank rows are kept too.
	width int

	index   index
	afterCR bool
	// filler counts the bytes that have been left out.
	filler int64
	// records lie in the text from start up to pos. regular says that all have width fields and no stray text.
	records []record
	start   int
	regular bool
	// shadow takes the fields that must be rewritten, each at a place of its own, so that doing it again is harmless.
	shadow []byte
}

func newScanner(fs storage.FS, r *memory.Reservation, maxLine int) *scanner {
	return &scanner{window: window{fs: fs, memory: r}, maxLine: maxLine}
}

// expansion returns how many bytes of UTF-8 a byte of a file's window may stand for.
func expansion(f *protocol.CSVFile) int {
	if f.Encoding == windows1252 {
		return 3
	}
	return 1
}

// open starts at the beginning of a file. The caller then sets the dialect and the width.
func (s *scanner) open(ctx context.Context, file protocol.File, found *protocol.CSVFile) error {
	if s.records == nil {
		page, err := s.alloc(ctx, indexBytes)
		if err != nil {
			return err
		}
		words := kernel.As[uint32](page)
		s.index.ends, s.index.lines = words[:0:maxEnds], words[maxEnds:maxEnds:maxEnds+maxLines]
		s.records = kernel.As[record](page[4*(maxEnds+maxLines):])[:0:frame.MaxRows]
	}
	if len(s.shadow) > expansion(found)*windowBytes {
		s.memory.Free(s.shadow)
		s.shadow = nil
	}
	s.found, s.afterCR, s.width, s.filler = found, false, 0, 0
	return s.window.open(ctx, file, found)
}

func (s *scanner) setDialect(d protocol.CSVDialect) {
	if s.syntax == nil || s.CSVDialect != d {
		s.syntax = newSyntax(d)
	}
}

// next moves to a batch of up to most of the rows that start before the limit. It may be empty. At the end it reports false.
func (s *scanner) next(ctx context.Context, most int) (bool, error) {
	if err := s.file.CheckFiller(s.filler, s.offset()); err != nil {
		return false, err
	}
	for s.offset() < s.limit {
		if err := s.divide(ctx, most); err != nil || s.pos > s.start {
			return err == nil, err
		}
		switch {
		case len(s.text)-s.pos > s.maxLine:
			return false, s.tooLong(ctx, s.offset())
		case s.ended && s.pos < len(s.text):
			return false, s.errorAt(ctx, s.offset(), unclosedQuote())
		case s.ended:
			return false, nil
		}
		if err := s.fill(ctx); err != nil {
			return false, err
		}
	}
	return false, nil
}

// divide makes a batch of the whole rows that are in the window.
func (s *scanner) divide(ctx context.Context, most int) error {
	wanted := most
	if len(s.records) > 0 && len(s.index.lines) >= 2*len(s.records) {
		wanted *= 2 // CRLF is two lines
	}
	s.index.build(s.syntax, s.text, s.pos, wanted)
	s.records, s.start, s.regular = s.records[:0], s.pos, true
	ends, at := s.index.ends, uint32(0)
	for _, line := range s.index.lines {
		r := record{at: at, fields: line&^strayLine - at, stray: line >= strayLine}
		at += r.fields
		start, end := s.pos, int(ends[at])
		if len(s.records) == most || s.offset() >= s.limit || len(s.records) > 0 && end-s.start > frame.MaxBytes {
			break
		}
		if end-start > s.maxLine {
			return s.tooLong(ctx, s.offset())
		}
		halfBreak := s.afterCR && start == end && s.text[end] == '\n'
		s.pos, s.afterCR = end+1, s.text[end] == '\r'
		if halfBreak || s.blankStart[s.text[start]] && s.leavesOut(r, start) {
			s.filler += int64(s.pos - start)
			continue
		}
		s.records, s.regular = append(s.records, r), s.regular && int(r.fields) == s.width && !r.stray
	}
	return s.growShadow(ctx)
}

func (s *scanner) leavesOut(r record, start int) bool {
	if s.Comment != 0 && s.text[start] == s.Comment {
		return true
	}
	return s.width > 0 && (!s.found.KeepEmpty || int(r.fields) != s.width) && s.isBlank(r)
}

// isBlank reports whether no field has more than spaces, or one of several a pair of quotes.
func (s *scanner) isBlank(r record) bool {
	for i := range int(r.fields) {
		raw := trim(s.raw(r, i))
		if len(raw) > 0 && (len(raw) != 2 || r.fields == 1 || raw[0] != s.Quote || raw[1] != s.Quote) {
			return false
		}
	}
	return true
}

func (s *scanner) growShadow(ctx context.Context) (err error) {
	need := expansion(s.found) * (s.pos - s.start)
	if need > len(s.shadow) && (s.index.quotes || s.index.high && s.found.Encoding == windows1252) {
		s.memory.Free(s.shadow)
		s.shadow, err = s.alloc(ctx, max(need, expansion(s.found)*windowBytes))
	}
	return err
}

// startOf returns where in the text a record begins.
func (s *scanner) startOf(r record) int { return int(s.index.ends[r.at] + 1) }

// rowText returns a record as it is written, without its line break.
func (s *scanner) rowText(r record) []byte { return s.text[s.startOf(r):s.index.ends[r.at+r.fields]] }

// raw returns one of a record's fields as it is written.
func (s *scanner) raw(r record, i int) []byte {
	at := int(r.at) + i
	return s.text[s.index.ends[at]+1 : s.index.ends[at+1]]
}

// field returns the value of a record's field, which is valid as long as the batch. It is nil if the row lacks the field.
func (s *scanner) field(r record, i int) (value []byte, quoted bool) {
	if i >= int(r.fields) {
		return nil, false
	}
	value = s.raw(r, i)
	for s.Padded && len(value) > 0 && value[0] == ' ' {
		value = value[1:]
	}
	escaped := false
	if len(value) > 1 && value[0] == s.Quote && s.Quote != 0 {
		end := len(value) - 1
		for value[end] == ' ' {
			end--
		}
		if quoted = end > 0 && value[end] == s.Quote; quoted {
			value = value[1:end]
			escaped = bytes.IndexByte(value, s.Quote) >= 0 || s.Escape != 0 && bytes.IndexByte(value, s.Escape) >= 0
		}
	}
	if escaped || s.index.high && s.found.Encoding == windows1252 && !isASCII(value) {
		place := expansion(s.found) * (int(s.index.ends[int(r.at)+i]+1) - s.start)
		value = s.rewrite(s.shadow[place:place], value, escaped)
	}
	return value, quoted
}

// rewrite appends a value as UTF-8, and without its escapes.
func (s *scanner) rewrite(dst, value []byte, escaped bool) []byte {
	decode := s.found.Encoding == windows1252
	for i := 0; i < len(value); i++ {
		c := value[i]
		if escaped && i+1 < len(value) {
			if next := value[i+1]; c == s.Quote && next == c || c == s.Escape && c != 0 && (next == c || next == s.Quote) {
				c, i = next, i+1
			}
		}
		if c >= utf8.RuneSelf && decode {
			dst = utf8.AppendRune(dst, charmap.Windows1252.DecodeByte(c))
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func isASCII(text []byte) bool {
	for _, c := range text {
		if c >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

// trim cuts spaces and tabs from both ends.
func trim(text []byte) []byte {
	for len(text) > 0 && (text[0] == ' ' || text[0] == '\t') {
		text = text[1:]
	}
	for len(text) > 0 && (text[len(text)-1] == ' ' || text[len(text)-1] == '\t') {
		text = text[:len(text)-1]
	}
	return text
}
