package operators

import (
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// A span is the items of a source from first through last.
type span struct{ first, last uint64 }

// A share is every count-th morsel, from index on.
type share struct{ index, count uint64 }

// morsels hands a slot's share of the items 0 through last to its threads, size at a time.
type morsels struct {
	share
	last, size uint64
	next       atomic.Uint64
}

func (m *morsels) take(env driver.Env) work.Processor[span] {
	return work.Func[span]{OnNext: func(*work.Turn) (work.Step[span], error) {
		number := (m.next.Add(1)-1)*m.count + m.index
		if number > m.last/m.size {
			return work.Done[span](), nil
		}
		env.StartMorsel(int64(number))
		first := number * m.size
		return work.Emit(span{first: first, last: first + min(m.size-1, m.last-first)}), nil
	}}
}

// frames has fill make the frames of a thread's morsels, each of n items from first on.
func (m *morsels) frames(env driver.Env, fill func(first uint64, n int) *frame.Frame) driver.Stream {
	return work.FlatMap(m.take(env), func(s span) (driver.Stream, error) {
		left := int(s.last-s.first) + 1
		return work.Func[*frame.Frame]{OnNext: func(*work.Turn) (driver.Step, error) {
			if left == 0 {
				return work.Done[*frame.Frame](), nil
			}
			first, n := s.last-uint64(left-1), min(left, env.Bundle.Rows())
			left -= n
			return work.Emit(fill(first, n)), nil
		}}, nil
	})
}

func nothing(driver.Env) (driver.Stream, error) { return work.Of[*frame.Frame](), nil }

const rowsPerMorsel = 16 * frame.MaxRows

func values(op *protocol.Values, columns []types.Type, s share) operator {
	if len(op.Rows) == 0 {
		return nothing
	}
	m := &morsels{share: s, last: uint64(len(op.Rows) - 1), size: rowsPerMorsel}
	return func(env driver.Env) (driver.Stream, error) {
		out := frame.New(env.Bundle, columns)
		return m.frames(env, func(first uint64, n int) *frame.Frame {
			out.Len = n
			for c, v := range out.Columns {
				frame.Write[byte](v, n)
				for i, values := range op.Rows[first:][:n] {
					v.SetValue(i, values[c])
				}
			}
			return out
		}), nil
	}
}

func series(op *protocol.Series, s share) operator {
	distance, stride := uint64(op.Stop-op.Start), uint64(op.Step)
	if op.Step < 0 {
		distance, stride = -distance, -stride
	}
	if op.Start != op.Stop && (op.Start < op.Stop) != (op.Step > 0) {
		return nothing
	}
	m := &morsels{share: s, last: distance / stride, size: rowsPerMorsel}
	return func(env driver.Env) (driver.Stream, error) {
		out := frame.New(env.Bundle, []types.Type{types.Int64})
		return m.frames(env, func(first uint64, n int) *frame.Frame {
			out.Len = n
			value, step := op.Start+int64(first)*op.Step, op.Step
			numbers := frame.Write[int64](out.Columns[0], n)
			for i := range numbers {
				numbers[i] = value
				value += step
			}
			return out
		}), nil
	}
}

// registered reads columns of registered rows. The column after their last is an id that grows from row to row.
func registered(store *exchange.Store, columns []int) operator {
	last := len(columns) - 1
	if store == nil || last < 0 || columns[last] < len(store.Layout.Types) {
		return replay(store, append([]int{}, columns...), 0)
	}
	open := replay(store, append([]int{}, columns[:last]...), 0)
	return func(env driver.Env) (driver.Stream, error) {
		ids, out, next, start := frame.NewVector(env.Bundle, types.Int64), &frame.Frame{}, int64(0), env.StartMorsel
		env.StartMorsel = func(number int64) {
			next = number << 32
			start(number)
		}
		rows, err := open(env)
		if err != nil {
			return nil, err
		}
		return driver.Map(env.Bundle, rows, nil, func(f *frame.Frame) (*frame.Frame, error) {
			values := frame.Write[int64](ids, f.Len)
			for i := range values {
				values[i] = next + int64(i)
			}
			next += int64(f.Len)
			out.Len, out.Columns = f.Len, append(append(out.Columns[:0], f.Columns...), ids)
			return out, nil
		}), nil
	}
}

// replay reads the given columns of a store, or all if that is nil, and leaves it as it is.
// It numbers its morsels from firstMorsel.
func replay(store *exchange.Store, columns []int, firstMorsel int64) operator {
	const blocksPerMorsel = 8
	if store == nil {
		return func(driver.Env) (driver.Stream, error) {
			return nil, sqlerr.New(sqlerr.UndefinedTable, "a table that the query reads is no longer registered")
		}
	}
	var mu sync.Mutex
	part, start, number := 0, 0, firstMorsel
	return func(env driver.Env) (driver.Stream, error) {
		r := blockBuffer(env)
		next := func() (exchange.Blocks, int64) {
			mu.Lock()
			defer mu.Unlock()
			for ; part < store.Partitions(); part, start = part+1, 0 {
				if start < store.Size(part).Blocks {
					start, number = start+blocksPerMorsel, number+1
					return store.Replay(part, start-blocksPerMorsel, start, r), number
				}
			}
			return nil, 0
		}
		morsels := work.Func[exchange.Blocks]{OnNext: func(*work.Turn) (work.Step[exchange.Blocks], error) {
			blocks, number := next()
			if blocks == nil {
				return work.Done[exchange.Blocks](), nil
			}
			env.StartMorsel(number)
			return work.Emit(blocks), nil
		}}
		blocks := work.FlatMap(morsels, func(b exchange.Blocks) (exchange.Blocks, error) { return b, nil })
		return exchange.NewReader(env.Bundle, r, store.Layout, columns).Frames(blocks), nil
	}
}
