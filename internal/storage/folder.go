package storage

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/weirdb/weir/internal/sqlerr"
)

// fewFiles are synced one by one, which does not wait for others' writes to the same disk.
const fewFiles = 8

// ErrNotEmpty is in the chain of NotEmpty.
var ErrNotEmpty = errors.New("the folder exists and is not empty")

// NotEmpty is CreateFolder's refusal to replace a folder unasked.
func NotEmpty(folder string) error {
	return sqlerr.New(sqlerr.DuplicateFile, "cannot create %s: %w", folder, ErrNotEmpty).
		WithHint("choose another folder, or add the option OVERWRITE to replace all that it holds")
}

// CreateFolder implements FS. The files are written to a hidden folder beside the target, which a killed
// process leaves behind. It replaces nothing but a folder, and none that holds the working folder.
func (l Local) CreateFolder(ctx context.Context, path string, replace bool) (Folder, error) {
	return createFolder(ctx, host{l.Syncer}, path, replace)
}

// CheckRelative refuses a path that could leave a Folder, or that names no file in it.
func CheckRelative(folder, relative string) error {
	if !fs.ValidPath(strings.ToValidUTF8(relative, "_")) || relative == "." {
		return sqlerr.New(sqlerr.BadParameter, "%q is not a path inside %s", relative, folder)
	}
	return nil
}

type localFolder struct {
	names namespace
	// name is what the caller asked for. target and draftName are names in parent.
	name, target, draftName string
	replace                 bool
	parent, draft           *os.Root
	// handle is the parent again, for the calls that a Root lacks.
	handle *os.File
	files  atomic.Int64
}

func createFolder(ctx context.Context, names namespace, name string, replace bool) (Folder, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	f := &localFolder{names: names, name: strings.TrimRight(name, "/"), replace: replace}
	if err := f.open(names); err != nil {
		_ = f.Close()
		return nil, failure("create", name, err)
	}
	return f, nil
}

func (f *localFolder) open(names namespace) (err error) {
	if _, f.target = path.Split(f.name); f.target == "" || f.target == "." || f.target == ".." {
		return errors.New("the path must end in the name of a folder")
	}
	if f.parent, err = names.openFolder(folderOf(f.name)); err != nil {
		return err
	}
	if f.handle, err = f.parent.Open("."); err != nil {
		return err
	}
	old, err := f.replaceable()
	if err != nil {
		return err
	}
	draftName := ".weir-" + rand.Text()
	if err := f.parent.Mkdir(draftName, 0o777); err != nil {
		return err
	}
	f.draftName = draftName
	if old != nil {
		_ = f.parent.Chmod(draftName, old.Mode()&(fs.ModePerm|fs.ModeSetgid)) // a file system without modes may refuse
	}
	f.draft, err = f.parent.OpenRoot(draftName)
	return err
}

// replaceable returns the folder at the target, or nil if nothing is there.
func (f *localFolder) replaceable() (fs.FileInfo, error) {
	info, err := f.parent.Lstat(f.target)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.IsDir():
		return nil, errors.New("a file or a link has that name, and only a folder is replaced by a folder")
	case holdsWorkingFolder(info):
		return nil, errors.New("it holds the working folder")
	case f.replace:
		return info, nil
	}
	old, err := f.parent.Open(f.target)
	if err != nil {
		return nil, err
	}
	defer func() { _ = old.Close() }()
	if _, err = old.Readdirnames(1); errors.Is(err, io.EOF) {
		return info, nil
	} else if err == nil {
		err = ErrNotEmpty
	}
	return nil, err
}

func holdsWorkingFolder(folder fs.FileInfo) bool {
	dir, err := syscall.Getwd()
	for ; err == nil && dir != "/"; dir = path.Dir(dir) {
		if info, err := os.Stat(dir); err == nil && os.SameFile(info, folder) {
			return true
		}
	}
	return false
}

func (f *localFolder) Create(ctx context.Context, relative string) (Writer, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := CheckRelative(f.name, relative); err != nil {
		return nil, err
	}
	name := f.name + "/" + relative
	if err := f.draft.MkdirAll(path.Dir(relative), 0o777); err != nil {
		return nil, failure("create", name, err)
	}
	file, err := f.draft.OpenFile(relative, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return nil, failure("create", name, err)
	}
	f.files.Add(1)
	return &folderWriter{appender: appender{file: file, name: name}, draft: f.draft, relative: relative}, nil
}

func (f *localFolder) Commit(ctx context.Context) error {
	err := f.sync()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err == nil {
		err = f.publish()
	}
	if err != nil {
		return failure("write", f.name, err)
	}
	return notDurable(f.name, unlessUnsyncable(f.names.sync(f.handle)))
}

func (f *localFolder) sync() error {
	if f.files.Load() > fewFiles {
		if err := syncFileSystem(f.handle); !errors.Is(err, errors.ErrUnsupported) {
			return err
		}
	}
	return fs.WalkDir(f.draft.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		file, err := f.draft.Open(name)
		if err != nil {
			return err
		}
		if err = f.names.sync(file); entry.IsDir() {
			err = unlessUnsyncable(err)
		}
		return errors.Join(err, file.Close())
	})
}

// publish leaves what it replaces under draftName, for Close to remove.
func (f *localFolder) publish() error {
	old, err := f.replaceable()
	if err != nil {
		return err
	}
	if old == nil || !f.replace {
		if err = f.rename(f.draftName, f.target); errors.Is(err, fs.ErrExist) {
			return ErrNotEmpty
		}
		return err
	}
	if err := exchange(f.handle, f.draftName, f.target); !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	aside := f.draftName + "-old"
	if err := f.rename(f.target, aside); err != nil {
		return err
	}
	if err := f.rename(f.draftName, f.target); err != nil {
		return errors.Join(err, f.rename(aside, f.target))
	}
	f.draftName = aside
	return nil
}

// rename, unlike that of package os, replaces an empty folder.
func (f *localFolder) rename(from, to string) error {
	return unix.Renameat(int(f.handle.Fd()), from, int(f.handle.Fd()), to)
}

func (f *localFolder) Close() (err error) {
	if f.draft != nil {
		_ = f.draft.Close()
	}
	if f.draftName != "" {
		err, f.draftName = f.parent.RemoveAll(f.draftName), ""
	}
	if f.parent != nil {
		_, _ = f.handle.Close(), f.parent.Close()
	}
	return failure("tidy up beside", f.name, err)
}

// folderWriter is a file in a draft, which the folder's Commit makes durable.
type folderWriter struct {
	appender
	draft    *os.Root
	relative string
	// settled is set once the file is committed or removed.
	settled bool
}

func (w *folderWriter) Commit() error {
	err := w.file.Close()
	w.settled = w.settled || err == nil
	return failure("write", w.name, err)
}

func (w *folderWriter) Close() error {
	if w.settled {
		return nil
	}
	w.settled = true
	_ = w.file.Close()
	if err := w.draft.Remove(w.relative); !errors.Is(err, fs.ErrClosed) {
		return failure("discard", w.name, err)
	}
	return nil // it went with the folder
}
