package stream

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// writers tells which files are open for writing on this machine. The zero value is ready, and serves for a moment.
type writers struct{ open map[fileID]bool }

type fileID struct{ device, inode uint64 }

func idOf(stat *unix.Stat_t) fileID { return fileID{stat.Dev, stat.Ino} }

// have asks for a read lease, which the kernel refuses while there is a writer. Only a file's owner may ask,
// and a network file system refuses for other reasons. Otherwise it looks among the processes that it may see.
func (w *writers) have(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return errors.Is(err, unix.EWOULDBLOCK) // reading it will report anything else
	}
	defer func() { _ = unix.Close(fd) }()
	if !isShared(fd) {
		if _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
			_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // closing it ends the lease too
			return false
		} else if errors.Is(err, unix.EAGAIN) {
			return true
		}
	}
	var stat unix.Stat_t
	return unix.Fstat(fd, &stat) == nil && w.seenInProc(idOf(&stat))
}

func isShared(fd int) bool {
	var info unix.Statfs_t
	if unix.Fstatfs(fd, &info) != nil {
		return true
	}
	kind := uint32(info.Type)
	return kind == unix.NFS_SUPER_MAGIC || kind == unix.CIFS_SUPER_MAGIC || kind == unix.SMB2_SUPER_MAGIC
}

func (w *writers) seenInProc(id fileID) bool {
	if w.open == nil {
		w.open = map[fileID]bool{}
		processes, _ := filepath.Glob("/proc/[0-9]*") // the pattern is valid
		for _, process := range processes {
			descriptors, _ := os.ReadDir(process + "/fd") // another user's cannot be read
			for _, descriptor := range descriptors {
				var link, file unix.Stat_t
				path := process + "/fd/" + descriptor.Name()
				if unix.Lstat(path, &link) == nil && link.Mode&unix.S_IWUSR != 0 && unix.Stat(path, &file) == nil {
					w.open[idOf(&file)] = true
				}
			}
		}
	}
	return w.open[id]
}
