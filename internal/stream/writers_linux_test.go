package stream

import (
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestWithoutALeaseProcTellsWritersFromReaders(t *testing.T) {
	for mode, want := range map[int]bool{os.O_RDONLY: false, os.O_WRONLY: true, os.O_RDWR: true} {
		file, err := os.OpenFile(t.TempDir()+"/a", mode|os.O_CREATE, 0o600)
		must(t, err)
		var stat unix.Stat_t
		must(t, unix.Stat(file.Name(), &stat))
		if got := new(writers).seenInProc(idOf(&stat)); got != want {
			t.Errorf("in mode %d it is taken for written: %v", mode, got)
		}
		must(t, file.Close())
	}
}
