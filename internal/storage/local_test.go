package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code sqlerr.Code, mention string) {
	t.Helper()
	if got, ok := errors.AsType[*sqlerr.Error](err); !ok || got.Code != code || !strings.Contains(got.Error(), mention) {
		t.Errorf("got %v, want code %s and a mention of %q", err, code, mention)
	}
}

func wantFolder(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		content, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		must(t, err)
		got = append(got, entry.Name()+"="+string(content))
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder holds %q, want %q", got, want)
	}
}

func TestGlob(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"a1", "a2", "b1", "a[1]", ".hidden", "d/a3", "d/e/a4", "d/.git/a5"} {
		must(t, os.MkdirAll(filepath.Dir(name), 0o700))
		must(t, os.WriteFile(name, nil, 0o600))
	}
	must(t, os.Symlink("..", "d/loop"))
	for pattern, want := range map[string]string{
		"*":       "a1 a2 a[1] b1",
		"?1":      "a1 b1",
		"a[12]":   "a1 a2",
		"[!a]1":   "b1",
		"a[1]":    "a[1]",
		".h*":     ".hidden",
		"*/a?":    "d/a3",
		"**/a?":   "a1 a2 d/a3 d/e/a4",
		"d/**":    "d/a3 d/e/a4",
		"**/e/**": "d/e/a4",
	} {
		files, err := Local{}.Glob(t.Context(), pattern)
		must(t, err)
		var got []string
		for _, file := range files {
			got = append(got, file.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s matched %v, want %s", pattern, got, want)
		}
	}
	for pattern, code := range map[string]sqlerr.Code{
		"nothing": sqlerr.UndefinedFile, "x*/*": sqlerr.UndefinedFile, "a[": sqlerr.BadParameter, "d": sqlerr.IO,
	} {
		_, err := Local{}.Glob(t.Context(), pattern)
		wantError(t, err, code, pattern)
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Local{}).Glob(cancelled, "**"); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled listing gave %v", err)
	}
}

func TestOpenRefusesAChangedFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	must(t, os.WriteFile(path, []byte("old"), 0o600))
	files, err := Local{}.Glob(t.Context(), path)
	must(t, err)
	r, err := Local{}.Open(t.Context(), files[0])
	must(t, err)
	must(t, r.Close())
	must(t, os.WriteFile(path, []byte("longer"), 0o600))
	_, err = Local{}.Open(t.Context(), files[0])
	wantError(t, err, sqlerr.IO, path)
}

func TestCreateIsWholeOrNothing(t *testing.T) {
	for _, unnamed := range []bool{false, canLink()} {
		dir := t.TempDir()
		write := func(content string, commit bool) {
			w := &localWriter{names: host{}, appender: appender{name: filepath.Join(dir, "f")}}
			must(t, w.open(unnamed))
			_, err := w.Write([]byte(content))
			must(t, err)
			if commit {
				must(t, w.Commit())
			}
			must(t, w.Close())
		}
		write("dropped", false)
		wantFolder(t, dir)
		write("first", true)
		must(t, os.Chmod(filepath.Join(dir, "f"), 0o660))
		write("dropped", false)
		wantFolder(t, dir, "f=first")
		write("second", true)
		wantFolder(t, dir, "f=second")
		if info, err := os.Stat(filepath.Join(dir, "f")); err != nil || info.Mode().Perm() != 0o660 {
			t.Errorf("the permissions were not kept: %v, %v", info, err)
		}
	}
}

func TestAnUnfinishedFileHasNoName(t *testing.T) {
	dir := t.TempDir()
	probe, err := openUnnamed(host{}, dir, 0o600)
	if err != nil || !canLink() {
		t.Skip("this file system has no unnamed files")
	}
	must(t, probe.Close())
	w, err := Local{}.Create(t.Context(), filepath.Join(dir, "f"))
	must(t, err)
	_, err = w.Write([]byte("part"))
	must(t, err)
	wantFolder(t, dir)
	must(t, w.Close())
}

func TestCreateReplacesOnlyRegularFiles(t *testing.T) {
	dir := t.TempDir()
	pipe := filepath.Join(dir, "pipe")
	must(t, syscall.Mkfifo(pipe, 0o600))
	for path, code := range map[string]sqlerr.Code{dir: sqlerr.IO, pipe: sqlerr.IO, dir + "/new/": sqlerr.IO, dir + "/no/f": sqlerr.UndefinedFile} {
		_, err := Local{}.Create(t.Context(), path)
		wantError(t, err, code, path)
	}
}

func TestCreateFollowsALink(t *testing.T) {
	dir := t.TempDir()
	must(t, os.Symlink("real", filepath.Join(dir, "link")))
	w, err := Local{}.Create(t.Context(), filepath.Join(dir, "link"))
	must(t, err)
	_, err = w.Write([]byte("x"))
	must(t, errors.Join(err, w.Commit(), w.Close()))
	wantFolder(t, dir, "link=x", "real=x")
}

func TestTempIsPrivateAndNameless(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "spill", "here")
	f, err := Local{}.Temp(dir)
	must(t, err)
	defer func() { must(t, f.Close()) }()
	wantFolder(t, dir)
	folder, err := os.Stat(dir)
	must(t, err)
	file, err := f.(localFile).file.Stat()
	must(t, err)
	if folder.Mode().Perm() != 0o700 || file.Mode().Perm() != 0o600 {
		t.Errorf("the modes are %v and %v", folder.Mode(), file.Mode())
	}
	data := slices.Repeat([]byte{1}, 1<<17)
	_, err = f.WriteAt(data, 0)
	must(t, err)
	discarded := f.Discard(0, 1<<16)
	_, err = f.ReadAt(data, 0)
	must(t, err)
	if discarded != (data[0] == 0) || data[1<<16] != 1 {
		t.Errorf("Discard reported %v and left %d and %d", discarded, data[0], data[1<<16])
	}
}

func TestAFullDiskSaysSo(t *testing.T) {
	err := failure("write", "out.csv", &fs.PathError{Op: "write", Path: ".draft", Err: syscall.ENOSPC})
	wantError(t, err, sqlerr.DiskFull, "out.csv: the disk is full")
}

func TestIsTmpfsLooksAtTheNearestParent(t *testing.T) {
	mounts, err := os.ReadFile("/proc/self/mounts")
	if runtime.GOOS != "linux" || err != nil || !strings.Contains(string(mounts), " /dev/shm tmpfs ") {
		t.Skip("no tmpfs is known here")
	}
	if !IsTmpfs("/dev/shm/not/made/yet") || IsTmpfs("/proc/not/made") {
		t.Error("IsTmpfs did not tell /dev/shm from /proc")
	}
}
