package spool

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/storage"
)

// countingFS counts the temporary files that are open.
type countingFS struct {
	storage.Local
	open int
}

type countedFile struct {
	storage.TempFile
	fs *countingFS
}

func (fs *countingFS) Temp(dir string) (storage.TempFile, error) {
	fs.open++
	file, err := fs.Local.Temp(dir)
	return countedFile{file, fs}, err
}

func (f countedFile) Close() error {
	f.fs.open--
	return f.TempFile.Close()
}

func must(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestInterleavedStreamsReadBackAndLeaveNothing(t *testing.T) {
	noise, folder := make([]byte, 2*sharedBytes), t.TempDir()
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	sizes := rapid.OneOf(rapid.IntRange(0, 3*BufferBytes), rapid.SampledFrom([]int{4096, BufferBytes, sharedBytes/2 + 1}))
	rapid.Check(t, func(t *rapid.T) {
		fs := &countingFS{}
		dir := spill.NewDir(fs, folder, 0)
		spool := New(dir)
		streams, want := []*Stream{spool.NewStream(), spool.NewStream()}, make([][]byte, 2)
		for _, size := range rapid.SliceOfN(sizes, 0, 12).Draw(t, "sizes") {
			i, data := rapid.IntRange(0, 1).Draw(t, "stream"), noise[size%1000:][:size]
			_, err := streams[i].Write(data)
			must(t, err)
			want[i] = append(want[i], data...)
		}
		for i, stream := range streams {
			if rapid.Bool().Draw(t, "sealed") {
				must(t, stream.Seal())
			}
			var got bytes.Buffer
			if _, err := stream.WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), want[i]) {
				t.Fatalf("read %d bytes that differ from the %d written, %v", got.Len(), len(want[i]), err)
			}
			stream.Close()
		}
		if fs.open != 0 || dir.Used() != 0 {
			t.Fatalf("%d files and %d bytes are left", fs.open, dir.Used())
		}
	})
}

func TestSmallStreamsShareAFileAndLargeOnesKeepASmallIndex(t *testing.T) {
	fs := &countingFS{}
	spool := New(spill.NewDir(fs, t.TempDir(), 0))
	large, chunk := spool.NewStream(), make([]byte, BufferBytes)
	defer large.Close()
	for range 3000 {
		small := spool.NewStream()
		defer small.Close()
		_, err := small.Write([]byte("row"))
		must(t, err)
		must(t, small.Seal())
		_, err = large.Write(chunk)
		must(t, err)
	}
	if fs.open != 2 || len(large.extents) > sharedBytes/BufferBytes+1 {
		t.Errorf("%d files are open, and the large stream has %d extents", fs.open, len(large.extents))
	}
}
