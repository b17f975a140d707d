// Package tablewrite is the operator that makes a table's files. Each thread builds one data file at a time,
// and gathers the ids of the rows that it removes for position-delete files. The coordinator commits them.
package tablewrite

import (
	"context"
	"sync"
	"unicode/utf8"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format/parquet/writer"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// fileBytes is the size at which a data file ends.
const fileBytes = 128 << 20

// Report is what the threads have written. It is safe for concurrent use.
type Report struct {
	mu      sync.Mutex
	written protocol.Written
}

func (r *Report) add(w protocol.Written) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.written = r.written.Plus(w)
}

// Written returns what the threads that have finished wrote.
func (r *Report) Written() protocol.Written {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.written
}

// Stream writes one thread's input, which has the given columns.
func Stream(env driver.Env, op *protocol.Write, columns []types.Type, fs storage.FS, report *Report, input driver.Stream) (driver.Stream, error) {
	s := &sink{op: op, report: report, place: place{fs: fs, prefix: op.Target.Prefix}}
	if op.Values != nil {
		var err error
		if s.data, err = newFile(env, &s.place, op.Target.Columns, writer.Options{Fields: op.Target.Fields}); err != nil {
			return nil, err
		}
		var added []types.Type
		for _, c := range op.Values {
			added = append(added, columns[c])
		}
		s.selector, s.rows = frame.NewSelector(env.Bundle, added), frame.Scratch[int32](env.Bundle, env.Bundle.Rows())
	}
	if op.Removes >= 0 {
		var err error
		if s.deletes, err = newDeletes(env, &s.place, op.Target.Paths); err != nil {
			return nil, err
		}
	}
	return work.Transform(input, s), nil
}

type sink struct {
	op     *protocol.Write
	report *Report
	place  place

	data     *file
	deletes  *deletes
	selector *frame.Selector
	rows     []int32
	values   frame.Frame
	in       *frame.Frame
}

func (s *sink) Push(f *frame.Frame) error {
	s.in = f
	return nil
}

func (s *sink) Pull(turn *work.Turn, ended bool) (driver.Step, error) {
	f, ctx := s.in, turn.Context()
	if s.in = nil; ended {
		return work.Done[*frame.Frame](), s.finish(ctx)
	} else if f == nil {
		return work.More[*frame.Frame](), nil
	}
	s.place.written.Rows += int64(f.Len)
	if s.data != nil {
		if err := s.add(ctx, f); err != nil {
			return driver.Step{}, err
		}
	}
	if s.deletes != nil {
		if err := s.deletes.add(ctx, f.Columns[s.op.Removes]); err != nil {
			return driver.Step{}, err
		}
	}
	if s.op.Passes {
		return work.Emit(f), nil
	}
	return work.More[*frame.Frame](), nil
}

func (s *sink) add(ctx context.Context, f *frame.Frame) error {
	added, err := s.added(f)
	if err != nil || added.Len == 0 {
		return err
	}
	if err := added.Load(); err != nil {
		return err
	}
	if err := checkConstraints(&s.op.Target, added); err != nil {
		return err
	}
	if err := s.data.write(ctx, added); err != nil || s.data.encoder.Size() < fileBytes {
		return err
	}
	return s.data.finish(ctx, protocol.WrittenFile{})
}

func (s *sink) added(f *frame.Frame) (*frame.Frame, error) {
	s.values.Len, s.values.Columns = f.Len, s.values.Columns[:0]
	for _, c := range s.op.Values {
		s.values.Columns = append(s.values.Columns, f.Columns[c])
	}
	if s.op.Adds < 0 {
		return &s.values, nil
	}
	adds, n := f.Columns[s.op.Adds], 0
	if err := adds.Load(); err != nil {
		return nil, err
	}
	for i, add := range frame.Values[uint8](adds) {
		s.rows[n] = int32(i)
		n += kernel.Bit(add != 0 && adds.Valid.Has(i))
	}
	if n == f.Len {
		return &s.values, nil
	}
	return s.selector.Select(s.values.Columns, s.rows[:n]), nil
}

func checkConstraints(target *protocol.Target, f *frame.Frame) error {
	for c, field := range target.Fields {
		v, name := f.Columns[c], target.Columns[c].Name
		for i := 0; field.Required && v.Valid != nil && i < f.Len; i++ {
			if !v.Valid.Has(i) {
				return sqlerr.NullValue(target.Table, name)
			}
		}
		if limit := target.MaxLengths[c]; limit > 0 {
			views := frame.Values[frame.View](v)
			for i := range views {
				if views[i].Len() > limit && v.Valid.Has(i) && utf8.RuneCount(views[i].Bytes()) > limit {
					return sqlerr.New(sqlerr.TooLong, "a value is too long for column %q of table %q, which takes %d characters", name, target.Table, limit)
				}
			}
		}
	}
	return nil
}

func (s *sink) finish(ctx context.Context) error {
	if s.data != nil {
		if err := s.data.finish(ctx, protocol.WrittenFile{}); err != nil {
			return err
		}
	}
	if s.deletes != nil {
		if err := s.deletes.flush(ctx); err != nil {
			return err
		}
	}
	s.report.add(s.place.written)
	return nil
}

func (s *sink) Close() {
	if s.data != nil {
		s.data.close()
	}
	if s.deletes != nil {
		s.deletes.close()
	}
}
