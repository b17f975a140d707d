package parquet

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// New returns the Parquet format, which reads footers through the cache.
func New(footers *Footers) format.Format { return parquetFormat{footers} }

type parquetFormat struct{ footers *Footers }

func (p parquetFormat) Describe(ctx context.Context, source protocol.Source, options []format.Option) (*catalog.Table, error) {
	if len(options) > 0 {
		return nil, options[0].Unknown("read_parquet", "file_row_number")
	}
	table, err := p.footers.describe(ctx, source.Files)
	if err != nil {
		return nil, err
	}
	table.Source = source
	return table, nil
}

func (p parquetFormat) Survey(ctx context.Context, scan *protocol.Scan, files []int) error {
	some := protocol.Scan{Columns: scan.Columns}
	for _, file := range files {
		some.Files = append(some.Files, scan.Files[file])
	}
	if err := p.footers.Survey(ctx, &some); err != nil {
		return err
	}
	for i := range some.Splits {
		some.Splits[i].File = int32(files[some.Splits[i].File])
	}
	scan.Splits, scan.BufferBytes = some.Splits, some.BufferBytes
	return nil
}

func (p parquetFormat) NewReader(b *frame.Bundle, scan *protocol.Scan, r *memory.Reservation) format.Reader {
	columns := make([]types.Type, len(scan.Columns))
	for i, column := range scan.Columns {
		columns[i] = column.Type
	}
	return &splitReader{Reader: NewReader(b, columns, r, scan.BufferBytes), footers: p.footers, scan: scan}
}

// A splitReader takes a Reader through row groups.
type splitReader struct {
	*Reader
	footers *Footers
	scan    *protocol.Scan

	open     *File
	split    protocol.Split
	firstRow int64
	inGroup  bool
}

func (s *splitReader) Start(ctx context.Context, split protocol.Split, wanted func(format.Statistics) bool) (err error) {
	if s.open == nil || s.split.File != split.File {
		s.Close()
		if s.open, err = s.footers.Open(ctx, s.scan.Files[split.File], s.scan.Columns); err != nil {
			return err
		}
	}
	s.split, s.firstRow = split, sum(s.open.rows[:split.Group])
	if s.inGroup = wanted(s); !s.inGroup {
		return nil
	}
	return s.Reader.Start(ctx, s.open, int(split.Group))
}

func (s *splitReader) Bounds(column int) protocol.Bounds {
	return protocol.Bounds(s.open.Bounds(int(s.split.Group), column))
}

func (*splitReader) MayContain(int, types.Value) bool { return true }

func (s *splitReader) Next(*work.Turn) (work.Step[*frame.Frame], error) {
	if s.inGroup {
		if f, err := s.Reader.Next(); f != nil || err != nil {
			return work.Emit(f), err
		}
	}
	return work.Done[*frame.Frame](), nil
}

func (s *splitReader) Position() int64 { return s.firstRow + s.start }

func (s *splitReader) Close() {
	if s.open != nil {
		s.open.Close()
		s.open = nil
	}
}
