package table

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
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

const shared, exclusive = false, true

// lock is held until it is released. The zero value holds nothing.
type lock struct{ held io.Closer }

func (l lock) release() {
	if l.held != nil {
		_ = l.held.Close()
	}
}

// tryLock goes through the file system, since metadata may name any path.
func (s *store) tryLock(path string, isExclusive bool) (lock, error) {
	if isRemote(path) {
		return lock{}, nil
	}
	held, err := s.fs.TryLock(path, isExclusive)
	return lock{held}, err
}

func (s *store) waitLock(ctx context.Context, path string, isExclusive bool) (lock, error) {
	for pause := maxLockPause / 32; ; pause = min(2*pause, maxLockPause) {
		held, err := s.tryLock(path, isExclusive)
		if !errors.Is(err, storage.ErrLocked) {
			return held, err
		}
		select {
		case <-ctx.Done():
			return lock{}, context.Cause(ctx)
		case <-time.After(pause):
		}
	}
}

// lockForWriting waits for its turn first. Otherwise a busy writer would take the lock again before a waiting one looked.
func (s *store) lockForWriting(ctx context.Context, folder string) (lock, error) {
	turn, err := s.waitLock(ctx, folder+"/metadata", exclusive)
	if err != nil {
		return lock{}, err
	}
	defer turn.release()
	return s.waitLock(ctx, folder, exclusive)
}

// pin keeps the files of a manifest list. If a sweep was first, the code is sqlerr.UndefinedFile.
func (s *store) pin(ctx context.Context, list string) (lock, error) {
	return s.waitLock(ctx, list, shared)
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
		if err := s.fs.MakeFolder(ctx, folder+part); err != nil {
			return lock{}, err
		}
	}
	return s.lockForWriting(ctx, folder)
}
