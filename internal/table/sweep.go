package table

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// gracePeriod protects what no lock does: all files on an object store, and other engines' files anywhere.
const gracePeriod = 24 * time.Hour

// Vacuum expires all of a table's snapshots but those that it must retain, and removes the files
// that nobody needs: the table's, and those of tables that were dropped or never committed. With no name it does only the last.
func (c *Catalog) Vacuum(ctx context.Context, name string) error {
	for name != "" {
		if err := c.vacuum(ctx, name); err == nil {
			break
		} else if !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return c.purgeLoose(ctx)
}

func (c *Catalog) vacuum(ctx context.Context, name string) error {
	m, held, err := c.acquire(ctx, name, c.checkWritable)
	if err != nil {
		return err
	}
	defer held.release()
	if strings.EqualFold(m.Properties["gc.enabled"], "false") {
		return sqlerr.New(sqlerr.Forbidden, "table %q forbids the removal of its files: its property gc.enabled is false", name)
	}
	next := m.draft()
	expired, logged := next.expire(0), m.MetadataLog
	if len(expired) > 0 {
		next.MetadataLog, next.Properties[commitProperty] = []metadataLogged{}, randomHex()
		next.UpdatedMillis = max(time.Now().UnixMilli(), m.UpdatedMillis)
		if err := c.registry.prepare(ctx, m, next); err != nil {
			return err
		}
		if m, err = c.publish(ctx, m, next); err != nil {
			return err
		}
	}
	s := c.newSweep(m)
	defer s.account.Close()
	s.alone = true
	for _, old := range expired {
		if err := s.reach(ctx, m.actual(old.List), s.expired); err != nil && !hasCode(err, sqlerr.UndefinedFile) {
			return err
		}
	}
	for _, old := range logged {
		s.expired[m.actual(old.File)] = true
	}
	return s.run(ctx)
}

// sweepLater removes, beside the table's writers, the files of snapshots that a commit has expired, and of dropped tables.
// On an object store none is old enough yet.
func (c *Catalog) sweepLater(m *metadata) {
	folder := m.folder()
	c.mu.Lock()
	defer c.mu.Unlock()
	if isRemote(folder) || c.sweeping[folder] || strings.EqualFold(m.Properties["gc.enabled"], "false") {
		return
	}
	c.sweeping[folder] = true
	c.sweeps.Go(func() {
		s := c.newSweep(m)
		defer s.account.Close()
		// Files that are missing were removed by a vacuum or a drop, which has done the work.
		if err := s.run(context.Background()); err != nil && !hasCode(err, sqlerr.UndefinedFile) {
			c.log.Warn("cannot remove the files of expired snapshots", "table", m.name, "error", err)
		}
		c.tryPurgeLoose(context.Background())
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.sweeping, folder)
	})
}

// sweep removes from a table's folder what neither a version of its metadata nor a reader needs.
type sweep struct {
	*store
	m       *metadata
	account *account
	// alone is set if no writer can be running.
	alone bool
	// needed and expired are paths. An expired file is known to be the table's, and to be in no running write.
	needed, expired map[string]bool
	// derived are the sequence numbers of snapshots that need only their parent's files and those named for themselves.
	derived map[int64]bool
}

func (c *Catalog) newSweep(m *metadata) *sweep {
	return &sweep{store: &c.store, m: m, account: c.account(m.name), needed: map[string]bool{}, expired: map[string]bool{}, derived: map[int64]bool{}}
}

func (s *sweep) run(ctx context.Context) error {
	if err := s.markMetadata(ctx); err != nil {
		return err
	}
	folder := s.m.folder()
	described, err := s.list(ctx, folder+"/metadata")
	if err != nil {
		return err
	}
	if err := s.sweepLists(ctx, described); err != nil {
		return err
	}
	data, err := s.list(ctx, folder+"/data")
	if err != nil {
		return err
	}
	for _, entry := range slices.Concat(described, data) {
		if !isList(entry) && s.isGarbage(entry) {
			if err := s.fs.Remove(ctx, entry.Path); err != nil {
				return err
			}
		}
	}
	return nil
}

