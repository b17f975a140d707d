package driver

import (
	"errors"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Map applies compute to each frame of source, and drops nil and empty results. Where compute fails
// with frame.ErrFull it is applied to ever smaller pieces of the frame instead. columns, the source's
// types, may be nil if compute makes no strings.
func Map(b *frame.Bundle, source Stream, columns []types.Type, compute func(*frame.Frame) (*frame.Frame, error)) Stream {
	return work.Transform(source, &mapper{pieces: NewPieces(b, columns), compute: compute})
}

type mapper struct {
	pieces  *Pieces
	compute func(*frame.Frame) (*frame.Frame, error)
}

func (m *mapper) Push(f *frame.Frame) error {
	m.pieces.Reset(f)
	return nil
}

func (m *mapper) Pull(turn *work.Turn, _ bool) (Step, error) {
	for m.pieces.More() {
		var out *frame.Frame
		wait, err := m.pieces.Next(turn, func(piece *frame.Frame) (err error) {
			out, err = m.compute(piece)
			return err
		})
		switch {
		case err != nil:
			return Step{}, err
		case wait != nil:
			return work.Await[*frame.Frame](wait), nil
		case out != nil && out.Len > 0:
			return work.Emit(out), nil
		case m.pieces.More() && turn.Over():
			return work.Pause[*frame.Frame](), nil
		}
	}
	return work.More[*frame.Frame](), nil
}

func (*mapper) Close() {}

// Pieces walks a frame in pieces small enough for the strings computed from each to fit in a frame.
// Nearly always that is the whole frame at once.
type Pieces struct {
	selector    *frame.Selector
	whole       *frame.Frame
	start, size int
	patience    memory.Patience
}

// NewPieces is for frames of the given columns.
func NewPieces(b *frame.Bundle, columns []types.Type) *Pieces {
	return &Pieces{selector: frame.NewSelector(b, columns), size: b.Rows()}
}

// Reset starts on a frame.
func (p *Pieces) Reset(f *frame.Frame) {
	p.whole, p.start, p.size = f, 0, min(2*p.size, frame.MaxRows)
}

// More reports whether rows are left.
func (p *Pieces) More() bool { return p.whole != nil }

// Next calls compute with the next piece, and again with half of it while that gives frame.ErrFull.
// If a single row is refused memory that others hold, it returns what to wait on. After that,
// and after an error, the same piece comes next.
func (p *Pieces) Next(turn *work.Turn, compute func(piece *frame.Frame) error) (wait <-chan struct{}, err error) {
	for {
		piece, end := p.whole, min(p.start+p.size, p.whole.Len)
		if end-p.start < piece.Len {
			piece = p.selector.Select(piece.Columns, frame.Range(p.start, end))
		}
		err := compute(piece)
		if errors.Is(err, frame.ErrFull) && piece.Len > 1 {
			p.size = piece.Len / 2
			continue
		}
		if wait := p.patience.Wait(turn.Context(), err); wait != nil {
			return wait, nil
		} else if err != nil {
			return nil, err
		}
		if p.start = end; end == p.whole.Len {
			p.whole = nil
		}
		return nil, nil
	}
}
