package stream

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
)

// maxNamedChanges bounds the changed files that one listing warns of by name.
const maxNamedChanges = 20

// A Stream is an open checkpoint with its definition. Status may be called while it runs.
type Stream struct {
	host       Host
	definition Definition
	finder     *finder
	ledger     *ledger
	// program is nil if the rows go to a table, or are printed.
	program *program

	mu     sync.Mutex
	status Status
	// behindSince is when the oldest waiting file last changed, or zero.
	behindSince time.Time
}

// Run runs batches, and then closes the stream. The end of active is a stop, and no error: the batch that is
// under way has the grace period, and is then abandoned.
func (s *Stream) Run(active context.Context) error {
	defer s.ledger.close()
	defer s.program.close()
	work, abandon := context.WithCancel(context.WithoutCancel(active))
	var timing sync.WaitGroup
	defer timing.Wait()
	defer abandon()
	timing.Go(func() {
		select {
		case <-active.Done():
			sleep(work, s.definition.grace())
			abandon()
		case <-work.Done():
		}
	})
	err := s.replay(active, work)
	for err == nil && active.Err() == nil {
		started := time.Now()
		if err = s.pass(active, work); err != nil || s.definition.Once {
			break
		}
		sleep(active, cmp.Or(time.Duration(s.definition.Interval), defaultInterval)-time.Since(started))
	}
	if active.Err() != nil {
		return nil
	}
	return err
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// pass lists the source, and runs batches until it has been through the files that are ready.
func (s *Stream) pass(active, work context.Context) error {
	newest, err := s.list(active)
	if err != nil {
		return err
	}
	settle := s.definition.Settle.or(defaultSettle)
	if storage.IsURL(s.finder.pattern) {
		settle = 0
	}
	if s.definition.Once { // there is no later pass to leave new files to
		sleep(active, time.Until(newest.Add(settle)))
	}
	settled := time.Now().Add(-settle)
	for after := ""; active.Err() == nil; {
		var files []protocol.File
		if files, after, err = s.nextFiles(active, after, settled); err != nil {
			return err
		} else if len(files) == 0 {
			break
		}
		if err := s.ledger.record(files); err != nil {
			return err
		}
		if err := s.runBatch(active, work, files, false); err != nil {
			return err
		}
	}
	if left := s.Status().WaitingFiles; left > 0 && s.definition.Once && active.Err() == nil {
		s.host.Warn(fmt.Sprintf("files that are still being written are left for the next run: %d", left))
	}
	return nil
}

// list returns when the newest waiting file last changed.
func (s *Stream) list(ctx context.Context) (newest time.Time, err error) {
	var changed, waiting int64
	err = s.ledger.enter(ctx, s.finder.list(ctx), func(path string, batch int64) {
		if changed++; changed <= maxNamedChanges {
			s.host.Warn(fmt.Sprintf("%s has changed since batch %d took it, and is not read again; put new rows in new files", path, batch))
		}
	})
	if changed > maxNamedChanges {
		s.host.Warn(fmt.Sprintf("%d more files have changed since their batch, and are not read again", changed-maxNamedChanges))
	}
	if err == nil {
		waiting, err = s.ledger.countWaiting()
	}
	if err != nil {
		return newest, err
	}
	return s.noteWaiting(func(status *Status) { status.WaitingFiles, status.ChangedFiles = waiting, status.ChangedFiles+changed })
}

// noteWaiting is update for a change to the waiting files. It returns when the newest of them last changed.
func (s *Stream) noteWaiting(change func(*Status)) (time.Time, error) {
	oldest, newest, err := s.ledger.waitingSince()
	s.update(func(status *Status) {
		change(status)
		s.behindSince = oldest
	})
	return newest, err
}

// nextFiles returns a batch of the files that follow a name, and the last name that it has looked at.
func (s *Stream) nextFiles(ctx context.Context, after string, settled time.Time) (files []protocol.File, last string, _ error) {
	for most := cmp.Or(s.definition.MaxFiles, defaultMaxFiles); len(files) < most; {
		listed, err := s.ledger.waitingAfter(after, settled, most-len(files))
		if err != nil || len(listed) == 0 {
			return files, after, err
		}
		whole, gone, err := s.finder.sift(ctx, listed)
		if err == nil && gone != nil {
			if err = s.ledger.forget(gone); err == nil {
				_, err = s.noteWaiting(func(status *Status) { status.WaitingFiles -= int64(len(gone)) })
			}
		}
		if err != nil {
			return nil, "", err
		}
		files, after = append(files, whole...), s.ledger.name(listed[len(listed)-1])
	}
	return files, after, nil
}
