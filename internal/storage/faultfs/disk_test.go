package faultfs

import (
	"maps"
	"os"
	"path/filepath"
	"testing"
)

func TestAPowerLossUndoesWhatWasNotSynced(t *testing.T) {
	t.Chdir(t.TempDir())
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	disk := NewDisk(".", func(name string) bool { return name == "exempt" })
	defer disk.Close()
	write := func(names ...string) {
		for _, name := range names {
			must(os.WriteFile(name, []byte("text"), 0o666))
		}
	}
	sync := func(names ...string) {
		for _, name := range names {
			f, err := os.Open(name)
			must(err)
			must(disk.Sync(f))
			must(f.Close())
		}
	}
	write("durable", "only named", "removed")
	sync("durable", "removed", ".")
	write("never named", "exempt")
	sync("never named")
	must(os.Remove("removed"))

	loss, err := disk.LosePower(func() bool { return true })
	must(err)
	names, err := filepath.Glob("*")
	must(err)
	got := map[string]string{}
	for _, name := range names {
		content, err := os.ReadFile(name)
		must(err)
		got[name] = string(content)
	}
	want := map[string]string{"durable": "text", "only named": "", "removed": "text", "exempt": "text"}
	if !maps.Equal(got, want) || loss != (Loss{Vanished: 1, Truncated: 1, Returned: 1}) {
		t.Errorf("%+v left %q, want %q", loss, got, want)
	}
	if loss, err = disk.LosePower(func() bool { return true }); err != nil || loss != (Loss{}) {
		t.Errorf("a second power loss gave %+v, %v", loss, err)
	}
}
