package pgwire

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	backlogBytes = 64 << 10
	// readerPatience is how long, in all, a query waits for its client before a queued one may run in its place.
	readerPatience = 100 * time.Millisecond
	// idleTime is how long rows that have been read wait for more, before they are sent.
	idleTime = 10 * time.Millisecond
)

// A backlog is bytes on their way from one goroutine to another: first those in memory, then those in the file.
type backlog struct {
	pool *memory.Pool
	disk *spill.Dir
	// crowded gets an element when work waits for the pool, which listener hears of.
	crowded  chan struct{}
	listener *memory.Reservation
	// onSlowReader is called by the writer, and onIdle by the reader, when they have waited a while.
	onSlowReader, onIdle func()
	waited               time.Duration

	mu            sync.Mutex
	changed       work.Signal
	held          []byte
	taken         int
	file          *spill.Run
	written, read int64
	// end is io.EOF or the writer's failure, once there will be no more.
	end error
}

func newBacklog(pool *memory.Pool, disk *spill.Dir, onSlowReader, onIdle func()) *backlog {
	b := &backlog{pool: pool, disk: disk, crowded: make(chan struct{}, 1), onSlowReader: onSlowReader, onIdle: onIdle}
	b.listener = pool.Reserve(memory.Spec{Name: "unsent rows", Budget: memory.Bundles, OnContention: func() {
		select {
		case b.crowded <- struct{}{}:
		default:
		}
	}})
	return b
}

// write waits for room, unless others need the writer's memory or ctx has ended: a message that is begun must be finished.
func (b *backlog) write(ctx context.Context, data []byte) error {
	for {
		wait, err := b.put(data, ctx.Err() != nil || b.pool.Contended())
		if wait == nil {
			return err
		}
		var patience <-chan time.Time
		if b.waited < readerPatience {
			patience = time.After(readerPatience - b.waited)
		}
		began := time.Now()
		select {
		case <-wait:
		case <-b.crowded:
		case <-patience:
		case <-ctx.Done():
		}
		if b.waited += time.Since(began); b.waited >= readerPatience {
			b.onSlowReader()
		}
	}
}

func (b *backlog) put(data []byte, toDisk bool) (wait <-chan struct{}, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.file == nil && (len(b.held) == 0 || len(b.held)+len(data) <= backlogBytes):
		b.held = append(b.held, data...)
	case !toDisk:
		return b.changed.Wait(), nil
	default:
		if b.file == nil {
			b.file, b.written, b.read = b.disk.NewRun(), 0, 0
		}
		if err = b.file.Write(data); err == nil {
			b.written += int64(len(data))
		}
	}
	b.changed.Broadcast()
	return nil, err
}

// finish is the writer's last call.
func (b *backlog) finish(err error) {
	b.listener.Close()
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.end = err; err == nil {
		b.end = io.EOF
	}
	b.changed.Broadcast()
}

// Read waits for the writer, which ends with its statement.
func (b *backlog) Read(into []byte) (int, error) {
	for {
		n, wait, err := b.get(into)
		if wait == nil {
			return n, err
		}
		select {
		case <-wait:
		case <-time.After(idleTime):
			b.onIdle()
			<-wait
		}
	}
}

func (b *backlog) get(into []byte) (n int, wait <-chan struct{}, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case len(b.held) > 0:
		n = copy(into, b.held[b.taken:])
		if b.taken += n; b.taken == len(b.held) {
			b.held, b.taken = b.held[:0], 0
			b.changed.Broadcast()
		}
	case b.read < b.written:
		n = int(min(int64(len(into)), b.written-b.read))
		if err := b.file.Read(into[:n], b.read); err != nil {
			return 0, nil, err
		}
		if b.read += int64(n); b.read == b.written {
			b.dropFile()
			b.changed.Broadcast()
		}
	case b.end == nil:
		wait = b.changed.Wait()
	default:
		err = b.end
	}
	return n, wait, err
}

// dropFile needs the lock, unless the writer has finished.
func (b *backlog) dropFile() {
	if b.file != nil {
		b.file.Close()
		b.file = nil
	}
}
