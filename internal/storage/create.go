package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// writebackBytes is how much is written between requests to start putting it on disk.
	writebackBytes = 8 << 20
	// maxLinks bounds a chain of symbolic links, as the kernel does.
	maxLinks = 40
)

// Create implements FS. It follows a symbolic link, keeps the permissions of the file that it
// replaces, and replaces nothing but a regular file.
//
// Where the system has unnamed files, a killed process leaves no part of a file behind. Elsewhere
// it leaves a hidden file beside the target.
func (l Local) Create(ctx context.Context, path string) (Writer, error) {
	return create(ctx, host{l.Syncer}, path)
}

func create(ctx context.Context, names namespace, path string) (Writer, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	w := &localWriter{names: names, appender: appender{name: path}}
	if err := w.open(canLink()); err != nil {
		_ = w.Close()
		return nil, failure("create", path, err)
	}
	return w, nil
}

// appender writes a file from its start to its end.
type appender struct {
	file *os.File
	// name is what the caller asked for.
	name             string
	written, started int64
}

type localWriter struct {
	appender
	names namespace
	// target is where the name's links lead.
	target string
	// draft is the name of the file before it takes the target's, or empty while it has none.
	draft string
}

func (w *localWriter) open(unnamed bool) error {
	old, err := replaceable(w.names, w.name)
	if err != nil {
		return err
	}
	if w.target, err = w.names.followLinks(w.name); err != nil {
		return err
	}
	mode := fs.FileMode(0o666)
	if old != nil {
		mode = old.Mode().Perm()
	}
	if err = errors.ErrUnsupported; unnamed {
		w.file, err = openUnnamed(w.names, folderOf(w.target), mode)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		draft := w.draftName()
		if w.file, err = w.names.openFile(draft, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode); err == nil {
			w.draft = draft
		}
	}
	if err == nil && old != nil {
		_ = w.file.Chmod(mode) // undoes the umask; a file system without modes may refuse
	}
	return err
}

// replaceable returns the regular file at path, or nil if nothing is there.
func replaceable(names namespace, path string) (fs.FileInfo, error) {
	info, err := names.stat(path)
	switch {
	case path == "" || strings.HasSuffix(path, "/"):
		return nil, errors.New("the path has no file name")
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	default:
		return info, requireRegular(info)
	}
}

func requireRegular(info fs.FileInfo) error {
	switch {
	case info.IsDir():
		return errors.New("it is a folder")
	case !info.Mode().IsRegular():
		return errors.New("it is a device, a pipe or a socket, not a regular file")
	default:
		return nil
	}
}

func (host) followLinks(path string) (string, error) {
	for range maxLinks {
		next, err := os.Readlink(path)
		if err != nil {
			return path, nil
		}
		if !filepath.IsAbs(next) {
			next = folderOf(path) + next
		}
		path = next
	}
	return "", syscall.ELOOP
}

// folderOf ends in a slash. Unlike filepath.Dir it leaves ".." alone, which may follow a link.
func folderOf(path string) string {
	if dir, _ := filepath.Split(path); dir != "" {
		return dir
	}
	return "./"
}

func (w *localWriter) draftName() string { return folderOf(w.target) + ".weir-" + rand.Text() }

func (w *appender) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	if w.written += int64(n); err == nil && w.written-w.started >= writebackBytes {
		startWriteback(w.file, w.started, w.written-w.started)
		w.started = w.written
	}
	return n, failure("write", w.name, err)
}

func (w *localWriter) Commit() error {
	err := w.names.sync(w.file)
	if err == nil {
		err = w.publish()
	}
	if err != nil {
		return failure("write", w.name, err)
	}
	return notDurable(w.name, syncFolder(w.names, folderOf(w.target)))
}

func (w *localWriter) publish() error {
	if w.draft == "" {
		if err := w.names.link(w.file, w.target); !errors.Is(err, fs.ErrExist) {
			return err
		}
		// A link replaces nothing, so the finished file has a name of its own until the rename.
		draft := w.draftName()
		if err := w.names.link(w.file, draft); err != nil {
			return err
		}
		w.draft = draft
	}
	if _, err := replaceable(w.names, w.target); err != nil {
		return err
	}
	if err := w.names.rename(w.draft, w.target); err != nil {
		return err
	}
	w.draft = ""
	return nil
}

func (w *localWriter) Close() (err error) {
	if w.file != nil {
		err = w.file.Close()
	}
	if w.draft != "" {
		err = errors.Join(err, w.names.remove(w.draft))
	}
	w.file, w.draft = nil, ""
	return failure("close", w.name, err)
}
