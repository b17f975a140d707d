package operators

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A streamSink puts one thread's rows into the queues of a streamed stage: each row into that of its
// slot, or for a shared input into all. It hands over part-filled blocks whenever it gives up its
// thread while a consumer has nothing, so that rare rows arrive soon.
type streamSink struct {
	output  protocol.Exchange
	targets []*exchange.Queue
	thread  int
	router  *router
	writer  *exchange.Writer
	// err is a failure in startMorsel, which cannot report it.
	err error
}

func (b *stageBuilder) newStreamSink(env driver.Env, thread int) *streamSink {
	x := b.stage.Output
	s := &streamSink{output: x, targets: b.targets[x.Stage], thread: thread, router: newRouter(env.Bundle, x)}
	s.router.toSlots(b.order.Placement)
	env.Stats = &driver.Stats{}
	s.writer = exchange.NewWriter(env.Bundle, pages(env, len(s.targets)))
	s.writer.Start(s.targets[0].Layout(), s.router.partitioning, s.send)
	return s
}

func (s *streamSink) send(part int, block row.Block, owner *memory.Reservation) error {
	if s.output.Kind == protocol.Keep {
		for _, queue := range s.targets[1:] {
			page, err := owner.Alloc(len(block))
			if err == nil {
				err = queue.Add(s.thread, page[:copy(page, block)], owner)
			}
			if err != nil {
				owner.Free(block)
				return err
			}
		}
	}
	return s.targets[part].Add(s.thread, block, owner)
}

func (s *streamSink) starved() bool {
	for _, queue := range s.targets {
		if queue.Starved(s.thread) {
			return true
		}
	}
	return false
}

func (s *streamSink) startMorsel(number int64) {
	if s.err == nil && (s.output.Ordered || s.output.Kind == protocol.Gather && s.starved()) {
		s.err = s.writer.Flush()
	}
	if s.err == nil && s.output.Ordered {
		s.targets[0].Advance(s.thread, number)
	}
}

func (s *streamSink) consume(rows driver.Stream) driver.Stream {
	return work.Func[*frame.Frame]{OnClose: rows.Close, OnNext: func(turn *work.Turn) (driver.Step, error) {
		step, err := s.pump(turn, rows)
		if err == nil && (step.Outcome == work.Finished || s.starved()) {
			err = s.writer.Flush()
		}
		if err == nil && step.Outcome == work.Finished {
			for _, queue := range s.targets {
				queue.Finish(s.thread)
			}
		}
		return step, err
	}}
}

func (s *streamSink) pump(turn *work.Turn, rows driver.Stream) (driver.Step, error) {
	for {
		for _, queue := range s.targets {
			if wait := queue.Full(s.thread); wait != nil {
				return work.Await[*frame.Frame](wait), nil
			}
		}
		step, err := rows.Next(turn)
		if s.err != nil {
			return step, s.err
		}
		if err != nil || step.Outcome != work.Result {
			return step, err
		}
		if err := step.Value.Load(); err != nil {
			return step, err
		}
		if err := s.writer.Append(step.Value, s.router.route(step.Value)); err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
}
