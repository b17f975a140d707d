// Package work is the pull abstraction that every operator is built on. A Processor never blocks its
// thread: each step ends in a result, a yield, something to wait on, or the end.
//
// One goroutine at a time uses a processor. A result is valid until the next step. After an error
// or Finished, only Close is called. Close is always called, exactly once, and closes the inputs too.
package work

import (
	"context"
	"time"
)

// Outcome is how a step ended.
type Outcome uint8

const (
	// Result carries a value.
	Result Outcome = iota
	// Yield gives the thread back with work left to do.
	Yield
	// Blocked gives the thread back until Step.Wait is closed.
	Blocked
	// Finished ends the stream.
	Finished
	// NeedsMore is a Transformation's request for its next input.
	NeedsMore
)

// Step is an outcome with what it carries.
type Step[T any] struct {
	Outcome Outcome
	Value   T
	Wait    <-chan struct{}
}

// Emit returns a Result.
func Emit[T any](value T) Step[T] { return Step[T]{Outcome: Result, Value: value} }

// Pause returns a Yield.
func Pause[T any]() Step[T] { return Step[T]{Outcome: Yield} }

// Await returns a Blocked. Waking without cause is harmless.
func Await[T any](wait <-chan struct{}) Step[T] { return Step[T]{Outcome: Blocked, Wait: wait} }

// Done returns a Finished.
func Done[T any]() Step[T] { return Step[T]{Outcome: Finished} }

// More returns a NeedsMore.
func More[T any]() Step[T] { return Step[T]{Outcome: NeedsMore} }

// Forward passes on a step that is not a Result as one of another type.
func Forward[T, From any](step Step[From]) Step[T] {
	return Step[T]{Outcome: step.Outcome, Wait: step.Wait}
}

// Processor is a stream of values.
type Processor[T any] interface {
	// Next does a bounded amount of work. A loop in it ends with a Yield once the turn is Over.
	Next(turn *Turn) (Step[T], error)
	Close()
}

// A Turn is one time slice on a thread.
type Turn struct {
	ctx      context.Context
	deadline time.Time
}

// NewTurn starts a slice of the given length, which ends early if ctx does.
func NewTurn(ctx context.Context, length time.Duration) *Turn {
	return &Turn{ctx: ctx, deadline: time.Now().Add(length)}
}

// Over reports whether it is time to yield. It is cheap enough to ask once a frame.
func (t *Turn) Over() bool { return time.Until(t.deadline) <= 0 || t.ctx.Err() != nil }

// Context ends when the work is cancelled. It is for I/O, and for the rare loop that cannot yield.
func (t *Turn) Context() context.Context { return t.ctx }

// Func is a processor made of two functions. OnClose may be nil.
type Func[T any] struct {
	OnNext  func(turn *Turn) (Step[T], error)
	OnClose func()
}

// Next calls OnNext.
func (f Func[T]) Next(turn *Turn) (Step[T], error) { return f.OnNext(turn) }

// Close calls OnClose.
func (f Func[T]) Close() {
	if f.OnClose != nil {
		f.OnClose()
	}
}

// Of returns a stream of the given values.
func Of[T any](values ...T) Processor[T] {
	return Func[T]{OnNext: func(*Turn) (Step[T], error) {
		if len(values) == 0 {
			return Done[T](), nil
		}
		first := values[0]
		values = values[1:]
		return Emit(first), nil
	}}
}
