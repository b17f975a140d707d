package json

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// nestedFrameBytes bounds the JSON of a frame that has nested columns, whose values can be several times as long.
const nestedFrameBytes = 128 << 10

type reader struct {
	converter
	fs      storage.FS
	scan    *protocol.Scan
	out     *frame.Frame
	columns []column
	// keys is nil unless the rows are records. slots has a token for each column of each row.
	keys              *keyTable
	slots             []token
	maxRows, maxBytes int

	// A split's positions count on from the offset of its first row.
	position, nextPosition int64
}

// NewReader implements format.Format.
func (f *Format) NewReader(b *frame.Bundle, scan *protocol.Scan, reservation *memory.Reservation) format.Reader {
	options := scan.JSON
	r := &reader{fs: f.fs, scan: scan, out: &frame.Frame{}, maxRows: b.Rows(), maxBytes: bufferBytes}
	in := &input{options: options, memory: reservation}
	r.converter = converter{input: in, moments: newMoments(options), store: store{input: in}}
	r.slots = frame.Scratch[token](b, b.Rows()*len(scan.Columns))
	fields := make(map[string]protocol.JSONField, len(options.Columns))
	for _, field := range options.Columns {
		fields[field.Name] = field
	}
	slots := map[string]int{}
	for i, wanted := range scan.Columns {
		c := column{decoder: newDecoder(b, wanted.Type, fields[wanted.Name], options), reader: r, slot: i}
		if c.physical == types.PhysView {
			c.views, c.converted = frame.Scratch[frame.View](b, b.Rows()), frame.Scratch[uint64](b, (b.Rows()+63)/64)
		}
		if wanted.Type.IsNested() {
			r.maxBytes = nestedFrameBytes
		}
		if earlier, repeated := slots[wanted.Name]; repeated {
			c.slot = earlier
		}
		slots[wanted.Name] = c.slot
		r.columns, r.out.Columns = append(r.columns, c), append(r.out.Columns, frame.NewVector(b, wanted.Type))
	}
	if options.Records {
		r.keys = newKeyTable(b, options)
		for _, field := range options.Columns {
			slot, wanted := slots[field.Name]
			if !wanted {
				slot = unwanted
			}
			r.keys.add(b, field.Key, slot)
		}
	}
	return r
}

func (r *reader) Start(ctx context.Context, split protocol.Split, _ func(format.Statistics) bool) error {
	file := r.scan.Files[split.File]
	if r.ctx = ctx; r.source == nil || r.file != file || r.source.Compressed() {
		if err := r.open(ctx, r.fs, file); err != nil {
			return err
		}
	}
	r.seek(split.Start, split.End, protocol.JSONLayout(split.Group))
	r.nextPosition = -1
	return nil
}

func (r *reader) Next(turn *work.Turn) (work.Step[*frame.Frame], error) {
	r.store.reset()
	r.builder = nested.Builder{Alloc: r.store.extend}
	for {
		if err := r.gather(); err != nil {
			return work.Step[*frame.Frame]{}, err
		}
		if r.out.Len > 0 {
			break
		}
		if r.state == finished {
			return work.Done[*frame.Frame](), nil
		}
		if err := r.fill(); err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
	r.position, r.nextPosition = r.nextPosition, r.nextPosition+int64(r.out.Len)
	for i, v := range r.out.Columns {
		clear(r.columns[i].converted)
		v.SetLazy(&r.columns[i], r.out.Len)
	}
	return work.Emit(r.out), nil
}

// gather notes the tokens of as many rows as lie in the window and make a frame.
func (r *reader) gather() error {
	width, end := len(r.columns), r.next+r.maxBytes
	for r.out.Len = 0; r.out.Len < r.maxRows && (r.next < end || r.out.Len == 0); r.out.Len++ {
		slots := r.slots[r.out.Len*width:][:width]
		row, err := r.row(r.keys, slots)
		if row == (token{}) {
			return err
		}
		if r.nextPosition < 0 {
			r.nextPosition = r.offset + int64(row.start)
		}
		switch first := r.at(int(row.start)); {
		case r.keys == nil:
			for i := range slots {
				slots[i] = row
			}
		case first == '{':
			if r.keys.problem != 0 {
				return r.keyError(r.keys, "")
			}
		case first == 'n':
			clear(slots)
		case r.options.IgnoreErrors:
			r.out.Len--
		default:
			return r.errorAt(int(row.start), sqlerr.BadData, "the row %s is not an object", excerpt(r.bytes(row))).
				WithHint("pass records => false to read each row as one value, or ignore_errors => true to skip it")
		}
	}
	return nil
}

func (r *reader) Position() int64 { return r.position }

func (r *reader) Close() { r.closeFile() }
