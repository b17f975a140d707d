// Package faultfs wraps a file system for tests: it counts calls and open files, and fails a chosen call.
//
// To try every failure, run the work with FailAt(n, err) for n = 1, 2, ... until Failed reports false.
// Close and Discard are neither counted nor failed.
package faultfs

import (
	"context"
	"io"
	"iter"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
)

// FS is a storage.FS with faults. It is safe for concurrent use.
type FS struct {
	inner         storage.FS
	open, written atomic.Int64

	mu            sync.Mutex
	calls, failAt int
	fault         error
}

// New wraps inner. No call fails until FailAt says so.
func New(inner storage.FS) *FS { return &FS{inner: inner} }

// FailAt makes the nth call from now, and no other, fail with err. The next call is the first; 0 fails none.
func (f *FS) FailAt(n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls, f.failAt, f.fault = 0, n, err
}

// Failed reports whether the call that FailAt chose has been made.
func (f *FS) Failed() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.failAt > 0 && f.calls >= f.failAt
}

// OpenFiles returns how many files are open.
func (f *FS) OpenFiles() int { return int(f.open.Load()) }

// Written returns the bytes written to all files, temporary ones included.
func (f *FS) Written() int64 { return f.written.Load() }

func call[T any](f *FS, do func() (T, error)) (result T, err error) {
	f.mu.Lock()
	if f.calls++; f.calls == f.failAt {
		err = f.fault
	}
	f.mu.Unlock()
	if err != nil {
		return result, err
	}
	return do()
}

// Glob implements storage.FS.
func (f *FS) Glob(ctx context.Context, pattern string) ([]protocol.File, error) {
	return call(f, func() ([]protocol.File, error) { return f.inner.Glob(ctx, pattern) })
}

// Match implements storage.FS. It never fails by itself.
func (f *FS) Match(ctx context.Context, pattern string) iter.Seq2[storage.Entry, error] {
	return f.inner.Match(ctx, pattern)
}

// Open implements storage.FS.
func (f *FS) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	inner, err := call(f, func() (storage.Reader, error) { return f.inner.Open(ctx, file) })
	if err != nil {
		return nil, err
	}
	return reader{f.track(inner), inner}, nil
}

// Create implements storage.FS.
func (f *FS) Create(ctx context.Context, path string) (storage.Writer, error) {
	return f.create(func() (storage.Writer, error) { return f.inner.Create(ctx, path) })
}

func (f *FS) create(do func() (storage.Writer, error)) (storage.Writer, error) {
	inner, err := call(f, do)
	if err != nil {
		return nil, err
	}
	return writer{f.track(inner), inner}, nil
}

// Stat implements storage.FS.
func (f *FS) Stat(ctx context.Context, path string) (protocol.File, error) {
	return call(f, func() (protocol.File, error) { return f.inner.Stat(ctx, path) })
}

// List implements storage.FS. A whole listing is one call.
func (f *FS) List(ctx context.Context, folder string) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		if err := f.run(func() error { f.inner.List(ctx, folder)(yield); return nil }); err != nil {
			yield(storage.Entry{}, err)
		}
	}
}

// MakeFolder implements storage.FS.
func (f *FS) MakeFolder(ctx context.Context, path string) error {
	return f.run(func() error { return f.inner.MakeFolder(ctx, path) })
}

// Remove implements storage.FS.
func (f *FS) Remove(ctx context.Context, path string) error {
	return f.run(func() error { return f.inner.Remove(ctx, path) })
}

// TryLock implements storage.FS. It never fails by itself.
func (f *FS) TryLock(path string, exclusive bool) (io.Closer, error) {
	return f.inner.TryLock(path, exclusive)
}

// CreateFolder implements storage.FS. The folder counts as an open file.
func (f *FS) CreateFolder(ctx context.Context, path string, replace bool) (storage.Folder, error) {
	inner, err := call(f, func() (storage.Folder, error) { return f.inner.CreateFolder(ctx, path, replace) })
	if err != nil {
		return nil, err
	}
	return folder{f.track(inner), inner}, nil
}

func (f *FS) run(do func() error) error {
	_, err := call(f, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

// Temp implements storage.FS.
func (f *FS) Temp(dir string) (storage.TempFile, error) {
	inner, err := call(f, func() (storage.TempFile, error) { return f.inner.Temp(dir) })
	if err != nil {
		return nil, err
	}
	return temp{reader{f.track(inner), inner}, inner}, nil
}

// handle counts as one open file until it is first closed.
type handle struct {
	fs     *FS
	closer io.Closer
	closed atomic.Bool
}

func (f *FS) track(closer io.Closer) *handle {
	f.open.Add(1)
	return &handle{fs: f, closer: closer}
}

func (h *handle) Close() error {
	if !h.closed.Swap(true) {
		h.fs.open.Add(-1)
	}
	return h.closer.Close()
}

func (h *handle) write(do func() (int, error)) (int, error) {
	n, err := call(h.fs, do)
	h.fs.written.Add(int64(n))
	return n, err
}

type reader struct {
	*handle
	inner io.ReaderAt
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	return call(r.fs, func() (int, error) { return r.inner.ReadAt(p, offset) })
}

type writer struct {
	*handle
	inner storage.Writer
}

func (w writer) Write(p []byte) (int, error) {
	return w.write(func() (int, error) { return w.inner.Write(p) })
}

func (w writer) Commit() error { return w.fs.run(w.inner.Commit) }

type folder struct {
	*handle
	inner storage.Folder
}

func (f folder) Create(ctx context.Context, relative string) (storage.Writer, error) {
	return f.fs.create(func() (storage.Writer, error) { return f.inner.Create(ctx, relative) })
}

func (f folder) Commit(ctx context.Context) error {
	return f.fs.run(func() error { return f.inner.Commit(ctx) })
}

type temp struct {
	reader
	inner storage.TempFile
}

func (t temp) WriteAt(p []byte, offset int64) (int, error) {
	return t.write(func() (int, error) { return t.inner.WriteAt(p, offset) })
}

func (t temp) Discard(offset, length int64) bool { return t.inner.Discard(offset, length) }
