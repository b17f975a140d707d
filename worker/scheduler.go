package worker

import (
	"context"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
)

const (
	// timeSlice is how long a task keeps a thread before the others have a turn.
	timeSlice = 5 * time.Millisecond
	// A group goes ahead of others until it has had shortWork of the threads' time, so that a small query is not
	// slowed by a large one. The next in turn is passed over maxPassed times at most.
	shortWork = 4 * timeSlice
	maxPassed = 4
)

// A task is one thread's share of a stage.
type task struct {
	ctx   context.Context
	work  work.Processor[*frame.Frame]
	group *group
	// done is called once work is closed, with the error that ended it; a cancel is none.
	done func(error)
}

// A group is the tasks of one work order that are ready to run. Groups take turns, so that a
// query's share of the threads does not depend on how many tasks it has.
type group struct {
	ready []*task
	// awake counts its tasks that are ready or running, turns their time slices so far, and busyNanos how long those took.
	awake, turns, busyNanos atomic.Int64
}

type scheduler struct {
	mu      sync.Mutex
	wake    *sync.Cond
	groups  []*group // those with a ready task, next in turn first
	passed  int      // how often the first of them has been passed over
	stopped bool
	threads sync.WaitGroup
	// busyNanos adds up the turns of all threads.
	busyNanos atomic.Int64
}

func newScheduler(threads int) *scheduler {
	s := &scheduler{}
	s.wake = sync.NewCond(&s.mu)
	for range threads {
		s.threads.Go(s.loop)
	}
	return s
}

func (s *scheduler) stop() {
	s.mu.Lock()
	s.stopped = true
	s.wake.Broadcast()
	s.mu.Unlock()
	s.threads.Wait()
}

func (s *scheduler) submit(t *task) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t.group.awake.Add(1)
	s.enqueue(t)
	s.wake.Signal()
}

func (s *scheduler) enqueue(t *task) {
	if len(t.group.ready) == 0 {
		s.groups = append(s.groups, t.group)
	}
	t.group.ready = append(t.group.ready, t)
}

// next puts back the task that yielded, if any, and waits for one to run. It returns nil once stopped.
func (s *scheduler) next(yielded *task) *task {
	s.mu.Lock()
	defer s.mu.Unlock()
	if yielded != nil {
		s.enqueue(yielded)
	}
	for len(s.groups) == 0 {
		if s.stopped {
			return nil
		}
		s.wake.Wait()
	}
	i := s.choose()
	g := s.groups[i]
	t := g.ready[0]
	s.groups, g.ready = slices.Delete(s.groups, i, i+1), slices.Delete(g.ready, 0, 1)
	if len(g.ready) > 0 {
		s.groups = append(s.groups, g)
	}
	return t
}

// choose returns the index of the group to run next.
func (s *scheduler) choose() int {
	short := slices.IndexFunc(s.groups, func(g *group) bool { return g.busyNanos.Load() < int64(shortWork) })
	if short <= 0 || s.passed == maxPassed {
		s.passed = 0
		return 0
	}
	s.passed++
	return short
}

func (s *scheduler) loop() {
	debug.SetPanicOnFault(true) // a bad address in a view then fails its query, and not the process
	for t := s.next(nil); t != nil; t = s.next(t) {
		g := t.group
		g.turns.Add(1)
		began := time.Now()
		step, err := t.turn()
		took := int64(time.Since(began))
		s.busyNanos.Add(took)
		g.busyNanos.Add(took)
		switch {
		case err != nil || step.Outcome == work.Finished:
			t.end(err)
			t = nil
		case step.Outcome == work.Blocked:
			go s.park(t, step.Wait)
			t = nil
		}
		if t == nil {
			g.awake.Add(-1)
		}
	}
}

func (s *scheduler) park(t *task, wait <-chan struct{}) {
	select {
	case <-wait:
	case <-t.ctx.Done():
	}
	s.submit(t)
}

func (t *task) turn() (step work.Step[*frame.Frame], err error) {
	defer recoverInto(&err)
	if t.ctx.Err() != nil {
		return work.Done[*frame.Frame](), nil
	}
	if step, err = t.work.Next(work.NewTurn(t.ctx, timeSlice)); t.ctx.Err() != nil {
		return work.Done[*frame.Frame](), nil
	}
	return step, err
}

func (t *task) end(err error) {
	defer func() { t.done(err) }()
	defer recoverInto(&err)
	t.work.Close()
}

// recoverInto makes a fault in an operator fail its query, and not the process.
func recoverInto(err *error) {
	if fault := recover(); fault != nil && *err == nil {
		*err = sqlerr.New(sqlerr.Internal, "internal error: %v\n%s", fault, debug.Stack())
	}
}
