package scan

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	parquetgo "github.com/parquet-go/parquet-go"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

type numbered struct {
	N int64 `parquet:"n"`
}

type deletion struct {
	Path string `parquet:"file_path,dict,id(2147483546)"`
	Pos  int64  `parquet:"pos,id(2147483545)"`
}

type plainDeletion struct {
	Path string `parquet:"file_path,plain,id(2147483546)"`
	Pos  int64  `parquet:"pos,id(2147483545)"`
}

func writeRows[T any](tb testing.TB, rows []T, groupRows int64) protocol.File {
	var data bytes.Buffer
	path := filepath.Join(tb.TempDir(), "rows.parquet")
	err := parquetgo.Write(&data, rows, parquetgo.MaxRowsPerRowGroup(groupRows))
	if err := errors.Join(err, os.WriteFile(path, data.Bytes(), 0o600)); err != nil {
		tb.Fatal(err)
	}
	return protocol.File{Path: path, Size: int64(data.Len())}
}

// numberedTable has files whose rows hold their own positions. Its scan gives those, and the row ids.
func numberedTable(t testing.TB, files, rows int) *table {
	numbers := make([]numbered, rows)
	for i := range numbers {
		numbers[i].N = int64(i)
	}
	tb := emptyTable(t)
	tb.whole = protocol.Scan{
		Source:  protocol.Source{Format: "parquet", Files: slices.Repeat([]protocol.File{writeRows(t, numbers, 50_001)}, files), DeletesOf: make([][]int32, files)},
		Columns: []types.Column{{Name: "id", Type: types.Int64}, {Name: "n", Type: types.Int64}},
		Origins: []protocol.Origin{{Kind: protocol.RowID}, {}},
	}
	for file := range files {
		tb.whole.RecordedPaths = append(tb.whole.RecordedPaths, recorded(file))
	}
	return tb
}

func recorded(file int) string { return fmt.Sprintf("s3://moved/warehouse/data/%d.parquet", file) }

// addDeletes adds a delete file that applies to the files from first on.
func (tb *table) addDeletes(file protocol.File, first int) {
	for i := first; i < len(tb.whole.Files); i++ {
		tb.whole.DeletesOf[i] = append(tb.whole.DeletesOf[i], int32(len(tb.whole.Deletes)))
	}
	tb.whole.Deletes = append(tb.whole.Deletes, file)
}

func (tb *table) liveIDs(threads int) (ids []int64, err error) {
	if err := tb.formats.Survey(context.Background(), &tb.whole); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	_, err = tb.run(&tb.whole, nil, threads, func(f *frame.Frame) error {
		if err := f.Load(); err != nil {
			return err
		}
		some, numbers := frame.Values[int64](f.Columns[0]), frame.Values[int64](f.Columns[1])
		for i, id := range some {
			if id%rowID(1, 0) != numbers[i] {
				return fmt.Errorf("row %d has the id %x", numbers[i], id)
			}
		}
		mu.Lock()
		defer mu.Unlock()
		ids = append(ids, some...)
		return nil
	})
	slices.Sort(ids)
	return ids, err
}

func TestDeletedRowsAreLeftOut(t *testing.T) {
	for name, c := range map[string]struct {
		files, rows, deleteFiles, deletes int
		sorted                            bool
	}{
		"many tiny delete files":          {3, 70_000, 20, 3, true},
		"more blocks than a window holds": {2, 300_000, 2, 20_000, true},
		"unsorted and repeated":           {2, 300_000, 2, 20_000, false},
		"more files than a window holds":  {2*windowFiles + 9, 10, 2, 3000, false},
		"whole frames":                    {1, 5000, 1, 60_000, true},
	} {
		t.Run(name, func(t *testing.T) {
			random, tb := rand.New(rand.NewPCG(1, 2)), numberedTable(t, c.files, c.rows)
			deleted := make([]bool, c.files*c.rows)
			for i := range c.deleteFiles {
				// Every other delete file is plain, and older than the first data file.
				var rows []deletion
				var plain []plainDeletion
				for range c.deletes {
					file, position := random.IntN(c.files+1), random.IntN(c.rows+5)
					rows = append(rows, deletion{recorded(file), int64(position)})
					if file >= i%2 && file < c.files && position < c.rows {
						deleted[file*c.rows+position] = true
					}
				}
				if c.sorted {
					slices.SortFunc(rows, func(a, b deletion) int { return strings.Compare(a.Path, b.Path)<<32 + int(a.Pos-b.Pos) })
				}
				for _, row := range rows {
					plain = append(plain, plainDeletion(row))
				}
				if i%2 == 0 {
					tb.addDeletes(writeRows(t, rows, 2500), 0)
				} else {
					tb.addDeletes(writeRows(t, plain, 2500), 1)
				}
			}
			var want []int64
			for i, gone := range deleted {
				if !gone {
					want = append(want, rowID(i/c.rows, int64(i%c.rows)))
				}
			}
			for _, threads := range []int{1, 3} {
				if got, err := tb.liveIDs(threads); err != nil || !slices.Equal(got, want) {
					t.Errorf("%d threads left %d rows, not %d: %v", threads, len(got), len(want), err)
				}
			}
		})
	}
}

func TestPruningKeepsRowIDsAndOpensNothingElse(t *testing.T) {
	tb := numberedTable(t, 3, 3)
	tb.addDeletes(writeRows(t, []deletion{{recorded(2), 1}}, 1), 0)
	tb.whole.Files[0].Path = "absent"
	tb.whole.Deletes, tb.whole.DeletesOf[0] = append(tb.whole.Deletes, protocol.File{Path: "absent"}), []int32{0, 1}
	tb.whole.Narrow([]int{2})
	if got, err := tb.liveIDs(1); err != nil || !slices.Equal(got, []int64{rowID(2, 0), rowID(2, 2)}) {
		t.Errorf("the ids are %x: %v", got, err)
	}
	tb.whole.Narrow(nil)
	if got, err := tb.liveIDs(1); err != nil || len(got) > 0 {
		t.Errorf("no files gave the ids %x: %v", got, err)
	}
}

func TestAnImpossiblePositionIsAnError(t *testing.T) {
	tb := numberedTable(t, 2, 3)
	tb.addDeletes(writeRows(t, []deletion{{recorded(0), 1}, {recorded(0), rowID(1, 0)}}, 2), 0)
	if _, err := tb.liveIDs(1); err == nil || !strings.Contains(err.Error(), "rows.parquet: the delete file names the impossible position") {
		t.Error(err)
	}
}

func BenchmarkDeletes(b *testing.B) {
	const files, rows = 20, 1_000_000
	for _, c := range []struct{ deleteFiles, step int }{{0, 0}, {50, rows}, {1, 2}} {
		tb := numberedTable(b, files, rows)
		var count int
		for i := range c.deleteFiles {
			var deletions []deletion
			for file := range files {
				for path, position := recorded(file), i*rows/c.deleteFiles; position < rows; position += c.step {
					deletions = append(deletions, deletion{path, int64(position)})
				}
			}
			tb.addDeletes(writeRows(b, deletions, 1<<17), 0)
			count += len(deletions)
		}
		b.Run(fmt.Sprintf("%d in %d files", count, c.deleteFiles), func(b *testing.B) {
			for b.Loop() {
				err, live := tb.formats.Survey(b.Context(), &tb.whole), 0
				must(tb.run(&tb.whole, nil, 1, func(f *frame.Frame) error { live += f.Len; return f.Columns[1].Load() }))
				if err != nil || live != files*rows-count {
					b.Fatalf("%d rows are left: %v", live, err)
				}
			}
		})
	}
}
