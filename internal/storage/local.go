package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Local is the file system of this machine.
type Local struct {
	// Syncer, if set, takes the place of fsync.
	Syncer Syncer
}

// A Syncer makes an open file's bytes, or an open folder's names, durable.
type Syncer interface{ Sync(*os.File) error }

var _ FS = Local{}

// Open implements FS. A read past the end gives io.EOF itself.
func (Local) Open(ctx context.Context, file protocol.File) (Reader, error) {
	return open(ctx, host{}, file)
}

func open(ctx context.Context, names namespace, file protocol.File) (Reader, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	// O_NONBLOCK keeps a pipe that has taken the file's place from holding up the thread.
	f, err := names.openFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, failure("open", file.Path, err)
	}
	info, err := f.Stat()
	if err == nil && file.Version == "" {
		err = requireRegular(info)
	} else if err == nil && describe(file.Path, info) != file {
		err = errors.New("the file changed after the statement began")
	}
	if err != nil {
		_ = f.Close()
		return nil, failure("read", file.Path, err)
	}
	return localFile{file: f, name: file.Path}, nil
}

// Temp implements FS. It makes dir if need be.
func (Local) Temp(dir string) (TempFile, error) {
	name := "a temporary file in " + dir
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, failure("create", name, err)
	}
	f, err := openUnnamed(host{}, dir, 0o600)
	if errors.Is(err, errors.ErrUnsupported) {
		f, err = createAndUnlink(dir)
	}
	if err != nil {
		return nil, failure("create", name, err)
	}
	return localFile{file: f, name: name}, nil
}

func createAndUnlink(dir string) (*os.File, error) {
	f, err := os.CreateTemp(dir, ".weir-*")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(f.Name()); err != nil {
		_ = f.Close()
		return nil, err
	}
	return f, nil
}

// localFile is an open file whose errors name it.
type localFile struct {
	file *os.File
	name string
}

func (f localFile) ReadAt(p []byte, offset int64) (int, error) {
	n, err := f.file.ReadAt(p, offset)
	if errors.Is(err, io.EOF) {
		return n, io.EOF
	}
	return n, failure("read", f.name, err)
}

func (f localFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.file.WriteAt(p, offset)
	return n, failure("write", f.name, err)
}

func (f localFile) Discard(offset, length int64) bool {
	return length == 0 || punchHole(f.file, offset, length)
}

func (f localFile) Close() error { return failure("close", f.name, f.file.Close()) }

func describe(path string, info fs.FileInfo) protocol.File {
	var inode uint64
	var changed int64
	if stat, ok := info.Sys().(*syscall.Stat_t); ok {
		inode, changed = stat.Ino, changeTime(stat)
	}
	return protocol.File{Path: path, Size: info.Size(), Version: fmt.Sprintf("%x-%x-%x", inode, uint64(info.ModTime().UnixNano()), changed)}
}

// failure turns an error of the operating system into one that names the file once. It keeps nil.
func failure(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	switch {
	case errors.Is(err, errOutside):
		return sqlerr.New(sqlerr.Forbidden, "cannot %s %s: %w", verb, name, err).
			WithHint("start the coordinator and every worker with --allow-path FOLDER")
	case errors.Is(err, errReserved), errors.Is(err, errIrreplaceable):
		return sqlerr.New(sqlerr.Forbidden, "cannot %s %s: %w", verb, name, err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return sqlerr.New(sqlerr.DiskFull, "cannot %s %s: the disk is full (%w)", verb, name, err)
	case errors.Is(err, ErrNotEmpty):
		return NotEmpty(name)
	case errors.Is(err, fs.ErrNotExist):
		return sqlerr.New(sqlerr.UndefinedFile, "cannot %s %s: %w", verb, name, err)
	default:
		return sqlerr.New(sqlerr.IO, "cannot %s %s: %w", verb, name, err)
	}
}
