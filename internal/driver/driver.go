// Package driver is what an operator gets from the thread that runs it.
//
// A stage runs as one chain of operators for each thread. An operator has a part that the threads
// share, made once for the stage, and a Stream for each thread, made from an Env. Both are also built
// on a tally, to learn their memory needs, and then closed without having run. So constructors declare
// buffers and minimums, and leave all allocation and I/O to the first step.
package driver

import (
	"sync/atomic"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// Stream is an operator's output on one thread. No frame is empty, or longer than the bundle allows.
type Stream = work.Processor[*frame.Frame]

// Step is one step of a Stream.
type Step = work.Step[*frame.Frame]

// Stats are one operator's figures over all threads. Rows and time are counted from outside.
type Stats struct {
	Rows, Nanos, Spilled atomic.Int64
	Memory               memory.Meter
	// ProgramBytes adds up the peak resident memory of child processes.
	ProgramBytes atomic.Int64
}

// Env is one operator's share of one thread.
type Env struct {
	Bundle *frame.Bundle
	Grant  *memory.Grant
	Stats  *Stats
	// StartMorsel is called by a source, with ascending numbers, before the first frame of each piece of
	// its input. Pieces are numbered in the source's order, which lets a consumer restore it.
	StartMorsel func(number int64)
}

// Reserve opens a reservation that counts towards the operator's peak. It ends with the work order at the latest.
func (e Env) Reserve(spec memory.Spec) *memory.Reservation {
	spec.Meter = &e.Stats.Memory
	return e.Grant.Reserve(spec)
}
