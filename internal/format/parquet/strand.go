package parquet

import (
	"context"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/types"
)

// strandEntries is the size of a strand's batch. It is small because one column may have thousands of strands.
const strandEntries = 256

// A strand reads one leaf of a nested column as a sequence of entries, across pages. An entry has
// a repetition level, a definition level, and a value if that is the leaf's own.
type strand struct {
	*cursor
	physical types.Physical
	// The batch has size entries, of which at is the current one. held is the index of the next value.
	repeats, defined []int32
	values           []byte
	at, size, held   int
	// begun is the number of rows before the current entry.
	begun int64
}

func (s *strand) init(c *cursor, b *frame.Bundle) {
	s.cursor = c
	s.repeats, s.defined = frame.Scratch[int32](b, c.capacity()), frame.Scratch[int32](b, c.capacity())
	s.values = kernel.Bytes(frame.Scratch[types.Int128](b, c.capacity()))
}

func (s *strand) start() { s.physical, s.at, s.size, s.begun = s.column.typ.Physical(), 0, 0, 0 }

// nextRepeat returns the repetition level of the current entry, which is 0 at the end of the chunk.
func (s *strand) nextRepeat() (int32, error) {
	if s.at == s.size {
		if err := s.fill(); err != nil || s.size == 0 {
			return 0, err
		}
	}
	return s.repeats[s.at], nil
}

// enter returns the definition level of the current entry, which must repeat at the given level and be defined up to it.
func (s *strand) enter(want level) (int32, error) {
	if s.at == s.size {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	if s.size == 0 || s.repeats[s.at] != want.repeats || s.defined[s.at] < want.defined {
		return 0, errLevels()
	}
	return s.defined[s.at], nil
}

func errLevels() error {
	return corrupt("the levels of a nested column do not fit its schema and its rows")
}

// step passes over the current entry.
func (s *strand) step() {
	s.held += kernel.Bit(s.defined[s.at] == s.column.defined)
	s.at++
}

// passBelow passes over the current entry, and those after it that repeat deeper than the given level.
func (s *strand) passBelow(repeats int32) error {
	for {
		if s.step(); s.column.repeats <= repeats {
			return nil
		}
		if next, err := s.nextRepeat(); err != nil || next <= repeats {
			return err
		}
	}
}

// skipTo passes over the rows before the given one. Pages that are known to hold only such rows are not read.
func (s *strand) skipTo(row int64) error {
	if s.begun == row {
		return nil
	}
	if s.column.repeats == 0 && row >= s.pageEnd {
		if err := s.moveTo(row); err != nil {
			return err
		}
		s.begun, s.at, s.size = s.pageStart, 0, 0
	} else if first, err := s.leap(row); err != nil {
		return err
	} else if first > 0 {
		s.begun, s.at, s.size = first, 0, 0
	}
	for ; s.begun < row; s.begun++ {
		if _, err := s.enter(level{}); err != nil {
			return err
		}
		if err := s.passBelow(0); err != nil {
			return err
		}
	}
	return nil
}

// arrive notes that the rows before the given one have been read. After the group's last there must be no entry.
func (s *strand) arrive(row int64) error {
	if s.begun = row; row < s.reader.rows {
		return nil
	}
	if _, err := s.nextRepeat(); err != nil || s.size == 0 {
		return err
	}
	return errLevels()
}

// fill decodes the next batch, which is empty at the end of the chunk.
func (s *strand) fill() error {
	c := s.cursor
	if s.at, s.size, s.held = 0, 0, 0; c.reader.ctx.Err() != nil {
		return context.Cause(c.reader.ctx)
	}
	if c.row == c.pageEnd {
		if c.isAtEnd() {
			return nil
		}
		if err := c.nextPage(); err != nil {
			return err
		}
	}
	if !c.opened {
		if err := c.openPage(); err != nil {
			return err
		}
	}
	n := int(min(c.pageEnd-c.row, int64(len(s.defined))))
	if err := c.repetitions.read(s.repeats[:n]); err != nil {
		return err
	}
	if err := c.levels.read(s.defined[:n]); err != nil {
		return err
	}
	held := 0
	for _, defined := range s.defined[:n] {
		held += kernel.Bit(defined == c.column.defined)
	}
	if c.row, s.size = c.row+int64(n), n; held == 0 || c.column.levelsOnly {
		return nil
	}
	return s.decode(held)
}

func (s *strand) decode(n int) error {
	c := s.cursor
	if !c.hasCodes() {
		values, err := c.values.take(n)
		if err == nil {
			err = c.column.convert(s.values, &values, frame.Range(0, n))
		}
		if err != nil {
			return err
		}
		return c.column.checkRange(s.values, n)
	}
	dictionary, err := c.loadDictionary()
	if err != nil {
		return err
	}
	codes := c.codes.unpacked[:n]
	c.codes.advance(n)
	if err := c.codes.load(codes, nil); err != nil {
		return err
	}
	kernel.GatherBytes(s.values, dictionary.Values.Data(), c.column.typ.Width(), codes)
	return nil
}
