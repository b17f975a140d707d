package protocol

import (
	"slices"

	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/types"
)

// Narrow leaves in the scan only what it takes to read its columns from the files with the given indexes.
// It changes Origins, but nothing that the Source shares with a table.
func (s *Scan) Narrow(kept []int) {
	s.narrowConstants(kept)
	if len(kept) == len(s.Files) {
		return
	}
	s.Files, s.DeletesOf, s.RecordedPaths = only(s.Files, kept), only(s.DeletesOf, kept), only(s.RecordedPaths, kept)
	deletes := make([]File, len(s.Deletes))
	for _, indexes := range s.DeletesOf {
		for _, i := range indexes {
			deletes[i] = s.Deletes[i]
		}
	}
	s.Deletes = deletes
}

func (s *Scan) narrowConstants(kept []int) {
	var used []int
	for i, origin := range s.Origins {
		if origin.Kind == PerFile {
			s.Origins[i].Index, used = len(used), append(used, origin.Index)
		}
	}
	all := s.Constants
	if s.Constants = nil; len(used) == 0 {
		return
	}
	s.Constants = make([][]types.Value, len(all))
	for _, file := range kept {
		s.Constants[file] = make([]types.Value, len(used))
		for i, index := range used {
			s.Constants[file][i] = all[file][index]
		}
	}
}

// only returns a copy of items in which all but those kept are zero.
func only[T any](items []T, kept []int) []T {
	if len(items) == 0 {
		return nil
	}
	some := make([]T, len(items))
	for _, i := range kept {
		some[i] = items[i]
	}
	return some
}

// Kept returns the indexes of the files that are to be read.
func (s *Scan) Kept() (indexes []int) {
	for i, file := range s.Files {
		if file.Path != "" {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

// InFiles returns the scan as a format sees it: only the columns that lie in files, and the filters that use no others.
// places has the position in it of each of s's columns, or -1.
func (s *Scan) InFiles() (inner *Scan, places []int) {
	inner = &Scan{Source: s.Source, BufferBytes: s.BufferBytes, Splits: s.Splits, Frugal: s.Frugal}
	for i, column := range s.Columns {
		if s.Origins != nil && !s.Origins[i].InFile() {
			places = append(places, -1)
			continue
		}
		places, inner.Columns = append(places, len(inner.Columns)), append(inner.Columns, column)
		if s.Origins != nil {
			inner.Origins = append(inner.Origins, s.Origins[i])
		}
	}
	for _, filter := range s.Filters {
		if !slices.ContainsFunc(expr.Columns(filter), func(column int) bool { return places[column] < 0 }) {
			inner.Filters = append(inner.Filters, expr.Remap(filter, func(column int) int { return places[column] }))
		}
	}
	for _, filter := range s.KeyFilters {
		if filter.Column = places[filter.Column]; filter.Column >= 0 {
			inner.KeyFilters = append(inner.KeyFilters, filter)
		}
	}
	return inner, places
}

// The columns of a position-delete file, and Iceberg's ids for them.
const (
	DeletedPath, deletedPathID         = 0, 2147483546
	DeletedPosition, deletedPositionID = 1, 2147483545
)

// DeleteScan returns the scan of s's Deletes.
func (s *Scan) DeleteScan() *Scan {
	origin := func(id int32, name string) Origin {
		return Origin{Kind: ByField, Field: Field{ID: id, Aliases: []string{name}, Required: true, Stored: true}}
	}
	return &Scan{
		Source:      Source{Format: "parquet", Files: s.Deletes},
		Columns:     []types.Column{DeletedPath: {Name: "file_path", Type: types.Text}, DeletedPosition: {Name: "pos", Type: types.Int64}},
		Origins:     []Origin{DeletedPath: origin(deletedPathID, "file_path"), DeletedPosition: origin(deletedPositionID, "pos")},
		BufferBytes: s.DeleteBufferBytes,
		Splits:      s.DeleteSplits,
		Frugal:      s.Frugal,
	}
}
