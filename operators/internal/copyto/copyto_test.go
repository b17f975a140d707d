package copyto

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/faultfs"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const oldContent = "old"

var (
	columns = []types.Type{types.Int64, types.Text}
	formats = []string{"parquet", "csv", "jsonl", "arrow"}
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func numbers(n int) driver.Stream {
	rows := make([][]types.Value, n)
	for i := range rows {
		rows[i] = []types.Value{types.IntValue(int64(i)), types.TextValue(strings.Repeat(strconv.Itoa(i), 100))}
	}
	return frametest.Stream(columns, rows, frame.MaxRows)
}

// run copies in the least memory that a tally allows. It fails if a file, a draft or memory is left.
func run(ctx context.Context, t *testing.T, fs *faultfs.FS, op *protocol.Copy, input driver.Stream) (count int64, err error) {
	t.Helper()
	op.Columns = []string{"n", "s"}
	env := driver.Env{Bundle: frame.NewBundle(nil, frame.MaxRows), Grant: memory.Tally(), Stats: &driver.Stats{}}
	Stream(env, op, columns, fs, nil, numbers(0)).Close()
	need := env.Grant.Tallied()
	pool, err := memory.NewPool(max(need.Total(), memory.PageSize))
	must(t, err)
	env.Grant, err = pool.Admit(ctx, need)
	must(t, err)
	it := work.Iterate(ctx, Stream(env, op, columns, fs, func(*protocol.Copied) {}, input))
	for f, ok := it.Next(); ok; f, ok = it.Next() {
		count += frame.Values[int64](f.Columns[0])[0]
	}
	entries, err := os.ReadDir(filepath.Dir(op.Path))
	if err != nil || len(entries) != 1 || fs.OpenFiles() > 0 || pool.Reserved() > 0 {
		t.Fatalf("left: %v (%v), %d open files, %d bytes", entries, err, fs.OpenFiles(), pool.Reserved())
	}
	env.Grant.Close()
	must(t, pool.Close())
	return count, it.Err()
}

// copyOver replaces a file, and returns the count and the file's content.
func copyOver(ctx context.Context, t *testing.T, fs *faultfs.FS, format string, input driver.Stream) (count int64, content []byte, err error) {
	t.Helper()
	op := &protocol.Copy{Path: filepath.Join(t.TempDir(), "out"), Format: format, Header: true, Delimiter: '|'}
	must(t, os.WriteFile(op.Path, []byte(oldContent), 0o600))
	count, err = run(ctx, t, fs, op, input)
	content, readErr := os.ReadFile(op.Path)
	must(t, readErr)
	return count, content, err
}

func TestWritesEveryRowAndCountsThem(t *testing.T) {
	fs := faultfs.New(storage.Local{})
	for _, n := range []int{0, 10_000} {
		count, content, err := copyOver(t.Context(), t, fs, "csv", numbers(n))
		if err != nil || count != int64(n) || !bytes.HasPrefix(content, []byte("n|s\n")) || bytes.Count(content, []byte("\n")) != n+1 {
			t.Errorf("%d rows as CSV gave a count of %d, %d bytes and %v", n, count, len(content), err)
		}
		count, content, err = copyOver(t.Context(), t, fs, "parquet", numbers(n))
		must(t, err)
		table, err := pqarrow.ReadTable(t.Context(), bytes.NewReader(content), nil, pqarrow.ArrowReadProperties{}, arrowmemory.DefaultAllocator)
		must(t, err)
		if count != int64(n) || table.NumRows() != count || table.Column(1).Name() != "s" {
			t.Errorf("%d rows as Parquet gave a count of %d and %d rows of %s", n, count, table.NumRows(), table.Schema())
		}
		table.Release()
	}
}

func TestAFaultInAnyCallLeavesTheOldFile(t *testing.T) {
	fs, fault := faultfs.New(storage.Local{}), errors.New("injected")
	for _, format := range formats {
		for n := 1; ; n++ {
			fs.FailAt(n, fault)
			_, content, err := copyOver(t.Context(), t, fs, format, numbers(6000))
			if !fs.Failed() {
				if must(t, err); n < 4 {
					t.Errorf("%s made only %d calls", format, n-1)
				}
				break
			}
			if !errors.Is(err, fault) || string(content) != oldContent {
				t.Fatalf("%s: a fault in call %d gave %v and %d bytes", format, n, err, len(content))
			}
		}
	}
}

func TestAFailedOrCancelledInputLeavesTheOldFile(t *testing.T) {
	failure := errors.New("the input failed")
	for _, format := range formats {
		for _, want := range []error{failure, context.Canceled} {
			ctx, cancel := context.WithCancel(t.Context())
			ending := work.Func[*frame.Frame]{OnNext: func(*work.Turn) (driver.Step, error) {
				if errors.Is(want, failure) {
					return driver.Step{}, failure
				}
				cancel()
				return work.Done[*frame.Frame](), nil
			}}
			_, content, err := copyOver(ctx, t, faultfs.New(storage.Local{}), format, work.Concat(numbers(3000), ending))
			if cancel(); !errors.Is(err, want) || string(content) != oldContent {
				t.Errorf("%s gave %v and %d bytes, want %v", format, err, len(content), want)
			}
		}
	}
}

func TestAnUnknownFormatIsNamed(t *testing.T) {
	_, content, err := copyOver(t.Context(), t, faultfs.New(storage.Local{}), "orc", numbers(1))
	if err == nil || !strings.Contains(err.Error(), `"orc"`) || string(content) != oldContent {
		t.Errorf("got %v and %q", err, content)
	}
}
