package storage

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
)

// confinedTree makes a new folder the working one, and allows its "in" and, through a link, its "also".
// Each file holds its own name.
func confinedTree(t *testing.T) *Confined {
	top := t.TempDir()
	t.Chdir(top)
	for _, name := range []string{"in/a", "in/sub/b", "also/c", "out/secret", "out/deep/secret", "inn/d"} {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, []byte(name), 0o600))
	}
	must(t, os.Mkdir("in/links", 0o700))
	for name, target := range map[string]string{
		"alias": "also", "out/back": "../in", "out/loop": "loop", "out/aside": "deep",
		"in/links/near": "../a", "in/links/absolute": top + "/in/sub/b", "in/links/other": "../../also/c", "in/links/sub": "../sub",
		"in/links/file": "../../out/secret", "in/links/folder": top + "/out", "in/links/dangling": "../../out/new",
	} {
		must(t, os.Symlink(target, name))
	}
	confined, err := Confine(Local{}, []string{"in/sub", "in", top + "/alias/"})
	must(t, err)
	t.Cleanup(confined.Close)
	return confined
}

func readThrough(t *testing.T, files FS, pattern string) (contents []string, err error) {
	found, err := files.Glob(t.Context(), pattern)
	for _, file := range found {
		reader, err := files.Open(t.Context(), file)
		if err != nil {
			return nil, err
		}
		content, err := io.ReadAll(io.NewSectionReader(reader, 0, file.Size))
		must(t, errors.Join(err, reader.Close()))
		contents = append(contents, string(content))
	}
	return contents, err
}

func writeThrough(t *testing.T, files FS, path, content string) error {
	w, err := files.Create(t.Context(), path)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, content)
	return errors.Join(err, w.Commit(), w.Close())
}

func TestConfinedReadsWhatLiesUnderItsRoots(t *testing.T) {
	confined := confinedTree(t)
	for pattern, want := range map[string]string{
		"in/a": "in/a", confined.workingDir + "/in/a": "in/a", "in/../in//./a": "in/a", "in/../also/c": "also/c",
		"../" + filepath.Base(confined.workingDir) + "/in/a": "in/a",
		"alias/c": "also/c", "also/*": "also/c", "out/back/a": "in/a", "in/sub/**": "in/sub/b", "in/s*/?": "in/sub/b",
		"in/links/near": "in/a", "in/links/absolute": "in/sub/b", "in/links/other": "also/c", "in/links/sub/../a": "in/a",
	} {
		if got, err := readThrough(t, confined, pattern); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("%s gave %q, %v; want %s", pattern, got, err, want)
		}
	}
	_, err := confined.Glob(t.Context(), "in/missing")
	wantError(t, err, sqlerr.UndefinedFile, "in/missing")
	must(t, syscall.Mkfifo("in/sub/pipe", 0o600))
	_, err = confined.Glob(t.Context(), "in/sub/*/*")
	wantError(t, err, sqlerr.UndefinedFile, "no file matches")
}

func TestConfinedRefusesTheOutsideWhateverIsThere(t *testing.T) {
	confined := confinedTree(t)
	for _, path := range []string{
		"out/secret", "out/missing", "out", "out/secret/x", "out/loop", "inn/d", "in/../out/secret", "in/sub/../../new",
		"in/links/file", "in/links/dangling", "in/links/folder/secret", "in/links/folder/missing", "in/links/folder/../inn/d",
		"out/deep/../../in/a", "out/missing/../../in/a", "out/aside/../../in/a",
	} {
		_, globErr := confined.Glob(t.Context(), path)
		_, openErr := confined.Open(t.Context(), protocol.File{Path: path})
		_, statErr := confined.Stat(t.Context(), path)
		_, lockErr := confined.TryLock(path, false)
		for _, err := range []error{globErr, openErr, statErr, lockErr, confined.MakeFolder(t.Context(), path), writeThrough(t, confined, path, "new")} {
			wantError(t, err, sqlerr.Forbidden, path+": it is outside the warehouse and the folders of --allow-path")
		}
	}
	for _, pattern := range []string{"*/a", "**", "out/s*", "out/z*", "missing/*", "in/links/f*", "in/links/d*", "in/links/folder/*"} {
		_, err := confined.Glob(t.Context(), pattern)
		if wantError(t, err, sqlerr.Forbidden, "--allow-path"); err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("%s gave away %v", pattern, err)
		}
	}
	if _, err := os.Stat("out/new"); err == nil {
		t.Error("a file was made outside")
	}
	scratch, err := confined.Temp("out")
	must(t, err)
	must(t, scratch.Close())
}

