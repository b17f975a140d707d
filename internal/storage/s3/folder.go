package s3

import (
	"context"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

const (
	// uploadBytes is charged for each file of a folder, besides its path.
	uploadBytes = 1 << 10
)

// A folder keeps each of its files as a multipart upload that is not yet completed. Commit first completes
// those with new names, which can be undone; then those that take an old file's name; and then it removes
// the other old files.
type folder struct {
	ctx     context.Context
	fs      *FS
	at      object
	replace bool
	memory  *memory.Reservation

	mu sync.Mutex
	// uploads has the committed files, by path.
	uploads map[string]*upload
	// undo has the new names that may be visible, while the commit can still be undone.
	undo   []*upload
	closed bool
}

func (f *FS) createFolder(ctx context.Context, at object, replace bool) (storage.Folder, error) {
	if replace && at.key == "" {
		return nil, sqlerr.New(sqlerr.BadParameter, "cannot replace %s: it is a whole bucket", at).WithHint("write to a folder in it")
	}
	holds := func(allowed string) bool { return strings.HasPrefix(allowed+"/", at.String()) }
	if replace && slices.ContainsFunc(f.config.Allowed, holds) {
		return nil, sqlerr.New(sqlerr.Forbidden, "cannot replace %s: it is or holds the warehouse or a prefix of --allow-path", at).
			WithHint("write to a folder in it")
	}
	d := &folder{ctx: ctx, fs: f, at: at, replace: replace, uploads: map[string]*upload{}}
	for _, err := range d.oldFiles(ctx) { // the first shows whether the folder may be written
		if err != nil {
			return nil, err
		}
		break
	}
	d.memory = f.config.Pool.Reserve(memory.Spec{Name: "the list of files for " + at.String(), Budget: memory.Bundles})
	return d, nil
}

// oldFiles yields the paths of what is in the folder, or a refusal if that is not to be replaced.
func (d *folder) oldFiles(ctx context.Context) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for entry, err := range d.fs.list(ctx, d.at, true) {
			if err == nil && !d.replace {
				err = storage.NotEmpty(d.at.String())
			}
			if !yield(entry.Path, err) || err != nil {
				return
			}
		}
	}
}

func (d *folder) Create(ctx context.Context, relative string) (storage.Writer, error) {
	if err := storage.CheckRelative(d.at.String(), relative); err != nil {
		return nil, err
	}
	at, err := parse(d.at.String() + relative)
	if err != nil {
		return nil, err
	}
	return d.fs.newWriter(ctx, at, d)
}

func (d *folder) adopt(ctx context.Context, u *upload) error {
	path := u.at.String()
	if err := memory.Retry(ctx, memory.ShortWait, func() error { return d.memory.Grow(uploadBytes + 2*int64(len(path))) }); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed || d.uploads[path] != nil {
		return sqlerr.New(sqlerr.IO, "cannot write %s: it has been written already, or its folder is closed", path)
	}
	d.uploads[path] = u
	return nil
}

func (d *folder) Commit(ctx context.Context) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, u := range d.uploads {
		if err := u.wait(ctx); err != nil {
			return err
		}
	}
	fresh, replacing, hasOld := maps.Clone(d.uploads), []*upload{}, false
	for path, err := range d.oldFiles(ctx) {
		if err != nil {
			return err
		}
		if hasOld = true; fresh[path] != nil {
			replacing = append(replacing, fresh[path])
			delete(fresh, path)
		}
	}
	complete := func(ctx context.Context, u *upload) error { return u.complete(ctx) }
	attempted := func(yield func(*upload) bool) {
		for _, u := range fresh {
			if d.undo = append(d.undo, u); !yield(u) {
				return
			}
		}
	}
	if err := each(ctx, attempted, complete); err != nil {
		return err
	}
	if d.undo = nil; !hasOld {
		return nil
	}
	err := each(ctx, slices.Values(replacing), complete)
	if err == nil {
		err = d.removeOld(ctx)
	}
	if err != nil {
		return sqlerr.New(sqlerr.OutcomeUnknown, "%s may now hold both old and new files: %w", d.at, err).WithHint("run the statement again")
	}
	return nil
}

func (d *folder) removeOld(ctx context.Context) (err error) {
	stale := func(yield func(object) bool) {
		for path, failed := range d.oldFiles(ctx) {
			var at object
			if err = failed; err == nil {
				at, err = parse(path)
			}
			if err != nil || d.uploads[path] == nil && !yield(at) {
				return
			}
		}
	}
	if err := each(ctx, stale, d.fs.remove); err != nil {
		return err
	}
	return err
}

func (d *folder) Close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	defer d.memory.Close()
	for _, u := range d.uploads {
		u.interrupt()
	}
	d.fs.tidy(d.ctx, func(ctx context.Context) {
		// What can be seen goes first. One that fails must not stop the others.
		_ = each(ctx, slices.Values(d.undo), func(ctx context.Context, u *upload) error {
			_, _ = u.abort(ctx), d.fs.remove(ctx, u.at)
			return ctx.Err()
		})
		_ = each(ctx, maps.Values(d.uploads), func(ctx context.Context, u *upload) error {
			_ = u.abort(ctx)
			return ctx.Err()
		})
	})
	return nil
}

// each calls do for several items at once. After an error it starts no more, and waits for the rest.
func each[T any](ctx context.Context, items iter.Seq[T], do func(context.Context, T) error) error {
	results, running := make(chan error), 0
	var first error
	collect := func() {
		if err := <-results; first == nil {
			first = err
		}
		running--
	}
	for item := range items {
		if running == maxUploads {
			collect()
		}
		if first != nil {
			break
		}
		running++
		go func() { results <- do(ctx, item) }()
	}
	for running > 0 {
		collect()
	}
	return first
}
