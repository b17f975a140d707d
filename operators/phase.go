package operators

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/operators/internal/driver"
)

// Thread is one thread's chain of operators. It gives no frames: its rows go to its stage's exchange.
type Thread struct {
	Work work.Processor[*frame.Frame]
	// Unwanted, if set, is closed once nobody reads the stage's rows any more. The thread is then to be stopped.
	Unwanted <-chan struct{}
}

// Phase is a built work order.
type Phase struct {
	// Threads are run, and closed, by the caller. If one fails, all must be stopped.
	Threads []Thread
	// Result, in a query's last phase, streams the result. The caller closes it.
	Result work.Processor[*frame.Frame]

	query   *Query
	order   *protocol.Phase
	grant   *memory.Grant
	gathers map[int]*gather
	closers []func()
	// bundleSizes are the measured bytes of a bundle, by stage; 0 is the result's. While measuring they are being found.
	bundleSizes map[int]int64
	measuring   bool
}

// A gather is a streaming exchange.
type gather struct {
	*exchange.Queue
	unwanted chan struct{}
}

// Need is a work order's measured minimum.
type Need struct {
	memory.Need
	bundleSizes map[int]int64
}

// Need measures a work order, by building it on a tally. It allocates nothing and reads no data.
func (q *Query) Need(order *protocol.Phase) (Need, error) {
	scratch := NewQuery(q.resources, q.tables)
	defer scratch.Close()
	p := &Phase{query: scratch, order: order, grant: memory.Tally(), bundleSizes: map[int]int64{}, measuring: true}
	if err := p.build(); err != nil {
		return Need{}, err
	}
	p.discard()
	return Need{Need: p.grant.Tallied(), bundleSizes: p.bundleSizes}, nil
}

// Build builds a work order from the grant of its Need. The caller closes the grant after the phase.
func (q *Query) Build(order *protocol.Phase, need Need, grant *memory.Grant) (*Phase, error) {
	p := &Phase{query: q, order: order, grant: grant, bundleSizes: need.bundleSizes}
	return p, p.build()
}

// Close frees what the phase's threads shared, and the exchanges that it was the last to read.
func (p *Phase) Close() {
	for _, closer := range p.closers {
		closer()
	}
	p.closers = nil
	for _, stage := range p.order.Releases {
		p.query.release(stage)
	}
}

func (p *Phase) discard() {
	for _, thread := range p.Threads {
		thread.Work.Close()
	}
	if p.Result != nil {
		p.Result.Close()
	}
	p.Close()
}

func (p *Phase) build() (err error) {
	defer func() {
		if err != nil {
			p.discard()
		}
	}()
	p.gathers = map[int]*gather{}
	for _, s := range p.order.Stages {
		if x := s.Output; x.Kind == protocol.Gather {
			queue := p.query.resources.Space.NewQueue(p.grant, row.NewLayout(x.Types, false), s.Threads, x.Depth,
				exchange.Account{Name: "gather exchange"})
			p.gathers[x.Stage], p.closers = &gather{Queue: queue, unwanted: make(chan struct{})}, append(p.closers, queue.Close)
		}
		if err := p.buildStage(s); err != nil {
			return err
		}
	}
	if last := p.order.Stages[len(p.order.Stages)-1].Output; last.Kind == protocol.Gather {
		p.Result, err = p.withBundle(0, frame.RowsFor(last.Types), func(b *frame.Bundle) (driver.Stream, error) {
			return p.gathers[last.Stage].frames(driver.Env{Bundle: b, Grant: p.grant, Stats: &driver.Stats{}}), nil
		})
	}
	return err
}

func (p *Phase) buildStage(s *protocol.Stage) error {
	b, err := newStageBuilder(p, s)
	if err != nil {
		return err
	}
	var unwanted <-chan struct{}
	if g := p.gathers[s.Output.Stage]; g != nil {
		unwanted = g.unwanted
	}
	for thread := range s.Threads {
		stream, err := p.withBundle(s.Output.Stage, b.frameRows(), func(bundle *frame.Bundle) (driver.Stream, error) {
			return b.thread(thread, bundle)
		})
		if err != nil {
			return err
		}
		p.Threads = append(p.Threads, Thread{Work: stream, Unwanted: unwanted})
	}
	return nil
}

// withBundle builds a stream on a processing bundle of its own, which is returned when the stream is closed.
func (p *Phase) withBundle(stage, rows int, build func(*frame.Bundle) (driver.Stream, error)) (driver.Stream, error) {
	spec := memory.Spec{Name: "processing bundle", Budget: memory.Bundles, Minimum: p.bundleSizes[stage]}
	if p.measuring {
		bundle := frame.MeasuringBundle(rows)
		stream, err := build(bundle)
		p.bundleSizes[stage] = bundle.Size()
		p.grant.Reserve(memory.Spec{Budget: memory.Bundles, Minimum: bundle.Size()})
		return stream, err
	}
	reservation := p.grant.Reserve(spec)
	bundle := frame.NewBundle(reservation, rows)
	stream, err := build(bundle)
	if err != nil {
		return nil, err
	}
	if err := bundle.Err(); err != nil {
		stream.Close()
		return nil, err
	}
	return work.Func[*frame.Frame]{OnNext: stream.Next, OnClose: func() {
		stream.Close()
		reservation.Close()
	}}, nil
}

// frames is the consumer's end. Closing it stops the producers.
func (g *gather) frames(env driver.Env) driver.Stream {
	r := blockBuffer(env)
	frames := exchange.NewReader(env.Bundle, r, g.Layout(), nil).Frames(g.Blocks(r))
	return work.Func[*frame.Frame]{OnNext: frames.Next, OnClose: func() {
		frames.Close()
		close(g.unwanted)
	}}
}

// blockBuffer reserves the block that a reader or a writer of one partition holds.
func blockBuffer(env driver.Env) *memory.Reservation {
	return env.Reserve(memory.Spec{Name: "exchange buffer", Budget: memory.Bundles, Minimum: memory.PageSize})
}
