package table

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
)

// In a local warehouse, processes and goroutines keep out of each other's way with flock, which ends with its holder:
//
//	a table's folder      exclusive, by a writer or a vacuum
//	its metadata folder   exclusive, by the writer that is next in turn
//	a manifest list       shared, by each reader of that snapshot; exclusive, by a sweep while it removes the list
//
// A sweep removes lists before the files that they name, so a list that exists is whole.
// An object store has no locks: there commits may conflict, and files are safe for gracePeriod.

// maxLockPause is the longest pause between tries. A flock that blocks could not be cancelled.
const maxLockPause = 8 * time.Millisecond

var errLocked = errors.New("it is locked")

// lock is held until it is released. The zero value holds nothing.
type lock struct{ file *os.File }

func (l lock) release() {
	if l.file != nil {
		_ = l.file.Close()
	}
}

// tryLock returns errLocked if another holder is in the way, and fs.ErrNotExist if the path is gone once it is locked.
func tryLock(path string, how int) (lock, error) {
	if isRemote(path) {
		return lock{}, nil
	}
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return lock{}, err
	}
	if err = syscall.Flock(int(file.Fd()), how|syscall.LOCK_NB); err == nil {
		_, err = os.Stat(path)
	} else if errors.Is(err, syscall.EWOULDBLOCK) {
		err = errLocked
	}
	if err != nil {
		_ = file.Close()
		return lock{}, err
	}
	return lock{file}, nil
}

func waitLock(ctx context.Context, path string, how int) (lock, error) {
	for pause := maxLockPause / 32; ; pause = min(2*pause, maxLockPause) {
		held, err := tryLock(path, how)
		if !errors.Is(err, errLocked) {
			return held, lockFailure(path, err)
		}
		select {
		case <-ctx.Done():
			return lock{}, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// lockForWriting waits for its turn first. Otherwise a busy writer would take the lock again before a waiting one looked.
func lockForWriting(ctx context.Context, folder string) (lock, error) {
	turn, err := waitLock(ctx, folder+"/metadata", syscall.LOCK_EX)
	if err != nil {
		return lock{}, err
	}
	defer turn.release()
	return waitLock(ctx, folder, syscall.LOCK_EX)
}

// pin keeps the files of a manifest list. If a sweep was first, the code is sqlerr.UndefinedFile.
func pin(ctx context.Context, list string) (lock, error) { return waitLock(ctx, list, syscall.LOCK_SH) }

func lockFailure(path string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrNotExist):
		return sqlerr.New(sqlerr.UndefinedFile, "%s does not exist", path)
	default:
		return sqlerr.New(sqlerr.IO, "cannot lock %s: %w", path, err)
	}
}

// acquire returns a table's current metadata, which no other weir changes until the lock is released.
func (c *Catalog) acquire(ctx context.Context, name string, check func(*metadata) error) (*metadata, lock, error) {
	seen, err := c.find(ctx, name)
	for err == nil {
		if err = check(seen); err != nil || isRemote(seen.folder()) {
			return seen, lock{}, err
		}
		held, failure := c.lockFolder(ctx, seen.folder())
		if failure != nil && !hasCode(failure, sqlerr.UndefinedFile) {
			return nil, lock{}, failure
		}
		var current *metadata
		if current, err = c.find(ctx, name); err == nil && current.folder() == seen.folder() {
			if err = failure; err == nil {
				err = check(current)
			}
			if err == nil {
				return current, held, nil
			}
		}
		held.release()
		seen = current
	}
	return nil, lock{}, err
}

// lockFolder makes a table's folders where they are absent, as empty ones are in some copies, and locks them.
func (s *store) lockFolder(ctx context.Context, folder string) (lock, error) {
	for _, part := range []string{"/metadata", "/data"} {
		if !exists(folder + part) {
			if err := s.fs.MakeFolder(ctx, folder+part); err != nil {
				return lock{}, err
			}
		}
	}
	return lockForWriting(ctx, folder)
}
