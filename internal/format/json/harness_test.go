package json

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const poolBytes = 64 << 20

// A harness reads files as a scan does.
type harness struct {
	testing.TB
	*Format
	dir string
}

func newHarness(t testing.TB) *harness {
	pool, err := memory.NewPool(poolBytes)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := pool.Close(); err != nil {
			t.Error(err)
		}
	})
	return &harness{t, New(storage.Local{}, pool).(*Format), t.TempDir()}
}

// options reads name=value pairs that are separated by semicolons.
func options(text string) (parsed []format.Option) {
	for pair := range strings.SplitSeq(text, ";") {
		if name, value, ok := strings.Cut(pair, "="); ok {
			parsed = append(parsed, format.Option{Name: name, Type: types.Text, Values: []types.Value{types.TextValue(value)}})
		}
	}
	return parsed
}

// plan writes a file for each content, and returns a scan of all their columns.
func (h *harness) plan(optionText string, contents ...string) (*protocol.Scan, error) {
	var source protocol.Source
	var indexes []int
	for i, content := range contents {
		path := filepath.Join(h.dir, fmt.Sprintf("%c.json", 'a'+i))
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			h.Fatal(err)
		}
		file, err := h.fs.Stat(context.Background(), path)
		if err != nil {
			h.Fatal(err)
		}
		source.Files, indexes = append(source.Files, file), append(indexes, i)
	}
	table, err := h.Describe(context.Background(), source, options(optionText))
	if err != nil {
		return nil, err
	}
	scan := &protocol.Scan{Source: table.Source}
	for _, column := range table.Columns {
		scan.Columns = append(scan.Columns, types.Column{Name: column.Name, Type: column.Type})
	}
	return scan, h.Survey(context.Background(), scan, indexes)
}

func (h *harness) frames(scan *protocol.Scan, visit func(f *frame.Frame, position int64)) error {
	ctx := context.Background()
	reservation := h.pool.Reserve(memory.Spec{Name: "scan"})
	defer reservation.Close()
	var columns []types.Type
	for _, column := range scan.Columns {
		columns = append(columns, column.Type)
	}
	bundle := frame.NewBundle(reservation, frame.RowsFor(columns))
	reader := h.NewReader(bundle, scan, reservation)
	defer reader.Close()
	for _, split := range scan.Splits {
		err := bundle.Err()
		if err == nil {
			err = reader.Start(ctx, split, nil)
		}
		for step := work.Pause[*frame.Frame](); err == nil && step.Outcome != work.Finished; {
			if step, err = reader.Next(work.NewTurn(ctx, 0)); err == nil && step.Outcome == work.Result {
				if err = step.Value.Load(); err == nil {
					visit(step.Value, reader.Position())
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) rows(scan *protocol.Scan) (rows [][]types.Value, err error) {
	err = h.frames(scan, func(f *frame.Frame, _ int64) {
		for i := range f.Len {
			row := make([]types.Value, len(f.Columns))
			for c, v := range f.Columns {
				row[c] = v.Value(i)
			}
			rows = append(rows, row)
		}
	})
	return rows, err
}

// read returns the columns and then each row, on lines of their own, or else the error.
func (h *harness) read(optionText string, contents ...string) string {
	scan, err := h.plan(optionText, contents...)
	var rows [][]types.Value
	if err == nil {
		rows, err = h.rows(scan)
	}
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), h.dir+"/", "")
	}
	cells := make([]string, len(scan.Columns))
	for c, column := range scan.Columns {
		cells[c] = column.Name + " " + column.Type.String()
	}
	lines := []string{strings.Join(cells, ", ")}
	for _, row := range rows {
		for c, value := range row {
			if cells[c] = "NULL"; !value.Null {
				cells[c] = nested.Text(scan.Columns[c].Type, value)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}
