// Package scan is the operator that reads files.
//
// Threads take splits as morsels, in file order. What statistics rule out is passed over.
// The rest becomes frames of lazy columns, which the deletes and then the filters narrow one after another,
// so that a column is decoded only for the rows that are left when it is first read.
package scan

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/prune"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// Shared is the part of a scan that its threads share.
type Shared struct {
	op      *protocol.Scan
	formats *source.Formats
	// inner is the format's part of op, and places has the position there of each column, or -1.
	inner  *protocol.Scan
	places []int
	types  []types.Type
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
func New(op *protocol.Scan, splits []int, formats *source.Formats, filters map[int]*keyset.Set) *Shared {
	s := &Shared{op: op, splits: splits, formats: formats, terms: splitTerms(nil, op.Filters)}
	s.inner, s.places = op.InFiles()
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
	if len(s.op.Splits) == 0 {
		return work.Of[*frame.Frame](), nil
	}
	frames, err := newFeed(s, env)
	if err != nil {
		return nil, err
	}
	// The buffers must not depend on which key sets there are: a tally may have been given none.
	if len(s.terms)+len(s.op.KeyFilters) == 0 {
		return frames, nil
	}
	pageTime := func() time.Duration { return 0 }
	if pager, ok := frames.reader.(format.Pager); ok {
		pageTime = pager.PageTime
	}
	filters, err := newSieve(env.Bundle, s, pageTime)
	if err != nil {
		frames.Close()
		return nil, err
	}
	return driver.Map(env.Bundle, frames, s.types, filters.apply), nil
}

func (s *Shared) matchesNothing() bool {
	return slices.ContainsFunc(s.keys, func(key keyFilter) bool { return key.set.Empty() })
}

// mayMatch reports false only if none of the rows can pass the filters.
func (s *Shared) mayMatch(stats format.Statistics) bool {
	for _, key := range s.keys {
		b := stats.Bounds(key.column)
		if low, high, ok := key.set.Bounds(); !b.Values || ok && !prune.Overlaps(s.types[key.column], b, low, high) {
			return false
		}
	}
	return prune.MayPass(stats, s.terms)
}
