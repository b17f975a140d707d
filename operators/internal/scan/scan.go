// Package scan is the operator that reads Parquet files.
//
// Threads take row groups as morsels, in file order. A group that its statistics rule out is passed over.
// The others become frames of lazy columns, which the filters narrow one after another, so that a column
// is decoded only for the rows that are left when it is first read.
package scan

import (
	"context"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/driver"
)

// Shared is the part of a scan that its threads share.
type Shared struct {
	op      *protocol.Scan
	footers *parquet.Footers
	types   []types.Type
	// terms are the filters, taken apart at AND.
	terms []*expr.Expr
	keys  []keyFilter

	mu   sync.Mutex
	next morsel
}

// A morsel is a row group of one of the scan's files, and its number among all of them.
type morsel struct {
	file, group int
	number      int64
}

type keyFilter struct {
	column int
	set    *keyset.Set
}

// New prepares a scan. filters has the sets of op's key filters by id, and may lack any of them.
// The sets must be complete before the first step.
func New(op *protocol.Scan, footers *parquet.Footers, filters map[int]*keyset.Set) *Shared {
	s := &Shared{op: op, footers: footers, terms: splitTerms(nil, op.Filters)}
	for _, column := range op.Columns {
		s.types = append(s.types, column.Type)
	}
	for _, filter := range op.KeyFilters {
		if set := filters[filter.ID]; set != nil {
			s.keys = append(s.keys, keyFilter{column: filter.Column, set: set})
		}
	}
	return s
}

func splitTerms(terms, conditions []*expr.Expr) []*expr.Expr {
	for _, condition := range conditions {
		if condition.Is(expr.And) {
			terms = splitTerms(terms, condition.Args)
		} else {
			terms = append(terms, condition)
		}
	}
	return terms
}

// Stream returns one thread's part of the rows.
func (s *Shared) Stream(env driver.Env) (driver.Stream, error) {
	reservation := env.Reserve(memory.Spec{Name: "scan buffers", Budget: memory.Bundles, Minimum: s.op.BufferBytes})
	reader := parquet.NewReader(env.Bundle, s.types, reservation, s.op.BufferBytes)
	frames := &source{scan: s, reader: reader, reservation: reservation, startMorsel: env.StartMorsel}
	// The buffers must not depend on which key sets there are: a tally may have been given none.
	if len(s.terms)+len(s.op.KeyFilters) == 0 {
		return frames, nil
	}
	filters, err := newSieve(env.Bundle, s, reader.PageTime)
	if err != nil {
		frames.Close()
		return nil, err
	}
	return driver.Map(env.Bundle, frames, s.types, filters.apply), nil
}

// Close ends the scan: no further row group is handed out. Each stream closes its own file.
func (s *Shared) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next.file = len(s.op.Files)
}

// claim takes the next morsel if it is in the given file, which has so many groups.
// Otherwise it reports false, and the morsel says which file to open.
func (s *Shared) claim(file, groups int) (morsel, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	m := s.next
	if m.file != file {
		return m, false
	}
	s.next.number++
	if s.next.group++; s.next.group >= groups {
		s.next.file, s.next.group = file+1, 0
	}
	if groups == 0 {
		return s.next, false
	}
	return m, true
}

// A source gives one thread's frames before they are filtered.
type source struct {
	scan        *Shared
	reader      *parquet.Reader
	reservation *memory.Reservation
	startMorsel func(int64)

	file      *parquet.File
	fileIndex int
	inGroup   bool
}

func (s *source) Next(turn *work.Turn) (driver.Step, error) {
	for {
		if s.inGroup {
			f, err := s.reader.Next()
			if f != nil || err != nil {
				return work.Emit(f), err
			}
			s.inGroup = false
		}
		if more, err := s.advance(turn.Context()); !more || err != nil {
			s.Close()
			return work.Done[*frame.Frame](), err
		}
		if !s.inGroup && turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
}

// advance opens a file, passes over a row group or starts on one. It reports false at the end.
func (s *source) advance(ctx context.Context) (more bool, err error) {
	scan, current, groups := s.scan, -1, 0
	if s.file != nil {
		current, groups = s.fileIndex, s.file.Groups()
	}
	m, ok := scan.claim(current, groups)
	switch {
	case m.file == len(scan.op.Files) || scan.matchesNothing():
		return false, nil
	case !ok:
		s.closeFile()
		s.fileIndex = m.file
		s.file, err = scan.footers.Open(ctx, scan.op.Files[m.file], scan.op.Columns)
	case scan.mayMatch(func(column int) parquet.Bounds { return s.file.Bounds(m.group, column) }):
		s.startMorsel(m.number)
		s.inGroup, err = true, s.reader.Start(ctx, s.file, m.group)
	}
	return true, err
}

func (s *source) closeFile() {
	if s.file != nil {
		s.file.Close()
		s.file = nil
	}
}

// Close is also called at the end of the input, so that the operators above can use the memory.
func (s *source) Close() {
	s.closeFile()
	s.reservation.Close()
}
