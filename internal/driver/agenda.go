package driver

import (
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/work"
)

// A Task is work that any one thread can do, with that thread's own state S.
type Task[S any] func(S) (Stream, error)

// A Round returns the next tasks. It is called by one thread, once all earlier tasks have ended.
type Round[S any] func() ([]Task[S], error)

// An Agenda is work that the threads of a stage share, in rounds. If one thread fails or stops early
// the others must be cancelled, since they may be waiting for it.
type Agenda[S any] struct {
	mu      sync.Mutex
	rounds  []Round[S]
	pending []Task[S]
	running int
	absent  int
	changed work.Signal
}

// NewAgenda returns an agenda that starts once quorum threads have come to work on it.
func NewAgenda[S any](quorum int, rounds ...Round[S]) *Agenda[S] {
	return &Agenda[S]{absent: quorum, rounds: rounds}
}

// Add adds to the current round, from one of its tasks. The latest tasks go first, so that
// work that splits is finished depth first.
func (a *Agenda[S]) Add(tasks ...Task[S]) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.pending = append(a.pending, tasks...)
	a.changed.Broadcast()
}

// Work streams the output of the tasks that fall to one thread, and finishes when the whole agenda has.
func (a *Agenda[S]) Work(state S) Stream {
	leaving := &a.absent
	tasks := work.Func[Task[S]]{OnNext: func(*work.Turn) (work.Step[Task[S]], error) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if leaving != nil {
			*leaving--
		}
		step, err := a.next()
		if leaving = nil; step.Outcome == work.Result {
			leaving = &a.running
		}
		return step, err
	}}
	return work.FlatMap(tasks, func(task Task[S]) (Stream, error) { return task(state) })
}

func (a *Agenda[S]) next() (work.Step[Task[S]], error) {
	for len(a.pending) == 0 {
		if a.running > 0 || a.absent > 0 {
			return work.Await[Task[S]](a.changed.Wait()), nil
		}
		a.changed.Broadcast()
		if len(a.rounds) == 0 {
			return work.Done[Task[S]](), nil
		}
		var err error
		if a.pending, err = a.rounds[0](); err != nil {
			a.running++ // nobody may take the agenda for complete
			return work.Step[Task[S]]{}, err
		}
		a.rounds = a.rounds[1:]
	}
	task := a.pending[len(a.pending)-1]
	a.pending = a.pending[:len(a.pending)-1]
	a.running++
	return work.Emit(task), nil
}

// Repeat is a stream without frames that calls step until it reports that it is done.
func Repeat(step func() (done bool, err error)) Stream {
	return work.Func[*frame.Frame]{OnNext: func(turn *work.Turn) (Step, error) {
		for {
			if done, err := step(); done || err != nil {
				return work.Done[*frame.Frame](), err
			}
			if turn.Over() {
				return work.Pause[*frame.Frame](), nil
			}
		}
	}}
}

// Do is a stream without frames that calls action when it is reached.
func Do(action func() error) Stream {
	return Repeat(func() (bool, error) { return true, action() })
}

// Consume is a stream without frames that gives each frame of source to take.
func Consume(source Stream, take func(*frame.Frame) error) Stream {
	return work.Transform(source, consumer(take))
}

type consumer func(*frame.Frame) error

func (c consumer) Push(f *frame.Frame) error         { return c(f) }
func (consumer) Pull(*work.Turn, bool) (Step, error) { return work.More[*frame.Frame](), nil }
func (consumer) Close()                              {}

// Later is the stream that open returns when it is reached.
func Later(open func() Stream) Stream {
	return work.FlatMap(work.Of(open), func(open func() Stream) (Stream, error) { return open(), nil })
}
