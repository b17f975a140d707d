// Package scan is the operator that reads Parquet files.
//
// Threads take row groups as morsels, in file order. A group that its statistics rule out is passed over.
// The others become frames of lazy columns, which the filters narrow one after another, so that a column
// is decoded only for the rows that are left when it is first read.
package scan

import (
	"context"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Shared is the part of a scan that its threads share.
type Shared struct {
	op      *protocol.Scan
	footers *parquet.Footers
	types   []types.Type
	// terms are the filters, taken apart at AND.
	terms []*expr.Expr
	keys  []keyFilter

	// splits are the indexes of the scan's splits that these threads read, in order. They number the morsels.
	splits []int
	next   atomic.Int64
}

type keyFilter struct {
	column int
	set    *keyset.Set
}

// New prepares a scan of some of op's splits. filters has the sets of op's key filters by id, and may lack any of them.
// The sets must be complete before the first step.
func New(op *protocol.Scan, splits []int, footers *parquet.Footers, filters map[int]*keyset.Set) *Shared {
	s := &Shared{op: op, splits: splits, footers: footers, terms: splitTerms(nil, op.Filters)}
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

// advance passes over a row group or starts on one. It reports false at the end.
func (s *source) advance(ctx context.Context) (more bool, err error) {
	scan := s.scan
	next := int(scan.next.Add(1)) - 1
	if next >= len(scan.splits) || scan.matchesNothing() {
		return false, nil
	}
	number := scan.splits[next]
	file, group := int(scan.op.Splits[number].File), int(scan.op.Splits[number].Group)
	if s.file == nil || s.fileIndex != file {
		s.closeFile()
		if s.file, err = scan.footers.Open(ctx, scan.op.Files[file], scan.op.Columns); err != nil {
			return false, err
		}
		s.fileIndex = file
	}
	if scan.mayMatch(func(column int) parquet.Bounds { return s.file.Bounds(group, column) }) {
		s.startMorsel(int64(number))
		s.inGroup, err = true, s.reader.Start(ctx, s.file, group)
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
