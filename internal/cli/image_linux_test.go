package cli

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTheImageCountsMappedFilesWhetherOrNotTheyAreResident(t *testing.T) {
	const size = 3 << 20
	file, err := os.Create(filepath.Join(t.TempDir(), "a library"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	for _, c := range []struct {
		name          string
		fd            int
		access, flags int
		want          int64
	}{
		{"a file", int(file.Fd()), unix.PROT_READ, 0, size},
		{"a gap in a library", int(file.Fd()), unix.PROT_NONE, 0, 0},
		{"anonymous memory", -1, unix.PROT_READ, unix.MAP_ANON, 0},
	} {
		before := imageBytes()
		mapping, err := unix.Mmap(c.fd, 0, size, c.access, c.flags|unix.MAP_PRIVATE)
		if err != nil {
			t.Fatal(err)
		}
		if got := imageBytes() - before; got != c.want || before == 0 {
			t.Errorf("%s adds %d bytes to %d, want %d", c.name, got, before, c.want)
		}
		if err := unix.Munmap(mapping); err != nil {
			t.Fatal(err)
		}
	}
}
