package scan

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A feed gives one thread's frames before they are filtered.
type feed struct {
	scan   *Shared
	reader format.Reader
	added  *addedColumns
	// deletes is nil if there are none. held is a frame that waits for them to be read.
	deletes     *deletes
	held        *frame.Frame
	reservation *memory.Reservation
	startMorsel func(int64)

	// split is the number of the split that is being read, if inSplit. announced says that it has given a frame.
	split              int
	inSplit, announced bool
	closed             bool
}

func newFeed(s *Shared, env driver.Env) (*feed, error) {
	files, err := s.formats.Named(s.op.Format)
	if err != nil {
		return nil, err
	}
	f := &feed{scan: s, added: newAddedColumns(env.Bundle, s), startMorsel: env.StartMorsel}
	if len(s.op.DeleteSplits) > 0 {
		if f.deletes, err = newDeletes(s, env); err != nil {
			return nil, err
		}
	}
	f.reservation = env.Reserve(memory.Spec{Name: "scan buffers", Budget: memory.Bundles, Minimum: s.op.BufferBytes})
	f.reader = files.NewReader(env.Bundle, s.inner, f.reservation)
	return f, nil
}

func (f *feed) Next(turn *work.Turn) (driver.Step, error) {
	for {
		if f.inSplit {
			step, err := f.read(turn)
			if err != nil || step.Outcome != work.Finished {
				return step, err
			}
			f.inSplit = false
		} else if more, err := f.advance(turn.Context()); !more || err != nil {
			f.Close()
			return work.Done[*frame.Frame](), err
		}
		if !f.inSplit && turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
}

// read steps through the current split.
func (f *feed) read(turn *work.Turn) (driver.Step, error) {
	for {
		if f.held == nil {
			step, err := f.reader.Next(turn)
			if err != nil || step.Outcome != work.Result {
				return step, err
			}
			f.held = f.added.to(step.Value, f.reader.Position())
		}
		live := work.Emit(f.held)
		if f.deletes != nil {
			var err error
			if live, err = f.deletes.apply(turn, f.held, f.added.file, f.reader.Position()); err != nil || live.Outcome != work.Result {
				return live, err
			}
		}
		if f.held = nil; live.Value != nil {
			f.announce()
			return live, nil
		}
		if turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
}

func (f *feed) announce() {
	if !f.announced {
		f.announced = true
		f.startMorsel(int64(f.split))
	}
}

// advance passes over a split or starts on one. It reports false at the end.
func (f *feed) advance(ctx context.Context) (more bool, err error) {
	scan := f.scan
	next := int(scan.next.Add(1)) - 1
	if next >= len(scan.splits) || scan.matchesNothing() {
		return false, nil
	}
	f.split = scan.splits[next]
	split := scan.op.Splits[f.split]
	f.added.file = int(split.File)
	if !f.wanted(nil) {
		return true, nil
	}
	f.inSplit, f.announced = true, false
	return true, f.reader.Start(ctx, split, f.wanted)
}

// wanted judges rows of the current file by what the format knows of them, if anything.
func (f *feed) wanted(inFile format.Statistics) bool {
	return f.scan.mayMatch(statistics{f.added, inFile})
}

// Close is also called at the end of the input, so that the operators above can use the memory.
func (f *feed) Close() {
	if f.closed {
		return
	}
	f.closed = true
	f.reader.Close()
	f.reservation.Close()
	if f.deletes != nil {
		f.deletes.close()
	}
}