// list returns the manifest lists, and the other files that are not yet known to be needed.
func (s *sweep) list(ctx context.Context, folder string) (entries []storage.Entry, _ error) {
	for entry, err := range s.fs.List(ctx, folder) {
		if err == nil && (isList(entry) || !s.needed[entry.Path]) {
			err = s.account.charge(ctx, int64(len(entry.Path))+2*sourceBytes)
			entries = append(entries, entry)
		}
		if err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func (s *sweep) markMetadata(ctx context.Context) error {
	m := s.m
	s.needed[m.actual(m.file)] = true
	for _, logged := range m.MetadataLog {
		s.needed[m.actual(logged.File)] = true
	}
	for _, file := range m.statisticsFiles() {
		s.needed[m.actual(file.Path)] = true
	}
	for _, kept := range m.Snapshots {
		if _, ours := m.numberOf(kept.List); ours && kept.Parent != nil && m.snapshot(*kept.Parent) != nil && !s.alone {
			s.derived[kept.Sequence] = true
		} else if err := s.markSnapshot(ctx, kept); err != nil {
			return err
		}
	}
	return nil
}

// markSnapshot fails on damaged metadata, which must not make the data look like garbage.
func (s *sweep) markSnapshot(ctx context.Context, kept *snapshot) error {
	path := s.m.actual(kept.List)
	list, release, err := s.loadList(ctx, path)
	if err != nil {
		return err
	}
	defer release()
	if err := s.m.checkWhole(kept, list); err != nil {
		return err
	}
	return s.reach(ctx, path, s.needed)
}

// reach adds to a set a manifest list and all that it names.
func (s *sweep) reach(ctx context.Context, list string, set map[string]bool) error {
	add := func(path string) error {
		if set[path] {
			return nil
		}
		set[path] = true
		return s.account.charge(ctx, int64(len(path))+sourceBytes)
	}
	manifests, release, err := s.loadList(ctx, list)
	if err != nil {
		return err
	}
	defer release()
	for _, listed := range manifests {
		path := s.m.actual(listed.FilePath())
		if set[path] {
			continue
		}
		files, release, err := s.loadManifest(ctx, s.m, listed)
		if err != nil {
			return err
		}
		for i := 0; i < len(files) && err == nil; i++ {
			err = add(s.m.actual(files[i].path))
		}
		if release(); err == nil {
			err = add(path)
		}
		if err != nil {
			return err
		}
	}
	return add(list)
}

func isList(entry storage.Entry) bool {
	name := lastName(entry.Path)
	return strings.HasPrefix(name, listPrefix) && strings.HasSuffix(name, ".avro")
}

// sweepLists removes the manifest lists that nobody reads, and marks the files of the others.
func (s *sweep) sweepLists(ctx context.Context, entries []storage.Entry) error {
	lists := slices.DeleteFunc(slices.Clone(entries), func(entry storage.Entry) bool { return !isList(entry) })
	slices.SortFunc(lists, func(a, b storage.Entry) int { return b.Modified.Compare(a.Modified) })
	// On an object store a reader may use any list that was current within the grace period: a recent one, or the one
	// that the first of those replaced. Two older ones are kept, since the last may be of a commit that failed.
	older := 0
	for _, list := range lists {
		if !isRecent(list.Modified) {
			older++
		}
		if number, ours := s.m.numberOf(list.Path); s.needed[list.Path] || ours && s.isAhead(number) {
			continue
		}
		read := isRemote(list.Path) && older <= 2 && isRecent(lists[0].Modified)
		var err error
		if !read {
			read, err = s.removeUnlessPinned(ctx, list.Path, s.isGarbage(list))
		}
		if read {
			// A list that is not whole is of a commit that failed, and has no reader.
			if err = s.reach(ctx, list.Path, s.needed); hasCode(err, sqlerr.UndefinedFile) {
				err = nil
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// removeUnlessPinned reports whether a reader has a manifest list pinned. If none has, and remove is set, it removes the list.
func (s *store) removeUnlessPinned(ctx context.Context, list string, remove bool) (pinned bool, err error) {
	held, err := s.tryLock(list, exclusive)
	if errors.Is(err, storage.ErrLocked) {
		return true, nil
	}
	defer held.release()
	if hasCode(err, sqlerr.UndefinedFile) {
		return false, nil
	} else if err != nil || !remove {
		return false, err
	}
	return false, s.fs.Remove(ctx, list)
}

func isRecent(t time.Time) bool { return time.Since(t) < gracePeriod }

// isAhead reports whether the files named for a sequence number are needed without having been marked.
func (s *sweep) isAhead(sequence int64) bool {
	return s.derived[sequence] || sequence > s.m.LastSequence && !s.alone
}

func (s *sweep) isGarbage(entry storage.Entry) bool {
	number, ours := s.m.numberOf(entry.Path)
	switch {
	case s.needed[entry.Path] || isRemote(entry.Path) && isRecent(entry.Modified):
		return false
	case !ours:
		return s.expired[entry.Path] || s.alone && s.m.ownsFolder() && !isRecent(entry.Modified)
	case strings.HasSuffix(entry.Path, metadataSuffix):
		return s.alone || number < metadataVersion(s.m.file)
	default:
		return !s.isAhead(number)
	}
}
