package storage

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// descriptors is where a process finds a name for each of its open files.
const descriptors = "/proc/self/fd/"

// openUnnamed makes a file in dir that no name leads to, or gives errors.ErrUnsupported.
func openUnnamed(names namespace, dir string, mode fs.FileMode) (*os.File, error) {
	f, err := names.openFile(dir, os.O_RDWR|unix.O_TMPFILE, mode)
	if errors.Is(err, unix.EISDIR) || errors.Is(err, unix.EINVAL) {
		return nil, errors.ErrUnsupported
	}
	return f, err
}

// canLink reports whether link can work, which it cannot in a root without /proc.
var canLink = sync.OnceValue(func() bool { return unix.Access(descriptors, unix.X_OK) == nil })

// link gives a name, which must be free, to a file from openUnnamed. A nil folder is the working one.
func link(f, folder *os.File, path string) error {
	at := unix.AT_FDCWD
	if folder != nil {
		at = int(folder.Fd())
	}
	return unix.Linkat(unix.AT_FDCWD, descriptors+strconv.Itoa(int(f.Fd())), at, path, unix.AT_SYMLINK_FOLLOW)
}

// exchange swaps two names in a folder in one step, or gives errors.ErrUnsupported.
func exchange(folder *os.File, a, b string) error {
	err := unix.Renameat2(int(folder.Fd()), a, int(folder.Fd()), b, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) {
		return errors.ErrUnsupported
	}
	return err
}

// syncFileSystem makes all of the file system that holds f durable, or gives errors.ErrUnsupported.
func syncFileSystem(f *os.File) error { return unix.Syncfs(int(f.Fd())) }

// changeTime shows a change even where the time of modification was put back.
func changeTime(stat *syscall.Stat_t) int64 { return stat.Ctim.Nano() }

func punchHole(f *os.File, offset, length int64) bool {
	return unix.Fallocate(int(f.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, offset, length) == nil
}

// startWriteback has the kernel begin to write a range to disk, so that a later fsync has little left to wait for.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE) // fsync reports what fails
}

// IsTmpfs reports whether files in dir, which need not exist yet, would be held in memory.
func IsTmpfs(dir string) bool {
	for {
		var stat unix.Statfs_t
		if unix.Statfs(dir, &stat) == nil {
			return uint32(stat.Type) == unix.TMPFS_MAGIC || uint32(stat.Type) == unix.RAMFS_MAGIC
		}
		parent := filepath.Dir(dir)
		if parent == dir {
			return false
		}
		dir = parent
	}
}
