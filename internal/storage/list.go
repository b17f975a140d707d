package storage

import (
	"context"
	"errors"
	"io/fs"
	"iter"
	"strings"
	"syscall"

	"github.com/weirdb/weir/internal/protocol"
)

// errEnough ends a walk whose consumer has stopped.
var errEnough = errors.New("enough")

// Stat implements FS.
func (Local) Stat(ctx context.Context, path string) (protocol.File, error) {
	return stat(ctx, host{}, path)
}

// List implements FS.
func (Local) List(ctx context.Context, folder string) iter.Seq2[Entry, error] {
	return list(ctx, host{}, folder)
}

// MakeFolder implements FS.
func (l Local) MakeFolder(ctx context.Context, path string) error {
	return makeFolder(ctx, host{l.Syncer}, path)
}

// Remove implements FS. Of a link it removes the link.
func (Local) Remove(ctx context.Context, path string) error { return remove(ctx, host{}, path) }

func stat(ctx context.Context, names namespace, path string) (protocol.File, error) {
	if err := context.Cause(ctx); err != nil {
		return protocol.File{}, err
	}
	info, err := names.stat(path)
	if err == nil {
		err = requireRegular(info)
	}
	if err != nil {
		return protocol.File{}, failure("read", path, err)
	}
	return describe(path, info), nil
}

func list(ctx context.Context, names namespace, folder string) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		var walk func(dir string) error
		walk = func(dir string) error {
			return readFolder(ctx, names, dir, func(entry fs.DirEntry) error {
				path := dir + entry.Name()
				if entry.IsDir() {
					return walk(path + "/")
				} else if !entry.Type().IsRegular() {
					return nil
				}
				info, err := names.stat(path)
				if err != nil {
					return unlessUnlisted("read", path, err)
				}
				if !yield(Entry{File: describe(path, info), Modified: info.ModTime()}, nil) {
					return errEnough
				}
				return nil
			})
		}
		if folder != "" && !strings.HasSuffix(folder, "/") {
			folder += "/"
		}
		if err := walk(folder); err != nil && !errors.Is(err, errEnough) {
			yield(Entry{}, err)
		}
	}
}

func makeFolder(ctx context.Context, names namespace, path string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return failure("create", path, mkdirAll(names, path))
}

func mkdirAll(names namespace, path string) error {
	if info, err := names.stat(path + "/"); err == nil && !info.IsDir() {
		return syscall.ENOTDIR
	} else if err == nil { // whoever made it may have failed, or died, before the sync
		return syncFolder(names, folderOf(strings.TrimRight(path, "/")))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	path = strings.TrimRight(path, "/")
	parent := folderOf(path)
	if parent != path+"/" {
		if err := mkdirAll(names, parent); err != nil {
			return err
		}
	}
	if err := names.mkdir(path); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(names, parent)
}

func remove(ctx context.Context, names namespace, path string) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	return unlessAbsent("remove", path, names.remove(strings.TrimSuffix(path, "/")))
}
