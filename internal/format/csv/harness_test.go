package csv

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A bench reads files of its own through a pool that must be empty at the end.
type bench struct {
	*files
	dir string
}

func newBench(t testing.TB) *bench {
	pool, err := memory.NewPool(128 << 20)
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	return &bench{files: &files{fs: storage.Local{}, pool: pool}, dir: t.TempDir()}
}

func must(t interface{ Fatal(...any) }, err error) {
	if err != nil {
		t.Fatal(err)
	}
}

// parseOptions reads name=value pairs that have " & " between them.
func parseOptions(text string) (options []format.Option, unionByName bool) {
	for pair := range strings.SplitSeq(text, " & ") {
		if name, value, ok := strings.Cut(pair, "="); name == "union_by_name" {
			unionByName = true
		} else if ok {
			option := format.Option{Name: name, Type: types.Text}
			for element := range strings.SplitSeq(value, " + ") {
				option.Values = append(option.Values, types.TextValue(element))
			}
			options = append(options, option)
		}
	}
	return options, unionByName
}

// describe writes the texts to 0.csv, 1.csv and so on.
func (b *bench) describe(options string, texts ...string) (*catalog.Table, error) {
	var paths []string
	for i, text := range texts {
		paths = append(paths, filepath.Join(b.dir, fmt.Sprint(i, ".csv")))
		_ = os.Remove(paths[i]) // truncating it would make some file systems flush it
		if err := os.WriteFile(paths[i], []byte(text), 0o600); err != nil {
			return nil, err
		}
	}
	return b.describePaths(options, paths...)
}

func (b *bench) describePaths(options string, paths ...string) (*catalog.Table, error) {
	parsed, union := parseOptions(options)
	source := protocol.Source{Format: "csv", UnionByName: union}
	for _, path := range paths {
		file, err := b.fs.Stat(context.Background(), path)
		if err != nil {
			return nil, err
		}
		source.Files = append(source.Files, file)
	}
	return b.Describe(context.Background(), source, parsed)
}

// plan returns a scan of all columns. Unless splitBytes is 0, it is the size of the splits of plain files.
func (b *bench) plan(table *catalog.Table, splitBytes int64) (*protocol.Scan, error) {
	scan := &protocol.Scan{Source: table.Source}
	for _, c := range table.Columns {
		scan.Columns = append(scan.Columns, types.Column{Name: c.Name, Type: c.Type})
	}
	var all []int
	for i := range scan.Files {
		all = append(all, i)
	}
	if err := b.Survey(context.Background(), scan, all); err != nil {
		return nil, err
	}
	if found := &scan.CSV.Files[0]; splitBytes > 0 && !streamed(found) && found.Layout != noLayout {
		scan.Splits = appendSplits(nil, 0, found.Start, scan.Files[0].Size, splitBytes)
	}
	return scan, b.Prepare(context.Background(), &scan.Source)
}

// each deals the splits in turn to some readers. With none, each split is read as if by a new one.
func (b *bench) each(scan *protocol.Scan, readers int, visit func(format.Reader, *frame.Frame) error) error {
	reservation := b.pool.Reserve(memory.Spec{Name: "test"})
	defer reservation.Close()
	rows := frame.MaxRows
	if len(scan.Columns) > 20 {
		rows = 64
	}
	var team []*reader
	for range max(1, readers) {
		r := b.NewReader(frame.NewBundle(reservation, rows), scan, reservation).(*reader)
		defer r.Close()
		team = append(team, r)
	}
	turn := work.NewTurn(context.Background(), time.Hour)
	for i, split := range scan.Splits {
		r := team[i%len(team)]
		if readers == 0 {
			r.split.File = -1
		}
		err := r.Start(turn.Context(), split, nil)
		for step := work.Pause[*frame.Frame](); err == nil && step.Outcome != work.Finished; {
			if step, err = r.Next(turn); err == nil && step.Outcome == work.Result {
				err = visit(r, step.Value)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rows returns the values as text, with NULL as such.
func (b *bench) rows(table *catalog.Table, splitBytes int64, readers int) (rows [][]string, err error) {
	scan, err := b.plan(table, splitBytes)
	if err != nil {
		return nil, err
	}
	err = b.each(scan, readers, func(_ format.Reader, f *frame.Frame) error {
		values, err := frametest.Rows(f)
		for _, row := range values {
			texts := make([]string, len(row))
			for i, value := range row {
				if texts[i] = "NULL"; !value.Null {
					texts[i] = nested.Text(scan.Columns[i].Type, value)
				}
			}
			rows = append(rows, texts)
		}
		return err
	})
	return rows, err
}

// show returns "name type,...; value|value; ..." or the error, without the folder.
func (b *bench) show(options string, texts ...string) string {
	table, err := b.describe(options, texts...)
	var rows [][]string
	if err == nil {
		rows, err = b.rows(table, 0, 1)
	}
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), b.dir+"/", "")
	}
	var columns []string
	for _, c := range table.Columns {
		columns = append(columns, c.Name+" "+strings.TrimSuffix(c.Type.String(), " precision"))
	}
	lines := []string{strings.Join(columns, ",")}
	for _, row := range rows {
		lines = append(lines, strings.Join(row, "|"))
	}
	return strings.Join(lines, "; ")
}

// An example's want is show's result, in which "..." stands for any text.
type example struct{ name, text, options, want string }

func (b *bench) check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		if got := b.show(e.options, strings.Split(e.text, nextFile)...); !matches(got, e.want) {
			if len(got) > 600 {
				got = got[:400] + " [cut] " + got[len(got)-200:]
			}
			t.Errorf("%s:\n got %q\nwant %q", e.name, got, e.want)
		}
	}
}

const nextFile = "<next file>"

func matches(got, want string) bool {
	parts := strings.Split(want, "...")
	got, ok := strings.CutPrefix(got, parts[0])
	if len(parts) == 1 {
		return ok && got == ""
	}
	for _, part := range parts[1 : len(parts)-1] {
		if ok {
			_, got, ok = strings.Cut(got, part)
		}
	}
	return ok && strings.HasSuffix(got, parts[len(parts)-1])
}
