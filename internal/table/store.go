package table

import (
	"bufio"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	// maxDocumentBytes bounds a metadata file, and an answer of a REST catalog.
	maxDocumentBytes = 64 << 20
	// parseFactor is the heap that a byte of JSON takes while it is read and parsed.
	parseFactor = 5
	// A small table's state, and the parsing of a small document, come out of the runtime reserve. So statements
	// can be planned while a running phase fills the pool.
	freeBytes, freeDocumentBytes = 32 << 10, 128 << 10
	// patience is how long a charge waits for others to spill.
	patience = 10 * time.Second
	// readBytes is the most that is asked of a file at once.
	readBytes = 256 << 10
)

// store is the warehouse's files, and the memory to read them in.
type store struct {
	fs        storage.FS
	pool      *memory.Pool
	cache     *cache.Cache
	warehouse string
}

// account charges the pool for what grows with a table's files. It is for one goroutine.
type account struct {
	*memory.Reservation
	// credit may be spent without asking the pool.
	credit int64
}

func (s *store) account(name string) *account {
	return &account{Reservation: s.pool.Reserve(memory.Spec{Name: "the metadata of table " + name, Budget: memory.Bundles}), credit: freeBytes}
}

func (a *account) charge(ctx context.Context, n int64) error {
	if n > a.credit {
		step := max(n, freeBytes)
		if err := memory.Retry(ctx, patience, func() error { return a.Grow(step) }); err != nil {
			return err
		}
		a.credit += step
	}
	a.credit -= n
	return nil
}

// read passes a file to parse. An error of the file system comes back as it is, and any other as corruption.
func (s *store) read(ctx context.Context, path string, parse func(*bufio.Reader) error) (err error) {
	described, err := s.fs.Stat(ctx, path)
	if err != nil {
		return err
	}
	file, err := s.fs.Open(ctx, protocol.File{Path: path, Size: described.Size})
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	in := &watchedReader{Reader: io.NewSectionReader(file, 0, described.Size)}
	defer func() {
		if problem := recover(); problem != nil { // iceberg-go takes the shape of a manifest on trust
			err = sqlerr.New(sqlerr.Corrupt, "%s: not valid Iceberg metadata: %v", path, problem)
		}
	}()
	err = parse(bufio.NewReaderSize(in, int(min(described.Size+1, readBytes))))
	_, known := errors.AsType[*sqlerr.Error](err)
	switch {
	case in.failure != nil:
		return in.failure
	case err == nil || known || ctx.Err() != nil:
		return err
	default:
		return sqlerr.New(sqlerr.Corrupt, "%s: not valid Iceberg metadata: %w", path, err)
	}
}

// watchedReader keeps the error that a decoder might take for the end of its input.
type watchedReader struct {
	io.Reader
	failure error
}

func (r *watchedReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		r.failure = err
	}
	return n, err
}

// readDocument passes a file of JSON, which may be gzipped, to parse.
func (s *store) readDocument(ctx context.Context, name, path string, parse func([]byte) error) error {
	return s.read(ctx, path, func(in *bufio.Reader) error {
		if magic, _ := in.Peek(2); string(magic) != "\x1f\x8b" {
			return s.parseAll(ctx, name, in, parse)
		}
		unzipped, err := gzip.NewReader(in)
		if err != nil {
			return err
		}
		return s.parseAll(ctx, name, unzipped, parse)
	})
}

// parseAll reads a document whole, and charges for it until parse returns.
func (s *store) parseAll(ctx context.Context, name string, in io.Reader, parse func([]byte) error) error {
	account := s.account(name)
	defer account.Close()
	defer account.CollectGarbage()
	account.credit = freeDocumentBytes * parseFactor
	var pieces [][]byte // growing one slice would leave several times its size as garbage
	for step, size := int64(freeDocumentBytes), 0; size <= maxDocumentBytes; step = min(2*step, 1<<20) {
		if err := account.charge(ctx, step*parseFactor); err != nil {
			return err
		}
		more, err := io.ReadAll(io.LimitReader(in, step))
		if err != nil {
			return err
		}
		if pieces, size = append(pieces, more), size+len(more); int64(len(more)) < step {
			return parse(slices.Concat(pieces...))
		}
	}
	return sqlerr.New(sqlerr.LimitExceeded, "the metadata of %q has more than %d MiB", name, maxDocumentBytes>>20).
		WithHint("expire snapshots with the engine that wrote it")
}

// write makes a file, and its entry in the folder, durable.
func (s *store) write(ctx context.Context, path string, content []byte) error {
	file, err := s.fs.Create(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // what Commit has made durable stays so
	if _, err := file.Write(content); err != nil {
		return err
	}
	return storage.CommitUnreferenced(file)
}

// remove takes away files that nothing refers to, also after a cancel. What it misses is left to a sweep.
func (s *store) remove(ctx context.Context, paths ...string) {
	ctx, cancel := outlast(ctx)
	defer cancel()
	for _, path := range paths {
		_ = s.fs.Remove(ctx, path)
	}
}

// outlast returns a context that ends a moment after ctx, for work that is better finished than cut short.
func outlast(ctx context.Context) (context.Context, context.CancelFunc) {
	const moment = 400 * time.Millisecond
	longer, cancel := context.WithCancelCause(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(moment, func() { cancel(context.Cause(ctx)) }) })
	return longer, func() {
		stop()
		cancel(nil)
	}
}

// batch runs writes side by side, so that their syncs overlap.
type batch struct {
	running sync.WaitGroup
	once    sync.Once
	err     error
}

func (b *batch) start(write func() error) {
	b.running.Go(func() {
		if err := write(); err != nil {
			b.once.Do(func() { b.err = err })
		}
	})
}

func (b *batch) wait() error {
	b.running.Wait()
	return b.err
}
