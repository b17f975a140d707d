package storage

import (
	"fmt"
	"maps"
	"os"
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
)

// inBoth runs a test on Local and on Confined, in a new working folder.
func inBoth(t *testing.T, test func(t *testing.T, files FS)) {
	t.Run("local", func(t *testing.T) {
		t.Chdir(t.TempDir())
		test(t, Local{})
	})
	t.Run("confined", func(t *testing.T) {
		t.Chdir(t.TempDir())
		confined, err := Confine(Local{}, []string{".."})
		must(t, err)
		defer confined.Close()
		test(t, confined)
	})
}

func wantListing(t *testing.T, files FS, folder string, want map[string]int64) {
	t.Helper()
	got := map[string]int64{}
	for entry, err := range files.List(t.Context(), folder) {
		must(t, err)
		got[entry.Path] = entry.Size
	}
	if !maps.Equal(got, want) {
		t.Errorf("%s holds %v, want %v", folder, got, want)
	}
}

// draft starts the folder d with so many files of one size, and one that is not committed.
func draft(t *testing.T, files FS, replace bool, count, size int) (Folder, map[string]int64) {
	folder, err := files.CreateFolder(t.Context(), "d/", replace)
	must(t, err)
	want := map[string]int64{}
	var group sync.WaitGroup
	for i := range count + 1 {
		name := fmt.Sprintf("k=%d/%d", i%3, i)
		if i < count {
			want["d/"+name] = int64(size)
		}
		group.Go(func() {
			w, err := folder.Create(t.Context(), name)
			if err != nil {
				t.Error(err)
				return
			}
			if _, err = w.Write(make([]byte, size)); err == nil && i < count {
				err = w.Commit()
			}
			if closing := w.Close(); err != nil || closing != nil {
				t.Error(err, closing)
			}
		})
	}
	group.Wait()
	return folder, want
}

func TestAFolderAppearsWholeOrNotAtAll(t *testing.T) {
	inBoth(t, func(t *testing.T, files FS) {
		must(t, os.Mkdir("d", 0o700))
		first, old := draft(t, files, false, fewFiles+1, 1)
		rival, _ := draft(t, files, false, 1, 2)
		wantListing(t, files, "d", nil)
		must(t, first.Commit(t.Context()))
		wantError(t, rival.Commit(t.Context()), sqlerr.DuplicateFile, "not empty")
		_, err := files.CreateFolder(t.Context(), "d", false)
		wantError(t, err, sqlerr.DuplicateFile, "not empty")

		abandoned, _ := draft(t, files, true, 2, 3)
		second, want := draft(t, files, true, 2, 4)
		must(t, abandoned.Close())
		wantListing(t, files, "d", old)
		must(t, second.Commit(t.Context()))
		for _, folder := range []Folder{first, rival, second, second} {
			must(t, folder.Close())
		}
		wantListing(t, files, "d", want)
		if entries, err := os.ReadDir("."); len(entries) != 1 {
			t.Errorf("beside the folder: %v, %v", entries, err)
		}
	})
}

func TestAFolderReplacesNothingElse(t *testing.T) {
	inBoth(t, func(t *testing.T, files FS) {
		here, err := os.Getwd()
		must(t, err)
		must(t, files.MakeFolder(t.Context(), "kept/deep/"))
		must(t, files.MakeFolder(t.Context(), "d"))
		must(t, os.WriteFile("kept/f", nil, 0o600))
		must(t, os.Symlink("kept", "link"))
		must(t, os.Symlink("../kept", "d/link"))
		for path, mention := range map[string]string{
			".": "name of a folder", "/": "name of a folder", "d/..": "name of a folder", here: "working folder", "kept/f": "only a folder", "link/": "only a folder",
		} {
			_, err := files.CreateFolder(t.Context(), path, true)
			wantError(t, err, sqlerr.IO, mention)
		}
		folder, _ := draft(t, files, true, 0, 0)
		for _, name := range []string{"../f", "/f", "a/../../f", "", "."} {
			_, err := folder.Create(t.Context(), name)
			wantError(t, err, sqlerr.BadParameter, "not a path inside")
		}
		must(t, folder.Commit(t.Context()))
		must(t, folder.Close())
		must(t, files.Remove(t.Context(), "link"))
		wantListing(t, files, ".", map[string]int64{"./kept/f": 0})
	})
}

func TestAnAllowedFolderIsNotItselfReplaced(t *testing.T) {
	root := t.TempDir()
	confined, err := Confine(Local{}, []string{root})
	must(t, err)
	defer confined.Close()
	_, err = confined.CreateFolder(t.Context(), root, true)
	wantError(t, err, sqlerr.Forbidden, "inside it")
	_, err = confined.CreateFolder(t.Context(), root+"-beside", false)
	wantError(t, err, sqlerr.Forbidden, "--allow-path")
	wantError(t, confined.MakeFolder(t.Context(), root+"-beside/d"), sqlerr.Forbidden, "--allow-path")
}

func TestStatListAndRemove(t *testing.T) {
	inBoth(t, func(t *testing.T, files FS) {
		must(t, files.MakeFolder(t.Context(), "a/b"))
		must(t, os.WriteFile("a/b/.*", []byte("xy"), 0o600))
		wantListing(t, files, "a", map[string]int64{"a/b/.*": 2})
		wantListing(t, files, "absent", nil)
		wantError(t, files.MakeFolder(t.Context(), "a/b/.*"), sqlerr.IO, "not a directory")
		file, err := files.Stat(t.Context(), "a/b/.*")
		if must(t, err); file.Size != 2 {
			t.Errorf("got %v", file)
		}
		must(t, files.Remove(t.Context(), file.Path))
		must(t, files.Remove(t.Context(), file.Path))
		_, err = files.Stat(t.Context(), file.Path)
		wantError(t, err, sqlerr.UndefinedFile, file.Path)
	})
}
