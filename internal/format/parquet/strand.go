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
	// The batch is decoded, or an excerpt of several such. It has size entries, of which at is the current one.
	// held is the index of the next value.
	entryBatch
	decoded        entryBatch
	at, size, held int
	// begun is the number of rows before the current entry.
	begun int64
}

// An entryBatch has both levels of each entry, and the values of those that have one.
type entryBatch struct{ repeats, defined, items []byte }

func (s *strand) init(c *cursor, b *frame.Bundle) {
	s.cursor = c
	s.decoded.repeats, s.decoded.defined = frame.Scratch[byte](b, c.capacity()), frame.Scratch[byte](b, c.capacity())
	s.decoded.items = kernel.Bytes(frame.Scratch[types.Int128](b, c.capacity()))
}

func (s *strand) start() { s.physical, s.at, s.size, s.begun = s.column.typ.Physical(), 0, 0, 0 }

// nextRepeat returns the repetition level of the current entry, which is 0 at the end of the chunk.
func (s *strand) nextRepeat() (int32, error) {
	if s.at == s.size {
		if err := s.fill(); err != nil || s.size == 0 {
			return 0, err
		}
	}
	return int32(s.repeats[s.at]), nil
}

// enter returns the definition level of the current entry, which must repeat at the given level and be defined up to it.
func (s *strand) enter(want level) (int32, error) {
	if s.at == s.size {
		if err := s.fill(); err != nil {
			return 0, err
		}
	}
	if s.size == 0 || int32(s.repeats[s.at]) != want.repeats || int32(s.defined[s.at]) < want.defined {
		return 0, errLevels()
	}
	return int32(s.defined[s.at]), nil
}

func errLevels() error {
	return corrupt("the levels of a nested column do not fit its schema and its rows")
}

// step passes over the current entry.
func (s *strand) step() {
	s.held += kernel.Bit(int32(s.defined[s.at]) == s.column.defined)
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
	if c.excerpt.inUse {
		return s.fillExcerpt()
	}
	if !c.opened {
		if err := c.openPage(); err != nil {
			return err
		}
	}
	n, held, err := s.decodeLevels()
	if err == nil && held > 0 {
		err = s.decode(held)
	}
	s.entryBatch, s.size = s.decoded, n
	return err
}

// decodeLevels returns how many entries it has decoded, and how many values are to be decoded for them.
func (s *strand) decodeLevels() (n, held int, err error) {
	c := s.cursor
	levels := c.reader.integers[:min(c.pageEnd-c.row, c.batchLimit)]
	if err := c.repetitions.read(levels); err != nil {
		return 0, 0, err
	}
	for i, level := range levels {
		s.decoded.repeats[i] = byte(level)
	}
	if err := c.levels.read(levels); err != nil {
		return 0, 0, err
	}
	for i, level := range levels {
		s.decoded.defined[i] = byte(level)
		held += kernel.Bit(level == c.column.defined)
	}
	c.row += int64(len(levels))
	return len(levels), held * kernel.Bit(!c.column.levelsOnly), nil
}

func (s *strand) decode(n int) error {
	c := s.cursor
	if !c.hasCodes() {
		values, err := c.values.take(n)
		if err == nil {
			err = c.column.convert(s.decoded.items, &values, frame.Range(0, n))
		}
		if err != nil {
			return err
		}
		return c.column.checkRange(s.decoded.items, n)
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
	kernel.GatherBytes(s.decoded.items, dictionary.Values.Data(), c.column.typ.Width(), codes)
	return nil
}
