package scan

import (
	"bytes"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/prune"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	// windowFiles is the most files with deletes in one window.
	windowFiles = 256
	// knownCodes is how many of a dictionary's paths are remembered.
	knownCodes = 512
	noFile     = -1
)

// deletes takes the rows that position-delete files name out of one thread's frames.
// It reads them a window at a time, when a frame comes that the last window does not cover.
type deletes struct {
	op       *protocol.Scan
	reader   format.Reader
	buffers  *memory.Reservation
	bitmaps  *memory.Reservation
	selector *frame.Selector
	rows     []int32

	window window
	// files has the window's files by the paths that deletes use.
	files map[string]int
	// unread are the splits still to go into the window. If reading, the reader is in the first.
	unread  []protocol.Split
	reading bool
	// known has the files that codes of one dictionary stand for.
	dictionary uint64
	known      []knownCode
}

type knownCode struct{ code, file int32 }

func newDeletes(s *Shared, env driver.Env) (*deletes, error) {
	scan := s.op.DeleteScan()
	files, err := s.formats.Named(scan.Format)
	if err != nil {
		return nil, err
	}
	b := env.Bundle
	d := &deletes{
		op: s.op, selector: frame.NewSelector(b, s.types), rows: frame.Scratch[int32](b, b.Rows()),
		buffers: env.Reserve(memory.Spec{Name: "buffers for delete files", Budget: memory.Bundles, Minimum: scan.BufferBytes}),
		bitmaps: env.Reserve(memory.Spec{Name: "deleted rows", Budget: memory.Bundles, Minimum: windowBytes}),
		files:   map[string]int{}, known: frame.Scratch[knownCode](b, knownCodes),
	}
	d.reader = files.NewReader(b, scan, d.buffers)
	return d, nil
}

// apply gives the live rows of a frame that starts at a position in a file, or nil if there is none.
// If the step is no result, it must be called again with the same frame.
func (d *deletes) apply(turn *work.Turn, f *frame.Frame, file int, position int64) (driver.Step, error) {
	if len(d.op.DeletesOf[file]) == 0 {
		return work.Emit(f), nil
	}
	first := rowID(file, position)
	if !d.window.covers(first, f.Len) {
		if err := d.moveWindow(file, first); err != nil {
			return driver.Step{}, err
		}
	}
	if step, err := d.fill(turn); err != nil || step.Outcome != work.Finished {
		return step, err
	}
	switch live := d.window.live(first, f.Len, d.rows); len(live) {
	case f.Len:
		return work.Emit(f), nil
	case 0:
		return work.Emit[*frame.Frame](nil), nil
	default:
		return work.Emit(d.selector.Select(f.Columns, live)), nil
	}
}

// moveWindow starts an empty window at a row of a file, and lists the splits that may add to it.
func (d *deletes) moveWindow(file int, start int64) error {
	if d.window.words == nil {
		page, err := d.bitmaps.Alloc(windowBytes)
		if err != nil {
			return err
		}
		d.window.words = kernel.As[uint64](page)
	}
	clear(d.files)
	needed := make([]bool, len(d.op.Deletes))
	for ; file < len(d.op.Files) && len(d.files) < windowFiles; file++ {
		if len(d.op.DeletesOf[file]) > 0 {
			d.files[d.recordedPath(file)] = file
		}
		for _, index := range d.op.DeletesOf[file] {
			needed[index] = true
		}
	}
	d.window.reset(start, rowID(file, 0))
	d.unread = slices.DeleteFunc(slices.Clone(d.op.DeleteSplits), func(split protocol.Split) bool { return !needed[split.File] })
	return nil
}

func (d *deletes) recordedPath(file int) string {
	if len(d.op.RecordedPaths) > 0 {
		return d.op.RecordedPaths[file]
	}
	return d.op.Files[file].Path
}

