package storage

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
)

// folderSyncs notes the folders that are synced, and fails the sync of one.
type folderSyncs struct {
	failing string
	err     error
	synced  []string
}

func (s *folderSyncs) Sync(f *os.File) error {
	name := filepath.Clean(f.Name())
	if info, err := f.Stat(); err != nil || !info.IsDir() {
		return err
	} else if name == s.failing {
		return s.err
	}
	s.synced = append(s.synced, name)
	return nil
}

func TestACommitWhoseFolderCannotBeSyncedIsNotAcknowledged(t *testing.T) {
	dir := t.TempDir()
	syncs := &folderSyncs{failing: dir, err: syscall.EIO}
	local := Local{Syncer: syncs}
	create := func(name string) Writer {
		w, err := local.Create(t.Context(), filepath.Join(dir, name))
		must(t, err)
		t.Cleanup(func() { must(t, w.Close()) })
		return w
	}
	wantError(t, create("export").Commit(), sqlerr.OutcomeUnknown, "may not outlast a power loss")
	wantError(t, CommitUnreferenced(create("of a table")), sqlerr.IO, "cannot sync the folder")

	folder, err := local.CreateFolder(t.Context(), filepath.Join(dir, "folder"), false)
	must(t, err)
	wantError(t, folder.Commit(t.Context()), sqlerr.OutcomeUnknown, "may not outlast a power loss")
	must(t, folder.Close())

	syncs.err = syscall.EINVAL
	must(t, create("where no folder can be synced").Commit())
}

// noFolderSyncs is a file system that can only sync files.
type noFolderSyncs struct{}

func (noFolderSyncs) Sync(f *os.File) error {
	info, err := f.Stat()
	if err == nil && info.IsDir() {
		return syscall.EINVAL
	}
	return err
}

func TestAFolderIsWrittenWhereNoFolderCanBeSynced(t *testing.T) {
	target := t.TempDir() + "/out"
	folder, err := Local{Syncer: noFolderSyncs{}}.CreateFolder(t.Context(), target, false)
	must(t, err)
	w, err := folder.Create(t.Context(), "year=1/part")
	must(t, err)
	must(t, errors.Join(w.Commit(), w.Close(), folder.Commit(t.Context()), folder.Close()))
	_, err = os.Stat(target + "/year=1/part")
	must(t, err)
}

func TestMakeFolderSyncsWhatAnEarlierTryLeftUnsynced(t *testing.T) {
	dir := t.TempDir()
	syncs := &folderSyncs{failing: dir, err: syscall.EIO}
	local := Local{Syncer: syncs}
	wantError(t, local.MakeFolder(t.Context(), dir+"/a/b"), sqlerr.IO, "input/output error")
	*syncs = folderSyncs{}
	must(t, local.MakeFolder(t.Context(), dir+"/a/b"))
	if want := []string{dir, dir + "/a"}; !slices.Equal(syncs.synced, want) {
		t.Errorf("synced %q, want %q", syncs.synced, want)
	}
}
