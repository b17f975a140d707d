package external

import (
	"context"
	"io"
	"sync"

	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	// pipeBytes is what the kernel is asked to hold of each direction.
	pipeBytes = 1 << 20
)

// bufferBytes is the usual size of an inbox and of an outbox, by protocol. A large message borrows more.
var bufferBytes = map[string]int{Arrow: 1 << 20, JSONL: 128 << 10}

// An errand is one read or write at a time, on a goroutine that has the buffer until it is done.
type errand struct {
	*errands
	busy bool
	// err is that of the last one. It may be read while the errand is not busy.
	err error
}

// errands is what a child's reads and writes share.
type errands struct {
	mu   sync.Mutex
	done work.Signal
}

// next returns a channel that is closed when the next errand is done. It must be taken before looking at them.
func (e *errands) next() <-chan struct{} {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.done.Wait()
}

func (e *errand) start(run func() error) {
	e.mu.Lock()
	e.busy = true
	e.mu.Unlock()
	go func() {
		err := run()
		e.mu.Lock()
		defer e.mu.Unlock()
		e.busy, e.err = false, err
		e.done.Broadcast()
	}()
}

func (e *errand) isBusy() bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.busy
}

func (e *errand) wait() {
	for next := e.next(); e.isBusy(); next = e.next() {
		<-next
	}
}

func allocate(ctx context.Context, r *memory.Reservation, n int) (pages []byte, err error) {
	err = memory.Retry(ctx, memory.ShortWait, func() (err error) {
		pages, err = r.Alloc(n)
		return err
	})
	return pages, err
}

// An outbox gathers what is to be sent, so that no frame has to outlast a write that never ends.
type outbox struct {
	errand
	ctx    context.Context
	memory *memory.Reservation
	size   int
	blocks [][]byte
}

// Write implements io.Writer.
func (o *outbox) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if n := len(o.blocks); n == 0 || len(o.blocks[n-1]) == o.size {
			block, err := allocate(o.ctx, o.memory, o.size)
			if err != nil {
				return 0, err
			}
			o.blocks = append(o.blocks, block[:0])
		}
		last := &o.blocks[len(o.blocks)-1]
		n := min(len(rest), o.size-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	return len(data), nil
}

// flush starts to send what has been gathered. If that fails it calls broken.
func (o *outbox) flush(to io.Writer, broken func()) {
	err := o.err
	o.start(func() error {
		for i, block := range o.blocks {
			if err == nil {
				_, err = to.Write(block)
			}
			if i > 0 {
				o.memory.Free(block)
			}
		}
		if len(o.blocks) > 0 {
			o.blocks = append(o.blocks[:0], o.blocks[0][:0])
		}
		if err != nil {
			broken()
		}
		return err
	})
}

// An inbox holds what has arrived and not been taken.
type inbox struct {
	errand
	memory *memory.Reservation
	size   int
	// unread lies in block.
	block, unread []byte
}

// fill starts to read until there are need bytes, which ends the life of those that were taken.
func (in *inbox) fill(ctx context.Context, from io.Reader, need int) (err error) {
	block := in.block
	if need > len(block) || need <= in.size && len(block) > in.size {
		size := max(need, in.size)
		if need > in.size && need == len(in.unread)+1 { // a line, whose length is not known
			size += size / 2
		}
		if block, err = allocate(ctx, in.memory, size); err != nil {
			return err
		}
		defer in.memory.Free(in.block)
	}
	if cap(in.unread) != cap(block) || len(block) != len(in.block) {
		in.block, in.unread = block, block[:copy(block, in.unread)]
	}
	in.start(func() error {
		n, err := io.ReadAtLeast(from, block[len(in.unread):], need-len(in.unread))
		in.unread = block[:len(in.unread)+n]
		return err
	})
	return nil
}

func (in *inbox) take(n int) (taken []byte) {
	taken, in.unread = in.unread[:n:n], in.unread[n:]
	return taken
}
