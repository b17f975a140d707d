package parquet

import (
	"context"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A Reader turns row groups into frames for one thread. The frames' columns are lazy: a page is read
// only once a row of it is loaded. A frame never crosses the end of a flat column's page, so that values
// can be borrowed from the pages where they lie.
type Reader struct {
	workspace
	footers *Footers
	scan    *protocol.Scan
	out     *frame.Frame
	// cursors has one for each of a binding's leaves. Each column is loaded by one of flat, or by one of assemblies.
	cursors    []cursor
	flat       []*cursor
	assemblies []*assembly
	loaders    []frame.Loader
	// lazyBytes is the most that one nested column may have to borrow for having been lazy.
	lazyBytes float64
	// picks is scratch with an entry for each row of the bundle. maxRows is the most in a frame of this group.
	picks   []int32
	maxRows int

	ctx    context.Context
	file   *File
	split  protocol.Split
	pruner pruner
	// patience runs while a nested row is refused memory.
	patience memory.Patience
	// The current frame is the group's rows from start up to end. The file has firstRow rows before the group.
	start, end, rows, firstRow int64

	layout       layout
	arena        []byte
	input        buffer
	headers      *thrift
	decompressor decompressor
	// decoders is what has been charged for each codec.
	decoders [codecCount]int64
	pageTime time.Duration
}

// NewReader implements format.Format. Closing the reservation frees all the memory that the Reader holds.
func (p parquetFormat) NewReader(b *frame.Bundle, scan *protocol.Scan, reservation *memory.Reservation) format.Reader {
	columns, leaves, nested := make([]types.Type, len(scan.Columns)), 0, 0
	for i, c := range scan.Columns {
		columns[i], leaves, nested = c.Type, leaves+leafCount(c.Type), nested+kernel.Bit(c.Type.IsNested())
	}
	r := &Reader{
		workspace: workspace{reservation: reservation, integers: frame.Scratch[int32](b, b.Rows())},
		footers:   p.footers, scan: scan, out: frame.New(b, columns), cursors: make([]cursor, leaves),
		picks: frame.Scratch[int32](b, b.Rows()), headers: newHeaderReader(),
		lazyBytes: float64(p.footers.pool.Capacity() / lazyShare / int64(max(nested, 1))),
	}
	r.input.memory = &r.workspace
	r.pruner.init(b, scan)
	free := r.cursors
	for i, c := range scan.Columns {
		own := free[:leafCount(c.Type)]
		if free = free[len(own):]; c.Type.IsNested() {
			a := &assembly{position: i}
			a.init(r, b, c.Name, own, max(frame.MaxBytes/2/nested, minAssemblyBytes))
			r.assemblies, r.loaders = append(r.assemblies, a), append(r.loaders, a)
		} else {
			own[0].init(r, b, b.Rows())
			r.flat, r.loaders = append(r.flat, &own[0]), append(r.loaders, &own[0])
		}
	}
	return r
}

// Start implements format.Reader.
func (r *Reader) Start(ctx context.Context, split protocol.Split, wanted func(format.Statistics) bool) (err error) {
	if r.file == nil || r.split.File != split.File {
		r.Close()
		if r.file, err = r.footers.Open(ctx, r.scan.Files[split.File], r.scan); err != nil {
			return err
		}
	}
	f, group := r.file, int(split.Group)
	r.ctx, r.split, r.firstRow, r.start, r.end, r.rows = ctx, split, sum(f.rows[:group]), 0, 0, 0
	if ok, err := r.pruner.judgeGroup(f, group, wanted); !ok || err != nil {
		return err
	}
	r.rows = f.rows[group]
	r.input.assign(nil)
	for i := range r.cursors {
		r.cursors[i].start(f, group, &f.leaves[i])
	}
	for _, a := range r.assemblies {
		a.begin(&f.parts[a.position])
	}
	if err := r.layout.plan(ctx, f, group, r.headers, r.scan.Frugal); err != nil {
		return err
	}
	return format.Within(f.entry.key.Path, r.carve())
}

// Position implements format.Reader.
func (r *Reader) Position() int64 { return r.firstRow + r.start }

// Close implements format.Reader.
func (r *Reader) Close() {
	if r.file != nil {
		r.file.Close()
		r.file = nil
	}
}

// Next implements format.Reader.
func (r *Reader) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	for r.ctx = turn.Context(); r.end < r.rows && r.end >= r.pruner.end; {
		if ok, err := r.pruner.judgeFrom(r.end); err != nil {
			return work.Done[*frame.Frame](), err
		} else if ok {
			break
		}
		if r.end = r.pruner.end; turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
	if r.end == r.rows {
		return work.Done[*frame.Frame](), nil
	}
	err := r.nextFrame()
	if wait := r.patience.Wait(r.ctx, err); wait != nil {
		r.end = r.start
		return work.Await[*frame.Frame](wait), nil
	}
	return work.Emit(r.out), err
}

func (r *Reader) nextFrame() (err error) {
	r.start, r.end = r.end, min(r.pruner.end, r.end+int64(r.maxRows))
	for _, c := range r.flat {
		if r.start >= c.pageEnd {
			if err := c.moveTo(r.start); err != nil {
				return r.file.blame(c.column.name, err)
			}
		}
		r.end = min(r.end, c.pageEnd, r.start+c.batchLimit)
	}
	for _, a := range r.assemblies {
		if r.end, err = a.fit(r.start, r.end); err != nil {
			return err
		}
	}
	r.out.Len = int(r.end - r.start)
	for i, v := range r.out.Columns {
		v.SetLazy(r.loaders[i], r.out.Len)
	}
	return nil
}
