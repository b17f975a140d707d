package csv

import (
	"bytes"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A sample is a head of sample_size rows and then, with more tolerance, probes spread over the rest of the file up to its end.
// Files share all three bounds, down to a least share each.
const (
	headBytes   = 8 << 20
	probeCount  = 32
	probeBytes  = 32 << 10
	leastShare  = 256
	leastRows   = 100
	leastProbes = 1
)

// A group is the files that have one layout, with what their samples show.
type group struct {
	// path is that of the first.
	path     string
	layout   protocol.CSVLayout
	evidence []evidence
}

// A sampler reads parts of files for their types and sizes.
type sampler struct {
	sniffer
	inference inference
	// files is how many share the sample.
	files int
	// rows and bytes are what has been sampled of the present file. blanks is how many of the last rows were blank.
	rows, bytes, blanks int64
}

// sample starts at a file's first row of data, and returns an estimate of its rows.
func (s *sampler) sample(ctx context.Context, g *group, size int64) (int64, error) {
	s.rows, s.bytes, s.blanks = 0, 0, 0
	share := int64(min(s.files, leastShare))
	rows, limit := max(s.sampleRows/share, min(s.sampleRows, leastRows)), int64(math.MaxInt64)
	switch s.sampleRows {
	case math.MaxInt64:
		rows = s.sampleRows
	case defaultSampleRows:
		limit = s.offset() + headBytes/share
	}
	s.limit = limit
	ended, err := s.read(ctx, g, rows, false)
	if !ended && err == nil {
		ended, err = s.probe(ctx, g, size, max(probeCount/share, leastProbes))
	}
	// Rows of bare delimiters at the end are what a spreadsheet leaves of cells that were cleared.
	if ended && s.blanks > 1 && s.width > 1 && !s.skipEmpty.given {
		s.found.KeepEmpty = false
	}
	if ended && s.counting || s.bytes == 0 {
		return s.rows, err
	}
	return max(s.rows, int64(float64(textBytes(size, s.found))*float64(s.rows)/float64(s.bytes))), err
}

// probe reports whether it saw the end of the file.
func (s *sampler) probe(ctx context.Context, g *group, size, probes int64) (ended bool, err error) {
	from := s.offset()
	if streamed(s.found) || size-from <= probes*probeBytes {
		s.limit = from + probes*probeBytes + 1
		return s.read(ctx, g, math.MaxInt64, true)
	}
	for i := int64(1); i <= probes && err == nil; i++ {
		end := from + int64(float64(size-from)*float64(i)/float64(probes))
		if s.limit = end; i == probes {
			s.limit = size + 1
		}
		if err = s.seekRoughly(ctx, from, max(from, end-probeBytes)); err == nil {
			ended, err = s.read(ctx, g, math.MaxInt64, true)
		}
	}
	return ended, err
}

// seekRoughly is seek, but where a short look back leaves doubt it takes the offset to be outside quotes. That can only mislead the sample.
func (s *scanner) seekRoughly(ctx context.Context, known, offset int64) error {
	walks, err := s.walkTo(ctx, known, max(known, offset-leastRead), offset)
	if err != nil {
		return err
	}
	now := inBare
	if i := slices.IndexFunc(walks, func(w walk) bool { return w.state != inQuotes || len(walks) == 1 }); i >= 0 {
		now = walks[i].state
	}
	return s.finishRow(ctx, offset, now)
}

// read samples rows up to the limit, and reports whether the file ended.
func (s *sampler) read(ctx context.Context, g *group, rows int64, tolerant bool) (ended bool, err error) {
	for rows > 0 {
		// A probe keeps to what one read brings. Whatever is wrong past that is for the scan to report.
		var more bool
		if s.counting {
			more, err = s.next(ctx, int(min(rows, frame.MaxRows)))
		} else if more = s.offset() < s.limit; more {
			more = s.divide(ctx, frame.MaxRows) == nil && s.pos > s.start
		}
		if !more || err != nil {
			return s.ended && s.pos == len(s.text), err
		}
		if err := s.settleEncoding(ctx); err != nil {
			return false, err
		}
		if err := s.observe(ctx, g, tolerant); err != nil {
			return false, err
		}
		rows -= int64(len(s.records))
	}
	return false, nil
}

func (s *sampler) observe(ctx context.Context, g *group, tolerant bool) error {
	s.rows, s.bytes = s.rows+int64(len(s.records)), s.bytes+int64(s.pos-s.start)
	for row, r := range s.records {
		if flaw := s.notData(g, row); flaw != nil {
			if s.IgnoreErrors {
				continue
			}
			return s.errorAt(ctx, s.base+int64(s.startOf(r)), flaw)
		}
		if r.stray || int(r.fields) > s.width || int(r.fields) < len(g.evidence) && !s.NullPadding {
			continue
		}
		if s.blanks++; !s.isBlank(r) {
			s.blanks = 0
		}
		for i := range g.evidence {
			value, _ := s.field(r, i)
			if e := &g.evidence[i]; s.inference.observe(e, value, g.layout.Columns[i].Type != types.Unknown, tolerant) {
				e.doubt = &sighting{path: s.path, value: excerpt(trimScalar(value))}
				if s.counting {
					e.doubt.line = s.line(s.startOf(r))
				}
			}
		}
	}
	return nil
}

// notData returns the error for a row of the batch that would be counted, and turn typed columns into text, though it is no part of the table.
func (s *sampler) notData(g *group, row int) *sqlerr.Error {
	switch {
	case s.isTotals(g, row):
		return totalsRow(g.layout.Columns[0].Name)
	case s.repeatsHeader(g, s.records[row]):
		return repeatedHeader()
	}
	return nil
}

// repeatsHeader reports whether a row has the columns' names, as where files were joined end to end, and one column has a type to lose.
func (s *sampler) repeatsHeader(g *group, r record) (typed bool) {
	for i, c := range g.layout.Columns {
		value, _ := s.field(r, i)
		if !strings.EqualFold(asString(trim(bytes.TrimPrefix(value, []byte("\ufeff")))), c.Name) {
			return false
		}
		e := &g.evidence[i]
		typed = typed || c.Type == types.Unknown && e.possible != 0 && e.values > 0 && s.isWord(r, i)
	}
	return typed
}

var totalsWords = []string{"total", "totals", "grand total", "sum"}

// isTotals reports whether a row of the batch ends the file, and says Total in a column of numbers or dates.
// Read as data, it would double every sum.
func (s *sampler) isTotals(g *group, row int) bool {
	if e := &g.evidence[0]; !s.ended || s.pos < len(s.text) || e.possible == 0 || e.values == 0 || g.layout.Columns[0].Type != types.Unknown {
		return false
	}
	label, _ := s.field(s.records[row], 0)
	return slices.ContainsFunc(totalsWords, func(word string) bool { return strings.EqualFold(word, asString(bytes.Trim(label, " :"))) }) &&
		!slices.ContainsFunc(s.records[row+1:], func(r record) bool { return !s.isBlank(r) })
}
