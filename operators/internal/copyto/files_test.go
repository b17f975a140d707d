package copyto

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

func folderCopy(t *testing.T, format string) *protocol.Copy {
	return &protocol.Copy{Path: filepath.Join(t.TempDir(), "out"), Format: format, FilePattern: "{i}", Overwrite: true}
}

// contents returns the files under a folder by their relative paths.
func contents(t *testing.T, folder string) map[string]string {
	t.Helper()
	found := map[string]string{}
	for entry, err := range (storage.Local{}).List(t.Context(), folder) {
		must(t, err)
		data, err := os.ReadFile(entry.Path)
		must(t, err)
		found[strings.TrimPrefix(entry.Path, folder+"/")] = string(data)
	}
	return found
}

func numbered(values ...types.Value) (rows [][]types.Value) {
	for i, value := range values {
		rows = append(rows, []types.Value{types.IntValue(int64(i)), value})
	}
	return rows
}

func digests(n int) (rows [][]types.Value) {
	for i := range n {
		rows = append(rows, []types.Value{types.IntValue(int64(i)), types.TextValue(fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, i))))})
	}
	return rows
}

func TestFolderNamesKeepValuesApartAndInside(t *testing.T) {
	values := []types.Value{types.Null}
	for _, s := range []string{"", "a", "a", "a", "a", "NULL", nullValue, "../../x", "a b+%=\\\x00é*"} {
		values = append(values, types.TextValue(s))
	}
	op := folderCopy(t, "csv")
	op.PartitionBy = []int{1}
	_, err := run(t.Context(), t, faultfs.New(storage.Local{}), op, frametest.Stream(columns, numbered(values...), 3))
	must(t, err)
	want := map[string]string{
		"s=__HIVE_DEFAULT_PARTITION__/0": "0\n", "s=/0": "1\n", "s=a/0": "2\n3\n4\n5\n", "s=%4EULL/0": "6\n",
		"s=%5F_HIVE_DEFAULT_PARTITION__/0": "7\n", "s=..%2F..%2Fx/0": "8\n", "s=a%20b%2B%25%3D%5C%00%C3%A9%2A/0": "9\n",
	}
	if got := contents(t, op.Path); !maps.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}

func TestAFaultInAnyCallLeavesTheOldFolder(t *testing.T) {
	fs, fault, old := faultfs.New(storage.Local{}), errors.New("injected"), map[string]string{"old": oldContent}
	for _, format := range formats {
		op := folderCopy(t, format)
		op.PartitionBy = []int{0}
		must(t, os.Mkdir(op.Path, 0o700))
		must(t, os.WriteFile(filepath.Join(op.Path, "old"), []byte(oldContent), 0o600))
		for n := 1; ; n++ {
			fs.FailAt(n, fault)
			_, err := run(t.Context(), t, fs, op, numbers(3))
			got := contents(t, op.Path)
			if !fs.Failed() {
				if must(t, err); len(got) != 3 || n < 10 {
					t.Errorf("%s made %d files in %d calls", format, len(got), n-1)
				}
				break
			}
			if !errors.Is(err, fault) || !maps.Equal(got, old) {
				t.Fatalf("%s: a fault in call %d gave %v and %d files", format, n, err, len(got))
			}
		}
	}
}

func TestFilesComeNearTheTargetSize(t *testing.T) {
	const target = 50_000
	rows := digests(6000)
	for _, kind := range [][2]string{{"parquet", "zstd"}, {"parquet", "snappy"}, {"csv", ""}, {"csv", "gzip"}, {"json", "zstd"}, {"arrow", ""}, {"arrows", "zstd"}} {
		op := folderCopy(t, kind[0])
		op.Compression, op.FileBytes = kind[1], target
		_, err := run(t.Context(), t, faultfs.New(storage.Local{}), op, frametest.Stream(columns, rows, frame.MaxRows))
		must(t, err)
		got := contents(t, op.Path)
		for i := range max(3, len(got)-1) {
			if size := len(got[fmt.Sprint(i)]); size < target*0.9 || size > target*1.5 {
				t.Errorf("%v: file %d of %d has %d bytes", kind, i, len(got), size)
			}
		}
	}
}

func TestCompressedTextIsTheSameText(t *testing.T) {
	readers := map[string]func(io.Reader) (io.Reader, error){
		"gzip": func(r io.Reader) (io.Reader, error) { return gzip.NewReader(r) },
		"zstd": func(r io.Reader) (io.Reader, error) { return zstd.NewReader(r, zstd.WithDecoderConcurrency(1)) },
	}
	fs := faultfs.New(storage.Local{})
	for _, n := range []int{0, 3000} {
		_, want, err := copyOver(t.Context(), t, fs, "jsonl", numbers(n))
		must(t, err)
		for compression, open := range readers {
			op := folderCopy(t, "jsonl")
			op.Compression = compression
			_, err := run(t.Context(), t, fs, op, numbers(n))
			must(t, err)
			packed, err := os.ReadFile(op.Path)
			must(t, err)
			r, err := open(bytes.NewReader(packed))
			must(t, err)
			if got, err := io.ReadAll(r); err != nil || !bytes.Equal(got, want) || len(packed) == 0 {
				t.Errorf("%s gave %d bytes for %d, and %v", compression, len(got), len(want), err)
			}
		}
	}
}

func TestCompressorsAreCharged(t *testing.T) {
	rows, named := digests(frame.MaxRows), []types.Column{{Type: types.Int64}, {Type: types.Text}}
	f := frametest.Frame(columns, rows)
	for _, op := range []protocol.Copy{{Compression: "gzip"}, {Compression: "zstd"}, {Compression: "zstd", Level: 9}, {Compression: "zstd", Level: 22}} {
		op.Format = "csv"
		pool, err := memory.NewPool(64 << 20)
		must(t, err)
		grant, err := pool.Admit(t.Context(), memory.Need{})
		must(t, err)
		before := liveHeap()
		e, err := newEncoder(driver.Env{Grant: grant, Stats: &driver.Stats{}}, &op, named, nil)
		must(t, err)
		must(t, errors.Join(e.start(io.Discard), e.Write(t.Context(), f), e.Write(t.Context(), f)))
		if held := liveHeap() - before; held > pool.Reserved() {
			t.Errorf("%s at level %d holds %d bytes, and is charged %d", op.Compression, op.Level, held, pool.Reserved())
		}
		e.Close()
		grant.Close()
		must(t, pool.Close())
	}
	runtime.KeepAlive(rows)
}

func liveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}