func TestConfinedWritesReplaceWholeFiles(t *testing.T) {
	confined := confinedTree(t)
	must(t, writeThrough(t, confined, "alias/new", "1"))
	must(t, writeThrough(t, confined, "in/links/other", "2"))
	for _, unnamed := range []bool{canLink(), false} {
		for _, commit := range []bool{true, false} {
			w := &localWriter{names: confined, appender: appender{name: "also/empty"}}
			if must(t, w.open(unnamed)); commit {
				must(t, w.Commit())
			}
			must(t, w.Close())
			wantFolder(t, "also", "c=2", "empty=", "new=1")
		}
	}
}

func TestConfinedHoldsWhileAFolderIsSwappedForALink(t *testing.T) {
	confined := confinedTree(t)
	must(t, os.WriteFile("in/sub/secret", []byte("inside"), 0o600))
	must(t, os.Symlink("../out/deep", "in/link"))
	var stop atomic.Bool
	var swapping sync.WaitGroup
	swapping.Go(func() {
		for !stop.Load() {
			for _, name := range []string{"in/sub", "in/link"} {
				_, _ = os.Rename(name, "in/swapped"), os.Rename("in/swapped", name)
			}
		}
	})
	for i := range 3000 {
		if got, _ := readThrough(t, confined, "in/swapped/secret"); slices.Contains(got, "out/deep/secret") {
			t.Error("a file outside was read")
			break
		}
		if i%30 == 0 {
			_ = writeThrough(t, confined, "in/swapped/new", "new") // it may fail, but not escape
		}
	}
	stop.Store(true)
	swapping.Wait()
	wantFolder(t, "out/deep", "secret=out/deep/secret")
}

func TestWhatIsReservedIsRefusedByNameAndPassedOverInListings(t *testing.T) {
	confined := confinedTree(t)
	must(t, os.MkdirAll("also/own/folder", 0o700))
	for _, name := range []string{"also/own/key", "also/own/keys", "also/own/folder/f"} {
		must(t, os.WriteFile(name, []byte(name), 0o600))
	}
	must(t, os.Symlink("own/key", "also/link"))
	for _, path := range []string{"alias/own/key", "also/own/folder", "also/later/file"} {
		must(t, confined.Reserve(path))
	}
	for _, path := range []string{"also/own/key", "also/link", "in/../alias//own/key", "also/own/folder/f", "also/own/folder/new", "also/later/file"} {
		_, globErr := confined.Glob(t.Context(), path)
		_, openErr := confined.Open(t.Context(), protocol.File{Path: path})
		_, lockErr := confined.TryLock(path, true)
		_, folderErr := confined.CreateFolder(t.Context(), path, true)
		for _, err := range []error{globErr, openErr, lockErr, folderErr, confined.MakeFolder(t.Context(), path), writeThrough(t, confined, path, "new")} {
			wantError(t, err, sqlerr.Forbidden, "server")
		}
	}
	for _, path := range []string{"alias/own/key", "also/own/folder", "also/own/folder/f"} {
		wantError(t, confined.Remove(t.Context(), path), sqlerr.Forbidden, "keeps it for itself")
	}
	for _, folder := range []string{"also/own", "alias/own/", "also/later", "in/sub"} {
		_, err := confined.CreateFolder(t.Context(), folder, true)
		wantError(t, err, sqlerr.Forbidden, "a new folder inside it")
	}
	if got, err := readThrough(t, confined, "also/**"); err != nil || !slices.Equal(got, []string{"also/c", "also/own/keys"}) {
		t.Errorf("a wildcard gave %q, %v", got, err)
	}
	wantListing(t, confined, "also/own", map[string]int64{"also/own/keys": 13})
	wantError(t, confined.Reserve("alias"), sqlerr.IO, "holds the warehouse or a folder of --allow-path")
}

func TestOverlapsFollowsLinksBothWays(t *testing.T) {
	confined := confinedTree(t)
	for folder, want := range map[string]bool{"in": true, "in/links": true, ".": true, "out/back": true, "inn": false, "out": false} {
		if confined.Overlaps(folder) != want {
			t.Errorf("%s: want %t", folder, want)
		}
	}
}

func TestRootsMustBeFolders(t *testing.T) {
	confinedTree(t)
	for _, root := range []string{"missing", "in/a", ""} {
		if _, err := Confine(Local{}, []string{"in", root}); err == nil || !strings.Contains(err.Error(), root) {
			t.Errorf("the root %q gave %v", root, err)
		}
	}
	nothing, err := Confine(Local{}, nil)
	must(t, err)
	_, err = nothing.Glob(t.Context(), "in/a")
	wantError(t, err, sqlerr.Forbidden, "in/a")
}