// fill steps through the unread splits. It gives no result.
func (d *deletes) fill(turn *work.Turn) (driver.Step, error) {
	for len(d.unread) > 0 {
		if !d.reading {
			d.reading, d.dictionary = true, 0
			if err := d.reader.Start(turn.Context(), d.unread[0], d.wanted); err != nil {
				return driver.Step{}, err
			}
		}
		step, err := d.reader.Next(turn)
		switch {
		case err != nil:
		case step.Outcome == work.Result:
			err = d.add(step.Value)
		case step.Outcome == work.Finished:
			d.reading, d.unread = false, d.unread[1:]
		default:
			return step, nil
		}
		if err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
	return work.Done[*frame.Frame](), nil
}

// wanted reports false only if some deletes name no row in the window.
func (d *deletes) wanted(stats format.Statistics) bool {
	paths, positions := stats.Bounds(protocol.DeletedPath), stats.Bounds(protocol.DeletedPosition)
	for path, file := range d.files {
		low, high := max(0, d.window.start-rowID(file, 0)), d.window.end-1-rowID(file, 0)
		if low <= high && prune.Overlaps(types.Text, paths, types.TextValue(path), types.TextValue(path)) &&
			prune.Overlaps(types.Int64, positions, types.IntValue(low), types.IntValue(high)) {
			return true
		}
	}
	return false
}

// add puts a frame of deletes into the window. Their positions are not read unless they are in one of its files.
func (d *deletes) add(f *frame.Frame) error {
	paths, positions := f.Columns[protocol.DeletedPath], f.Columns[protocol.DeletedPosition]
	if err := d.load(paths); err != nil {
		return err
	}
	var values []int64
	for start := 0; start < f.Len; {
		file, end := d.run(paths, start)
		if file != noFile && values == nil {
			if err := d.load(positions); err != nil {
				return err
			}
			values = frame.Values[int64](positions)
			if i := slices.IndexFunc(values, func(position int64) bool { return position>>protocol.PositionBits != 0 }); i >= 0 {
				return sqlerr.New(sqlerr.Corrupt, "%s: the delete file names the impossible position %d", d.current(), values[i])
			}
		}
		if file != noFile {
			d.window.add(rowID(file, 0), values[start:end])
		}
		start = end
	}
	return nil
}

func (d *deletes) current() string { return d.op.Deletes[d.unread[0].File].Path }

func (d *deletes) load(column *frame.Vector) error {
	if err := column.Load(); err != nil {
		return err
	}
	for row := 0; column.Valid != nil && row < column.Len(); row++ {
		if !column.Valid.Has(row) {
			return sqlerr.New(sqlerr.Corrupt, "%s: the delete file has a NULL for a path or a position", d.current())
		}
	}
	return nil
}

// run returns the file that a row of deletes names, and where the rows that repeat its path end.
func (d *deletes) run(paths *frame.Vector, start int) (file, end int) {
	end = start + 1
	dictionary, codes := paths.Codes()
	if dictionary == nil {
		views := frame.Values[frame.View](paths)
		for end < len(views) && bytes.Equal(views[end].Bytes(), views[start].Bytes()) {
			end++
		}
		return d.fileAt(views[start].Bytes()), end
	}
	code := codes[start]
	for end < len(codes) && codes[end] == code {
		end++
	}
	if d.dictionary != dictionary.ID {
		d.dictionary = dictionary.ID
		for i := range d.known {
			d.known[i].code = -1
		}
	}
	known := &d.known[code%knownCodes]
	if known.code != code {
		*known = knownCode{code, int32(d.fileAt(frame.Values[frame.View](dictionary.Values)[code].Bytes()))}
	}
	return int(known.file), end
}

// fileAt returns the window's file with the given path, if the delete file that is being read applies to it.
func (d *deletes) fileAt(path []byte) int {
	file, ok := d.files[string(path)]
	if !ok || rowID(file, 0) >= d.window.end || !slices.Contains(d.op.DeletesOf[file], d.unread[0].File) {
		return noFile
	}
	return file
}

func (d *deletes) close() {
	d.reader.Close()
	d.buffers.Close()
	d.bitmaps.Close()
}
