package aggregate

import (
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/aggstate"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

const (
	// A Tally follows only collections of leastTallied bytes, and starts again once it has mostTallied of them.
	leastTallied, mostTallied = 16 << 10, 512
	// A value of up to quicklyCollected is left to the final step, whose refusal has its whole size.
	quicklyCollected = 128 << 20
)

// A Tally adds up what the threads of a partial step have given for their largest groups, so that a string or a list
// that cannot be held is refused before the rest of it is collected. It may count too little, but never too much.
type Tally struct {
	mu    sync.Mutex
	bytes map[talliedValue]int64
	// longest is the largest item, which bounds the separator that a result leaves out.
	longest int
}

type talliedValue struct {
	groupHash uint64
	call      int
}

// A tallier is one thread's way into a Tally.
type tallier struct {
	*Tally
	op     *protocol.Aggregate
	pool   *memory.Pool
	hashes []uint64
}

// NewTally returns the tally for one run of a partial step.
func NewTally() *Tally { return &Tally{bytes: map[talliedValue]int64{}} }

func (t *Tally) join(b *frame.Bundle, op *protocol.Aggregate, pool *memory.Pool) *tallier {
	return &tallier{Tally: t, op: op, pool: pool, hashes: frame.Scratch[uint64](b, b.Rows())}
}

// add takes a frame of the table's groups.
func (t *tallier) add(groups *frame.Frame) error {
	keys, hashed := len(t.op.Keys), false
	for i, call := range t.op.Calls {
		if call.Func != protocol.Concat {
			continue
		}
		column := groups.Columns[keys+i]
		for group, state := range frame.Values[collection](column) {
			if state.size < leastTallied || !column.Valid.Has(group) {
				continue
			}
			if !hashed {
				row.Hash(groups.Columns[:keys], t.hashes[:groups.Len])
				hashed = true
			}
			if err := t.count(talliedValue{t.hashes[group], i}, &state); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *tallier) count(value talliedValue, state *collection) error {
	var survey aggstate.Survey
	for items := range state.pieces {
		survey.Add(items)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, known := t.bytes[value]; !known && len(t.bytes) == mostTallied {
		clear(t.bytes)
	}
	t.bytes[value] += int64(survey.Bytes())
	t.longest = max(t.longest, survey.Longest)
	switch least := t.bytes[value] - int64(t.longest); {
	case least > frame.MaxValueBytes:
		return sqlerr.New(sqlerr.LimitExceeded, "the value of an aggregate for one group is longer than the %s that one value may be", bytesize.Format(frame.MaxValueBytes))
	case least > max(t.pool.Capacity(), quicklyCollected):
		return valueTooLarge(t.pool, "more than ", least)
	}
	return nil
}
