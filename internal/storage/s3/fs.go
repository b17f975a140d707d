// Package s3 adds s3://bucket/key paths to a file system.
//
// It reads the AWS variables and files when a bucket is first used, and again after the server has refused the
// credentials. What it reads is cached in blocks. What it writes passes through the spill folder, so that any
// number of files can be open without taking memory, and a failed request can be sent again.
package s3

import (
	"cmp"
	"context"
	"io"
	"iter"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	defaultStall   = 20 * time.Second
	defaultBackoff = 200 * time.Millisecond
	// maxUploads bounds the parts that are on their way at once.
	maxUploads = 8
	// tidyPatience is how long a failed statement waits for its uploads to be aborted.
	// tidyGrace takes its place for a statement that was canceled.
	tidyPatience, tidyGrace = 5 * time.Second, 200 * time.Millisecond
	// closePatience is how long Close waits for the next answer.
	closePatience = 600 * time.Millisecond
)

// Config describes the way to S3.
type Config struct {
	// Allowed lists the prefixes that may be reached. With none, no bucket may.
	Allowed []string
	Pool    *memory.Pool
	Cache   *cache.Cache
	Spool   *spill.Dir

	// Stall is how long a connection may be silent, and Backoff the first pause before a retry.
	// They and Dial have defaults.
	Stall, Backoff time.Duration
	Dial           func(ctx context.Context, network, address string) (net.Conn, error)
}

// FS passes on the paths that have no scheme, and refuses those with any but s3.
type FS struct {
	local  storage.FS
	config Config
	// life governs the background work, which outlasts a canceled statement in order to undo it.
	life       context.Context
	end        context.CancelFunc
	background sync.WaitGroup
	// uploading holds a token for each part on its way.
	uploading chan struct{}
	// answers counts the requests that have succeeded.
	answers atomic.Int64

	mu      sync.Mutex
	session *session
}

var _ storage.FS = (*FS)(nil)

// Over returns local with the buckets added. It does no I/O.
func Over(local storage.FS, config Config) (*FS, error) {
	for _, prefix := range config.Allowed {
		if err := CheckPrefix(prefix); err != nil {
			return nil, err
		}
	}
	config.Stall, config.Backoff = cmp.Or(config.Stall, defaultStall), cmp.Or(config.Backoff, defaultBackoff)
	f := &FS{local: local, config: config, uploading: make(chan struct{}, maxUploads)}
	f.life, f.end = context.WithCancel(context.Background())
	return f, nil
}

// Close lets the uploads that are being aborted finish, as long as the server answers, and closes the connections.
// Every file and folder must have been closed.
func (f *FS) Close() {
	done := make(chan struct{})
	go func() {
		f.background.Wait()
		close(done)
	}()
	for seen := int64(-1); seen != f.answers.Load(); {
		seen = f.answers.Load()
		select {
		case <-done:
		case <-time.After(closePatience):
		}
	}
	f.end()
	<-done
	f.forget()
}

// tidy undoes a write in the background, and waits for that for a while.
func (f *FS) tidy(ctx context.Context, undo func(context.Context)) {
	done := make(chan struct{})
	f.background.Go(func() {
		defer close(done)
		undo(f.life)
	})
	select {
	case <-done:
	case <-time.After(tidyPatience):
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(tidyGrace):
		}
	}
}

// route calls remote for a URL that may be reached.
func route[T any](ctx context.Context, f *FS, path string,
	local func(context.Context, string) (T, error), remote func(context.Context, object) (T, error),
) (none T, err error) {
	if !storage.IsURL(path) {
		return local(ctx, path)
	}
	at, err := f.locate(path)
	if err != nil {
		return none, err
	}
	return remote(ctx, at)
}

// Glob implements storage.FS, with the same wildcards for keys as for local paths.
func (f *FS) Glob(ctx context.Context, pattern string) ([]protocol.File, error) {
	return route(ctx, f, pattern, f.local.Glob, f.glob)
}

// Match implements storage.FS.
func (f *FS) Match(ctx context.Context, pattern string) iter.Seq2[storage.Entry, error] {
	if !storage.IsURL(pattern) {
		return f.local.Match(ctx, pattern)
	}
	at, err := f.locate(pattern)
	if err != nil {
		return failedListing(err)
	}
	return f.match(ctx, at)
}

// Stat implements storage.FS.
func (f *FS) Stat(ctx context.Context, path string) (protocol.File, error) {
	return route(ctx, f, path, f.local.Stat, f.stat)
}

// Open implements storage.FS. That an object has changed shows at the first read that the cache cannot answer.
func (f *FS) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	return route(ctx, f, file.Path,
		func(ctx context.Context, _ string) (storage.Reader, error) { return f.local.Open(ctx, file) },
		func(ctx context.Context, at object) (storage.Reader, error) { return f.open(ctx, at, file) })
}

// Create implements storage.FS.
func (f *FS) Create(ctx context.Context, path string) (storage.Writer, error) {
	return route(ctx, f, path, f.local.Create, f.create)
}

// CreateFolder implements storage.FS. In a bucket the files appear one by one during Commit.
func (f *FS) CreateFolder(ctx context.Context, path string, replace bool) (storage.Folder, error) {
	return route(ctx, f, path,
		func(ctx context.Context, _ string) (storage.Folder, error) {
			return f.local.CreateFolder(ctx, path, replace)
		},
		func(ctx context.Context, at object) (storage.Folder, error) {
			return f.createFolder(ctx, at.asFolder(), replace)
		})
}

// List implements storage.FS.
func (f *FS) List(ctx context.Context, folder string) iter.Seq2[storage.Entry, error] {
	if !storage.IsURL(folder) {
		return f.local.List(ctx, folder)
	}
	at, err := f.locate(folder)
	if err != nil {
		return failedListing(err)
	}
	return f.list(ctx, at.asFolder(), true)
}

// MakeFolder implements storage.FS. A bucket needs no folders.
func (f *FS) MakeFolder(ctx context.Context, path string) error {
	if !storage.IsURL(path) {
		return f.local.MakeFolder(ctx, path)
	}
	_, err := f.locate(path)
	return err
}

// Remove implements storage.FS.
func (f *FS) Remove(ctx context.Context, path string) error {
	if !storage.IsURL(path) {
		return f.local.Remove(ctx, path)
	}
	at, err := f.locate(path)
	if err != nil {
		return err
	}
	return f.remove(ctx, at)
}

// TryLock implements storage.FS. In a bucket it holds nothing.
func (f *FS) TryLock(path string, exclusive bool) (io.Closer, error) {
	if !storage.IsURL(path) {
		return f.local.TryLock(path, exclusive)
	}
	if _, err := f.locate(path); err != nil {
		return nil, err
	}
	return io.NopCloser(nil), nil
}

// Temp implements storage.FS.
func (f *FS) Temp(dir string) (storage.TempFile, error) { return f.local.Temp(dir) }
