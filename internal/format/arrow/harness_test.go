package arrow

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	arrowmemory "github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// A harness reads files as a scan does.
type harness struct {
	*Format
	dir         string
	unionByName bool
	// only names the columns to read, if not all. mostRows ends a read early.
	only     string
	mostRows int
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newHarness(t testing.TB, poolBytes int64) *harness {
	pool, err := memory.NewPool(poolBytes)
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	return &harness{Format: New(storage.Local{}, pool).(*Format), dir: t.TempDir()}
}

// plan writes a file for each content, and returns a scan of them.
func (h *harness) plan(contents ...[]byte) (*protocol.Scan, error) {
	ctx, source := context.Background(), protocol.Source{UnionByName: h.unionByName}
	var indexes []int
	for i, content := range contents {
		path := filepath.Join(h.dir, fmt.Sprintf("%c.arrow", 'a'+i))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return nil, err
		}
		source.Files, indexes = append(source.Files, protocol.File{Path: path, Size: int64(len(content))}), append(indexes, i)
	}
	table, err := h.Describe(ctx, source, nil)
	if err != nil {
		return nil, err
	}
	scan := &protocol.Scan{Source: table.Source}
	for _, column := range table.Columns {
		if column.Unreadable == "" && (h.only == "" || h.only == column.Name) {
			scan.Columns = append(scan.Columns, types.Column{Name: column.Name, Type: column.Type})
		}
	}
	return scan, h.Survey(ctx, scan, indexes)
}

// frames deals the splits out to two readers in turn, so that each passes over some.
func (h *harness) frames(scan *protocol.Scan, visit func(*frame.Frame)) (err error) {
	ctx, reservation := context.Background(), h.pool.Reserve(memory.Spec{Name: "scan"})
	defer reservation.Close()
	bundle := frame.NewBundle(reservation, frame.MaxRows)
	one, other := h.NewReader(bundle, scan, reservation), h.NewReader(bundle, scan, reservation)
	defer one.Close()
	defer other.Close()
	for _, split := range scan.Splits {
		one, other = other, one
		err, row := one.Start(ctx, split, nil), split.Start
		for step := work.Pause[*frame.Frame](); err == nil && step.Outcome != work.Finished; {
			if h.mostRows > 0 && row > int64(h.mostRows) {
				return nil
			}
			if step, err = one.Next(work.NewTurn(ctx, 0)); err != nil || step.Outcome != work.Result {
				continue
			}
			if one.Position() != row {
				return fmt.Errorf("row %d has position %d", row, one.Position())
			}
			row += int64(step.Value.Len)
			visit(step.Value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *harness) rows(contents ...[]byte) (columns []types.Column, rows [][]types.Value, err error) {
	scan, err := h.plan(contents...)
	if err != nil {
		return nil, nil, err
	}
	err = h.frames(scan, func(f *frame.Frame) {
		more, _ := frametest.Rows(f) // nothing is lazy
		rows = append(rows, more...)
	})
	return scan.Columns, rows, err
}

// read returns the columns and then each row, on lines of their own, or else the error.
func (h *harness) read(contents ...[]byte) string {
	columns, rows, err := h.rows(contents...)
	if err != nil {
		return "error: " + strings.ReplaceAll(err.Error(), h.dir+"/", "")
	}
	cells := make([]string, len(columns))
	for c, column := range columns {
		cells[c] = column.Name + " " + column.Type.String()
	}
	lines := []string{strings.Join(cells, ", ")}
	for _, row := range rows {
		for c, value := range row {
			if cells[c] = "NULL"; !value.Null {
				cells[c] = nested.Text(columns[c].Type, value)
			}
		}
		lines = append(lines, strings.Join(cells, "|"))
	}
	return strings.Join(lines, "\n")
}

func fromJSON(t testing.TB, of arrow.DataType, values string) arrow.Array {
	t.Helper()
	made, _, err := array.FromJSON(arrowmemory.DefaultAllocator, of, strings.NewReader(values))
	must(t, err)
	return made
}

// batchOf names its columns by the letters of names.
func batchOf(names string, columns ...arrow.Array) arrow.RecordBatch {
	var fields []arrow.Field
	for i, column := range columns {
		fields = append(fields, arrow.Field{Name: names[i : i+1], Type: column.DataType(), Nullable: true})
	}
	return array.NewRecordBatch(arrow.NewSchema(fields, nil), columns, int64(columns[0].Len()))
}

func encode(t testing.TB, stream bool, options []ipc.Option, batches ...arrow.RecordBatch) []byte {
	t.Helper()
	var out bytes.Buffer
	options = append(options, ipc.WithSchema(batches[0].Schema()))
	file, err := ipc.NewFileWriter(&out, options...)
	must(t, err)
	write, finish := file.Write, file.Close
	if stream {
		w := ipc.NewWriter(&out, options...)
		write, finish = w.Write, w.Close
	}
	for _, batch := range batches {
		must(t, write(batch))
	}
	must(t, finish())
	return out.Bytes()
}
