package aggregate

import (
	"errors"
	"iter"
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/aggstate"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

var errClosed = errors.New("the aggregate is closed")

// A job is the work on one frame of groups. One group can take any time, so the job is a coroutine,
// which hands its thread back wherever it stands.
type job struct {
	turn  *work.Turn
	yield func(driver.Step, error) bool

	// The rest is for the final step only. memory lends buffers, and blocks has the one block that is being read.
	memory, blocks *memory.Reservation
	spool          *spoolWriter
	budget         func() int64
}

func (j *job) give(step driver.Step) error {
	if !j.yield(step, nil) {
		return errClosed
	}
	return nil
}

// breathe lets other work run, if the turn is over.
func (j *job) breathe() error {
	if j.turn.Over() {
		return j.give(work.Pause[*frame.Frame]())
	}
	return nil
}

// patiently allocates what cannot spill, and waits for others to make room.
func (j *job) patiently(alloc func() ([]byte, error)) ([]byte, error) {
	var patience memory.Patience
	for {
		page, err := alloc()
		wait := patience.Wait(j.turn.Context(), err)
		if wait == nil {
			return page, err
		}
		if err := j.give(work.Await[*frame.Frame](wait)); err != nil {
			return nil, err
		}
	}
}

// A presenter is a transformation that turns the collections in a table's groups into values: their results
// if finishes is set, and otherwise their items, for a later step.
type presenter struct {
	job
	finishes bool
	pool     *memory.Pool
	columns  []presented
	selector *frame.Selector
	heap     *frame.Heap
	out      frame.Frame
	// joined holds a collection's pieces while it is finished, and scratch what its finisher needs.
	joined, scratch buffer
	// tally is nil but in a partial step that makes a string or a list.
	tally *tallier

	next func() (driver.Step, error, bool)
	stop func()
}

type presented struct {
	column        int
	f             protocol.AggFunc
	items, result *frame.Vector
	finisher      aggstate.Finisher
}

// newPresenter takes frames of the table's columns, and gives output's.
func newPresenter(b *frame.Bundle, op *protocol.Aggregate, output []types.Type, pool *memory.Pool) *presenter {
	p := &presenter{pool: pool, selector: frame.NewSelector(b, tableTypes(op, output)), heap: frame.NewHeap(b)}
	p.joined.job, p.scratch.job = &p.job, &p.job
	for i, call := range op.Calls {
		if column := len(op.Keys) + i; call.Func.Collects() {
			p.columns = append(p.columns, presented{
				column: column, f: call.Func, items: frame.NewVector(b, types.Bytes), result: frame.NewVector(b, output[column]),
				finisher: aggstate.Finisher{Ranks: call.Ranks, Result: output[column], Alloc: p.alloc, Scratch: p.scratch.take},
			})
		}
	}
	return p
}

func collects(op *protocol.Aggregate) bool {
	return slices.ContainsFunc(op.Calls, func(c protocol.AggCall) bool { return c.Func.Collects() })
}

// tableTypes returns the columns of the table for an aggregate with the given output.
func tableTypes(op *protocol.Aggregate, output []types.Type) []types.Type {
	columns := slices.Clone(output)
	for i, call := range op.Calls {
		if call.Func.Collects() {
			columns[len(op.Keys)+i] = collectionType
		}
	}
	return columns
}

func (p *presenter) Push(groups *frame.Frame) error {
	p.next, p.stop = iter.Pull2(func(yield func(driver.Step, error) bool) {
		p.yield = yield
		if err := p.present(groups); err != nil && !errors.Is(err, errClosed) {
			yield(driver.Step{}, err)
		}
	})
	if p.spool != nil {
		return p.spool.flush()
	}
	return nil
}

func (p *presenter) Pull(turn *work.Turn, _ bool) (driver.Step, error) {
	if p.turn = turn; p.next != nil {
		if step, err, more := p.next(); more {
			return step, err
		}
		p.next = nil
	}
	return work.More[*frame.Frame](), nil
}

// Close leaves the presenter ready for another input.
func (p *presenter) Close() {
	if p.next != nil {
		p.stop()
		p.next = nil
	}
	if p.heap.Reset(0); p.memory != nil {
		p.joined.free()
		p.scratch.free()
	}
}

// present gives the groups in as many frames as their values need.
func (p *presenter) present(groups *frame.Frame) error {
	if p.tally != nil {
		if err := p.tally.add(groups); err != nil {
			return err
		}
	}
	for start := 0; start < groups.Len; {
		n, err := p.fill(groups, start, groups.Len-start)
		if n == 0 && errors.Is(err, frame.ErrFull) {
			n, err = p.fill(groups, start, 1)
		}
		if err != nil && (n == 0 || !errors.Is(err, frame.ErrFull)) {
			return err
		}
		p.out.Len = n
		p.out.Columns = append(p.out.Columns[:0], groups.Columns...)
		if n < groups.Len {
			copy(p.out.Columns, p.selector.Select(groups.Columns, frame.Range(start, start+n)).Columns)
		}
		for i := range p.columns {
			c := &p.columns[i]
			p.out.Columns[c.column] = p.vector(c)
			p.vector(c).Truncate(n)
		}
		if err := p.give(work.Emit(&p.out)); err != nil {
			return err
		}
		start += n
	}
	return nil
}

func (p *presenter) vector(c *presented) *frame.Vector {
	if p.finishes {
		return c.result
	}
	return c.items
}

// fill makes the values of up to most groups, and returns how many it made before any error.
func (p *presenter) fill(groups *frame.Frame, start, most int) (n int, err error) {
	p.heap.Reset(most)
	for i := range p.columns {
		frame.Write[byte](p.vector(&p.columns[i]), most)
	}
	const bytesPerBreath = 256 << 10
	for done := 0; n < most; n++ {
		for i := range p.columns {
			c := &p.columns[i]
			in, out := groups.Columns[c.column], p.vector(c)
			if !in.Valid.Has(start + n) {
				out.SetValue(n, types.Null)
				continue
			}
			state := &frame.Values[collection](in)[start+n]
			if p.finishes && state.size == spooled && most > 1 {
				return n, frame.ErrFull // it is read only once, so it must not be what fills a frame
			}
			if frame.Values[frame.View](out)[n], err = p.value(c, state); err != nil {
				return n, err
			}
			if done += int(state.size); done > bytesPerBreath {
				if done, err = 0, p.breathe(); err != nil {
					return n, err
				}
			}
		}
	}
	return n, nil
}

func (p *presenter) value(c *presented, state *collection) (frame.View, error) {
	finishes := p.finishes && c.f != protocol.Items
	if state.size == spooled {
		if !p.finishes {
			return referenceTo(state.last), nil
		}
		p.joined.free()
		p.scratch.free()
		result, err := p.finishSpooled(c, int(state.last))
		return frame.MakeView(result), err
	}
	var err error
	items := state.only()
	if items == nil {
		if finishes {
			items, err = p.joined.take(int(state.size))
		} else {
			items, err = p.alloc(int(state.size))
		}
		if err != nil {
			return frame.View{}, err
		}
		items = state.appendTo(items[:0])
	}
	if finishes {
		items, err = c.finisher.Finish(items)
	}
	return frame.MakeView(items), err
}

// alloc returns room for a value of the frame that is being filled.
func (p *presenter) alloc(n int) ([]byte, error) {
	room, err := p.heap.Alloc(n)
	if !errors.Is(err, memory.ErrShort) {
		return room, err
	}
	if room, err = p.patiently(func() ([]byte, error) { return p.heap.Alloc(n) }); errors.Is(err, memory.ErrShort) {
		return nil, valueTooLarge(p.pool, "", int64(n))
	}
	return room, err
}

func valueTooLarge(pool *memory.Pool, qualifier string, size int64) error {
	// Whatever takes the value next copies it, as does what stores or sends that.
	const copies = 5
	return sqlerr.New(sqlerr.OutOfMemory, "out of memory: the value of an aggregate for one group takes %s%s", qualifier, bytesize.Format(size)).
		WithHint("raise --memory to %s or more", bytesize.Format(memory.LimitFor(pool.Capacity()+copies*size)))
}

func (p *presenter) finishSpooled(c *presented, part int) ([]byte, error) {
	defer p.spool.release(part)
	switch {
	case c.f == protocol.Items:
		items, err := p.alloc(p.spool.size(part))
		if err != nil {
			return nil, err
		}
		items = items[:0]
		err = p.scan(part, func(data []byte) int { items = append(items, data...); return len(data) })
		return items, err
	case c.finisher.TakesDigits():
		picks := c.finisher.Picks(p.spool.size(part) / 8)
		s := selection{job: &p.job, part: part, digits: make([]uint64, len(picks))}
		if err := s.run(picks); err != nil {
			return nil, err
		}
		return c.finisher.EndDigits(s.digits)
	}
	return p.finishItems(&c.finisher, part)
}

// scan shows use all of a partition, and leaves it as it is. use returns how many bytes it has used, and sees the others again.
func (j *job) scan(part int, use func(data []byte) int) error {
	r := spoolReader{buffer: buffer{job: j}, part: part}
	defer r.free()
	for left := 0; ; left = len(r.unread) {
		if err := r.fill(left + 1 + left/4); err != nil || len(r.unread) == left {
			return err
		}
		r.unread = r.unread[use(r.unread):]
	}
}
