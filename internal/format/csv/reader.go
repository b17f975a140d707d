package csv

import (
	"context"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A reader turns splits into frames whose columns are converted when they are first loaded.
type reader struct {
	checker
	scan    *protocol.Scan
	rows    int
	out     *frame.Frame
	columns []column
	// ctx is that of the last step, for the reads that place an error.
	ctx context.Context
	// split is the one being read. Its File is -1 before the first.
	split protocol.Split
	// known is the last offset in its file at which a row was seen to start.
	known int64

	// spans and rest are scratch for one load.
	spans []span
	rest  []int32
	// kept holds the frame's values that lie on the Go heap.
	kept []string
}

// NewReader implements format.Format.
func (f *files) NewReader(b *frame.Bundle, scan *protocol.Scan, reservation *memory.Reservation) format.Reader {
	r := &reader{
		checker: checker{scanner: newScanner(f.fs, reservation, scan.CSV.MaxLineBytes)},
		scan:    scan, rows: b.Rows(), columns: make([]column, len(scan.Columns)), split: protocol.Split{File: -1},
		spans: frame.Scratch[span](b, b.Rows()), rest: frame.Scratch[int32](b, b.Rows()),
	}
	columns := make([]types.Type, len(scan.Columns))
	for i, c := range scan.Columns {
		columns[i] = c.Type
	}
	r.out = frame.New(b, columns)
	return r
}

// Start implements format.Reader.
func (r *reader) Start(ctx context.Context, split protocol.Split, _ func(format.Statistics) bool) error {
	if r.split.File != split.File || r.known >= split.Start {
		r.known = r.scan.CSV.Files[split.File].Start
	}
	before := r.layout
	if err := r.openFile(ctx, &r.scan.Source, int(split.File)); err != nil {
		return err
	}
	if r.layout != before {
		r.matchColumns()
	}
	r.split, r.limit, r.records = split, split.End, r.records[:0]
	if streamed(r.found) {
		return r.skipTo(ctx, r.found.Start)
	}
	return r.seek(ctx, r.known, split.Start)
}

func (r *reader) matchColumns() {
	fields := make(map[string]int, len(r.layout.Columns))
	for i, c := range r.layout.Columns {
		fields[c.Name] = i
	}
	for i, wanted := range r.scan.Columns {
		r.columns[i] = column{reader: r}
		if field, ok := fields[wanted.Name]; ok {
			r.columns[i].field, r.columns[i].converter = field, &r.converters[field]
		}
	}
}

// Next implements format.Reader.
func (r *reader) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	r.ctx, r.kept = turn.Context(), nil
	for {
		if more, err := r.next(r.ctx, r.rows); !more || err != nil {
			return work.Done[*frame.Frame](), err
		}
		r.known = r.offset()
		if err := r.check(); err != nil {
			return work.Done[*frame.Frame](), err
		}
		if r.out.Len = len(r.records); r.out.Len > 0 {
			for i, v := range r.out.Columns {
				v.SetLazy(&r.columns[i], r.out.Len)
			}
			return work.Emit(r.out), nil
		}
		if turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
}

func (r *reader) check() error {
	if wellFormed := r.wellFormed(); r.options.IgnoreErrors {
		r.records = slices.DeleteFunc(r.records, func(row record) bool { return r.anyFlaw(row).kind != sound })
	} else if !wellFormed {
		for _, row := range r.records {
			if f := r.shapeFlaw(row); f.kind != sound {
				return r.failure(r.ctx, row, f)
			}
		}
	}
	return nil
}

// Position implements format.Reader. It is the row's offset: each row takes a byte at least.
func (r *reader) Position() int64 { return r.base + int64(r.startOf(r.records[0])) }

// Close implements format.Reader.
func (r *reader) Close() { r.close() }
