package work

import (
	"context"
	"time"
)

// An Iterator reads a processor from a goroutine that may block.
type Iterator[T any] struct {
	ctx    context.Context
	source Processor[T]
	err    error
}

// Iterate takes over source.
func Iterate[T any](ctx context.Context, source Processor[T]) *Iterator[T] {
	return &Iterator[T]{ctx: ctx, source: source}
}

// Next waits for the next value. It closes the source and reports false at the end, on error and on cancel.
func (it *Iterator[T]) Next() (value T, ok bool) {
	for it.source != nil {
		if it.err = context.Cause(it.ctx); it.err != nil {
			break
		}
		var step Step[T]
		if step, it.err = it.source.Next(NewTurn(it.ctx, time.Second)); it.err != nil || step.Outcome == Finished {
			break
		}
		if step.Outcome == Result {
			return step.Value, true
		}
		if step.Outcome == Blocked {
			select {
			case <-step.Wait:
			case <-it.ctx.Done():
			}
		}
	}
	it.Close()
	return value, false
}

// Err returns what ended the iteration early.
func (it *Iterator[T]) Err() error { return it.err }

// Close closes the source. It may be called again.
func (it *Iterator[T]) Close() {
	if it.source != nil {
		it.source.Close()
		it.source = nil
	}
}
