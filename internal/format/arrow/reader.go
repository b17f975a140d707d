package arrow

import (
	"context"
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const maxPieceRows = 32 * frame.MaxRows

// pieceBytes is the room for the arrays of a range of rows. A single row may borrow more.
func pieceBytes(f *file) int64 { return memory.RoundUp(2<<20 + int64(f.schema.fields)*8*padding) }

type reader struct {
	format    *Format
	scan      *protocol.Scan
	memory    *account
	frameRows int

	// The first file's pipeline lies in the scan's reservation. One for files of other types borrows otherMemory.
	first, other, pipeline *pipeline
	otherMemory            *memory.Reservation
	reserve                func(memory.Spec) *memory.Reservation

	loader
	binding         *binding
	codec           decompressor
	piece, unpacked arena

	// batch holds the file's rows from batchStart up to batchEnd. It is nil if they were passed over.
	batch                *batch
	batchHeap            int64
	batchStart, batchEnd int64
	// The last frame began at position, and the next begins at row. The piece and the split end before the others.
	position, row, pieceEnd, splitEnd int64
	pieceRows                         int64
}

// NewReader implements format.Format. The vectors depend on each file's types, so they come from the reservation.
func (f *Format) NewReader(b *frame.Bundle, scan *protocol.Scan, reservation *memory.Reservation) format.Reader {
	r := newReader(b, scan, reservation, f.pool.Reserve)
	r.format = f
	return r
}

func newReader(b *frame.Bundle, scan *protocol.Scan, reservation *memory.Reservation, reserve func(memory.Spec) *memory.Reservation) *reader {
	r := &reader{scan: scan, memory: &account{Reservation: reservation}, reserve: reserve, frameRows: min(b.Rows(), frameRows(scan))}
	r.codec.memory, r.piece.memory, r.unpacked.memory, r.arena = r.memory, r.memory, r.memory, &r.piece
	return r
}

func (r *reader) Start(ctx context.Context, split protocol.Split, _ func(format.Statistics) bool) error {
	r.memory.ctx = ctx
	name := r.scan.Files[split.File]
	if r.row < r.pieceEnd { // the last split was left early, and its piece with it
		r.first, r.other, r.pipeline = nil, nil, nil
	}
	if r.pipeline == nil || r.file.File != name || split.Start < r.batchStart {
		if err := r.open(name); err != nil {
			return err
		}
	}
	r.row, r.pieceEnd, r.splitEnd = split.Start, split.Start, split.End
	if r.file.footer == nil || split.Group == withinBatch {
		return nil
	}
	return guard(name.Path, func() error { return r.jumpTo(int64(split.Group)) })
}

func (r *reader) open(name protocol.File) (err error) {
	r.closeFile()
	if r.file, err = openFile(r.format.fs, name, r.memory); err != nil {
		return err
	}
	return guard(name.Path, r.bindFile)
}

func (r *reader) bindFile() (err error) {
	r.piece.blockBytes, r.batchStart, r.batchEnd = pieceBytes(r.file), 0, 0
	if r.binding, err = bind(r.file, r.scan); err != nil {
		return err
	}
	if r.dictionaries, err = newDictionaries(r.file, r.binding.wanted); err != nil {
		return err
	}
	return r.choosePipeline()
}

func (r *reader) choosePipeline() (err error) {
	switch {
	case r.first == nil:
		r.first, err = newPipeline(frame.NewBundle(r.memory.Reservation, r.frameRows), r.binding)
		r.pipeline = r.first
	case r.first.sameAs(r.binding):
		r.pipeline = r.first
	case r.other != nil && r.other.sameAs(r.binding):
		r.pipeline = r.other
	default:
		err = memory.Retry(r.memory.ctx, memory.ShortWait, func() (err error) {
			if r.otherMemory != nil {
				r.otherMemory.Withdraw()
			}
			r.otherMemory = r.reserve(memory.Spec{Name: "Arrow columns", Budget: memory.Bundles})
			r.other, err = newPipeline(frame.NewBundle(r.otherMemory, r.frameRows), r.binding)
			return err
		})
		r.pipeline = r.other
	}
	return err
}

// jumpTo makes a batch in a file's footer the next, once the dictionaries have been noted. It begins at row.
func (r *reader) jumpTo(batch int64) error {
	dictionaries := int64(len(r.file.dictionaryBlocks) / blockBytes)
	for r.file.next < dictionaries {
		if err := r.advance(); err != nil {
			return err
		}
	}
	r.dropBatch()
	r.file.next, r.batchStart, r.batchEnd = dictionaries+batch, r.row, r.row
	return nil
}

func (r *reader) Next(turn *work.Turn) (step work.Step[*frame.Frame], err error) {
	step = work.Pause[*frame.Frame]()
	err = guard(r.file.Path, func() (err error) {
		for out := (*frame.Frame)(nil); err == nil; {
			switch {
			case r.row >= r.splitEnd:
				step = work.Done[*frame.Frame]()
				return nil
			case r.row >= r.batchEnd:
				err = r.advance()
			case r.row == r.pieceEnd:
				err = r.loadPiece()
			default:
				if out, err = r.pipeline.next(turn); out != nil && err == nil {
					step, r.position, r.row = work.Emit(out), r.row, r.row+int64(out.Len)
					return nil
				}
			}
			if turn.Over() {
				break
			}
		}
		return err
	})
	return step, err
}

// advance takes the next message. A batch that lies before row is passed over.
func (r *reader) advance() error {
	r.dropBatch()
	m, err := r.file.nextMessage()
	switch {
	case err != nil:
		return err
	case m.kind == 0:
		return corrupt("it has fewer rows than when the query began")
	case m.kind == dictionaryMessage:
		return r.dictionaries.note(m)
	}
	rows, err := rowsOf(m.header)
	if r.batchStart, r.batchEnd = r.batchEnd, r.batchEnd+rows; err != nil || r.batchEnd <= r.row {
		return err
	}
	heap := int64(min(bufferCount(m.header), maxBuffers)) * bufferHeap
	if err := r.memory.Grow(heap); err != nil {
		return err
	}
	r.batchHeap = heap
	if r.batch, err = r.file.readBatch(m, m.header, r.file.fields, r.binding.wanted); err != nil {
		return err
	}
	all, _, _ := r.batch.sizes()
	r.pieceRows = min(maxPieceRows, 1+int64(0.75*float64(r.piece.blockBytes)/float64(all+1)*float64(rows)))
	if err := r.dictionaries.update(&r.codec); err != nil {
		return err
	}
	return r.codec.unpack(r.file, r.batch, &r.unpacked)
}

// loadPiece hands the pipeline the next rows, unless they do not fit. Then fewer are tried next time.
func (r *reader) loadPiece() error {
	rows := min(r.pieceRows, r.batchEnd-r.row, r.splitEnd-r.row)
	if rows > int64(r.frameRows) && r.row+rows < min(r.batchEnd, r.splitEnd) {
		rows -= rows % int64(r.frameRows)
	}
	r.piece.reset()
	r.piece.bounded = rows > 1
	arrays := make([]arrow.Array, len(r.binding.places))
	for i, place := range r.binding.places {
		data, err := r.load(r.batch.columns[place], r.row-r.batchStart, rows)
		if errors.Is(err, errFull) {
			r.pieceRows = rows / 2
			return nil
		} else if err != nil {
			return format.Within(fmt.Sprintf("column %q, in rows %d to %d", r.file.fields[place].name, r.row+1, r.row+rows), err)
		}
		arrays[i] = array.MakeFromData(data)
	}
	r.pipeline.pieces.batch = array.NewRecordBatch(r.binding.schema, arrays, rows)
	r.pieceEnd, r.pieceRows = r.row+rows, min(maxPieceRows, r.pieceRows+r.pieceRows/8+1)
	return nil
}

func (r *reader) dropBatch() {
	r.unpacked.free()
	r.memory.Shrink(r.batchHeap)
	r.batch, r.batchHeap = nil, 0
}

func (r *reader) Position() int64 { return r.position }

func (r *reader) closeFile() {
	if r.file == nil {
		return
	}
	if r.dropBatch(); r.dictionaries != nil {
		r.dictionaries.clear()
	}
	r.file.close()
	r.file, r.dictionaries, r.pipeline = nil, nil, nil
}

func (r *reader) Close() {
	r.closeFile()
	if r.codec.close(); r.otherMemory != nil {
		r.otherMemory.Close()
	}
}
