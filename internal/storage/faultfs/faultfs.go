// Package faultfs wraps a file system for tests: it counts calls and open files, and fails a chosen call.
//
// To try every failure, run the work with FailAt(n, err) for n = 1, 2, ... until Failed reports false.
// Close and Discard are neither counted nor failed. Intercept gives any other pattern of faults, and a Disk loses power.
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
	intercept     func(Call) error
}

// A Call is one that is about to be made.
type Call struct {
	// Context is the caller's, or the one that its file was opened with.
	Context context.Context
	// Grows says that it needs room on the disk, and Temporary that it is for a file from Temp.
	Grows, Temporary bool
}

func reading(ctx context.Context) Call { return Call{Context: ctx} }
func writing(ctx context.Context) Call { return reading(ctx).growing() }

func (c Call) growing() Call {
	c.Grows = true
	return c
}

// New wraps inner. No call fails until FailAt says so.
func New(inner storage.FS) *FS { return &FS{inner: inner} }

// FailAt makes the nth call from now, and no other, fail with err. The next call is the first; 0 fails none.
func (f *FS) FailAt(n int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.calls, f.failAt, f.fault = 0, n, err
}

// Intercept has decide see each call first. It may wait, and if it returns an error the call fails with that.
func (f *FS) Intercept(decide func(Call) error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.intercept = decide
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

func call[T any](f *FS, c Call, do func() (T, error)) (result T, err error) {
	f.mu.Lock()
	if f.calls++; f.calls == f.failAt {
		err = f.fault
	}
	intercept := f.intercept
	f.mu.Unlock()
	if err == nil && intercept != nil {
		err = intercept(c)
	}
	if err != nil {
		return result, err
	}
	return do()
}

// Glob implements storage.FS.
func (f *FS) Glob(ctx context.Context, pattern string) ([]protocol.File, error) {
	return call(f, reading(ctx), func() ([]protocol.File, error) { return f.inner.Glob(ctx, pattern) })
}

// Match implements storage.FS. It never fails by itself.
func (f *FS) Match(ctx context.Context, pattern string) iter.Seq2[storage.Entry, error] {
	return f.inner.Match(ctx, pattern)
}

// Open implements storage.FS.
func (f *FS) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	inner, err := call(f, reading(ctx), func() (storage.Reader, error) { return f.inner.Open(ctx, file) })
	if err != nil {
		return nil, err
	}
	return reader{f.track(inner, reading(ctx)), inner}, nil
}

// Create implements storage.FS.
func (f *FS) Create(ctx context.Context, path string) (storage.Writer, error) {
	return f.create(ctx, func() (storage.Writer, error) { return f.inner.Create(ctx, path) })
}

func (f *FS) create(ctx context.Context, do func() (storage.Writer, error)) (storage.Writer, error) {
	inner, err := call(f, writing(ctx), do)
	if err != nil {
		return nil, err
	}
	return writer{f.track(inner, reading(ctx)), inner}, nil
}

// Stat implements storage.FS.
func (f *FS) Stat(ctx context.Context, path string) (protocol.File, error) {
	return call(f, reading(ctx), func() (protocol.File, error) { return f.inner.Stat(ctx, path) })
}

// List implements storage.FS. A whole listing is one call.
func (f *FS) List(ctx context.Context, folder string) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		if err := f.run(reading(ctx), func() error { f.inner.List(ctx, folder)(yield); return nil }); err != nil {
			yield(storage.Entry{}, err)
		}
	}
}

// MakeFolder implements storage.FS.
func (f *FS) MakeFolder(ctx context.Context, path string) error {
	return f.run(writing(ctx), func() error { return f.inner.MakeFolder(ctx, path) })
}

// Remove implements storage.FS.
func (f *FS) Remove(ctx context.Context, path string) error {
	return f.run(reading(ctx), func() error { return f.inner.Remove(ctx, path) })
}

// TryLock implements storage.FS. It never fails by itself.
func (f *FS) TryLock(path string, exclusive bool) (io.Closer, error) {
	return f.inner.TryLock(path, exclusive)
}

// CreateFolder implements storage.FS. The folder counts as an open file.
func (f *FS) CreateFolder(ctx context.Context, path string, replace bool) (storage.Folder, error) {
	inner, err := call(f, writing(ctx), func() (storage.Folder, error) { return f.inner.CreateFolder(ctx, path, replace) })
	if err != nil {
		return nil, err
	}
	return folder{f.track(inner, reading(ctx)), inner}, nil
}

func (f *FS) run(c Call, do func() error) error {
	_, err := call(f, c, func() (struct{}, error) { return struct{}{}, do() })
	return err
}

// Temp implements storage.FS.
func (f *FS) Temp(dir string) (storage.TempFile, error) {
	c := Call{Context: context.Background(), Temporary: true}
	inner, err := call(f, c.growing(), func() (storage.TempFile, error) { return f.inner.Temp(dir) })
	if err != nil {
		return nil, err
	}
	return temp{reader{f.track(inner, c), inner}, inner}, nil
}

// handle counts as one open file until it is first closed.
type handle struct {
	fs     *FS
	closer io.Closer
	// use describes a call on it that needs no room.
	use    Call
	closed atomic.Bool
}

func (f *FS) track(closer io.Closer, use Call) *handle {
	f.open.Add(1)
	return &handle{fs: f, closer: closer, use: use}
}

func (h *handle) Close() error {
	if !h.closed.Swap(true) {
		h.fs.open.Add(-1)
	}
	return h.closer.Close()
}

func (h *handle) write(do func() (int, error)) (int, error) {
	n, err := call(h.fs, h.use.growing(), do)
	h.fs.written.Add(int64(n))
	return n, err
}

type reader struct {
	*handle
	inner io.ReaderAt
}

func (r reader) ReadAt(p []byte, offset int64) (int, error) {
	return call(r.fs, r.use, func() (int, error) { return r.inner.ReadAt(p, offset) })
}

type writer struct {
	*handle
	inner storage.Writer
}

func (w writer) Write(p []byte) (int, error) {
	return w.write(func() (int, error) { return w.inner.Write(p) })
}

func (w writer) Commit() error { return w.fs.run(w.use.growing(), w.inner.Commit) }

type folder struct {
	*handle
	inner storage.Folder
}

func (f folder) Create(ctx context.Context, relative string) (storage.Writer, error) {
	return f.fs.create(ctx, func() (storage.Writer, error) { return f.inner.Create(ctx, relative) })
}

func (f folder) Commit(ctx context.Context) error {
	return f.fs.run(writing(ctx), func() error { return f.inner.Commit(ctx) })
}

type temp struct {
	reader
	inner storage.TempFile
}

func (t temp) WriteAt(p []byte, offset int64) (int, error) {
	return t.write(func() (int, error) { return t.inner.WriteAt(p, offset) })
}

func (t temp) Discard(offset, length int64) bool { return t.inner.Discard(offset, length) }
