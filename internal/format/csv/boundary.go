package csv

import (
	"context"
	"errors"
	"io"
	"slices"
)

// seek moves to the first row that starts at or after an offset, or to the limit. A row is known to start at known.
//
// Whether a line break is in quotes depends on all the text before it, but seldom on much. So the state machine is run
// over the text just before the offset from every state at once. Where the runs meet, the state is certain. A run also ends
// when its row passes the longest that is allowed: were it the true one, an earlier split would fail. If the runs
// differ still, more text is taken, at worst all the way back to known.
func (s *scanner) seek(ctx context.Context, known, offset int64) error {
	if offset == known {
		s.moveTo(offset)
		return nil
	}
	// Starting a byte early finds a row that begins at the offset itself, and shows whether it follows a CR.
	offset--
	for back := min(leastRead, int64(s.maxLine)); ; back = s.widen(back) {
		walks, err := s.walkTo(ctx, known, max(known, offset-back), offset)
		switch {
		case err != nil:
			return err
		case len(walks) == 0:
			return s.tooLong(ctx, offset)
		case len(walks) == 1:
			return s.finishRow(ctx, offset, walks[0].state)
		}
	}
}

// widen returns how far to look back next. It stops once at what settles a file that has no quotes.
func (s *scanner) widen(back int64) int64 {
	if settles := int64(s.maxLine) + 1; back < settles {
		return min(32*back, settles)
	}
	return 8 * back
}

// walkTo returns the states that the text may be in at an offset, judging by what follows from.
func (s *scanner) walkTo(ctx context.Context, known, from, offset int64) ([]walk, error) {
	walks := []walk{{state: atLine, lineStart: from}}
	for first := atField; first < states && from > known; first++ {
		if s.reaches(first) {
			walks = append(walks, walk{state: first, lineStart: from})
		}
	}
	// The first piece is short, since most walks meet in it. The others stay in the processor's cache for a second walk.
	for size := int64(leastRead); from < offset; size = windowBytes / 2 {
		piece := s.text[:min(size, offset-from)]
		if err := s.readPiece(ctx, piece, from); err != nil {
			return nil, err
		}
		end, left := from+int64(len(piece)), walks[:0]
		for _, w := range walks {
			w = s.advance(w, piece, from)
			if end-w.lineStart > int64(s.maxLine) {
				continue
			}
			if met := slices.IndexFunc(left, func(other walk) bool { return other.state == w.state }); met >= 0 {
				left[met].lineStart = max(left[met].lineStart, w.lineStart)
			} else {
				left = append(left, w)
			}
		}
		walks, from = left, end
	}
	return walks, nil
}

// reaches reports whether any text can bring the dialect to a state.
func (s *syntax) reaches(to state) bool {
	switch to {
	case inQuotes, atClose, pastClose:
		return s.Quote != 0
	case atEscape:
		return s.Quote != 0 && s.Escape != 0
	case inComment:
		return s.Comment != 0
	}
	return true
}

func (s *scanner) readPiece(ctx context.Context, piece []byte, offset int64) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if _, err := s.file.ReadAt(piece, offset); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// finishRow goes on from an offset, in a given state, until after the next line break that ends a row.
func (s *scanner) finishRow(ctx context.Context, offset int64, now state) error {
	s.moveTo(offset)
	for s.offset() < s.limit && !s.ended {
		if err := s.fill(ctx); err != nil {
			return err
		}
		for _, c := range s.text {
			m := s.moves[now&7][c]
			if now, s.pos = state(m&stateBits), s.pos+1; m&endsLine != 0 {
				s.afterCR = c == '\r'
				return nil
			}
		}
	}
	return nil
}
