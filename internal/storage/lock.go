package storage

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// ErrLocked is in the chain of TryLock's error if another holder is in the way.
var ErrLocked = errors.New("it is locked")

// TryLock implements FS with flock, which ends with its holder's process.
func (Local) TryLock(path string, exclusive bool) (io.Closer, error) {
	return tryLock(host{}, path, exclusive)
}

func tryLock(names namespace, path string, exclusive bool) (io.Closer, error) {
	file, err := names.openFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, failure("lock", path, err)
	}
	how := syscall.LOCK_SH
	if exclusive {
		how = syscall.LOCK_EX
	}
	if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
		_, err = names.stat(path) // the last holder may have removed it
	} else if errors.Is(err, syscall.EWOULDBLOCK) {
		err = ErrLocked
	}
	if err != nil {
		_ = file.Close()
		return nil, failure("lock", path, err)
	}
	return file, nil
}
