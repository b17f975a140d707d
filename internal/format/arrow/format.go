// Package arrow reads and writes Arrow's IPC files and streams.
//
// Writing is arrow-go's. Its reader is not used, because it holds whole batches and allocates whatever a file claims.
// Here the metadata is read directly, and only the wanted columns of a range of rows become arrays, on pool pages,
// which package frame then imports. So an uncompressed batch may be of any size. A compressed buffer can only be
// read whole, and so can a dictionary.
package arrow

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

const (
	defaultSplitBytes = 8 << 20
)

// Format implements format.Format.
type Format struct {
	fs         storage.FS
	pool       *memory.Pool
	splitBytes int64
}

// New returns the format, which reads through fs and charges pool.
func New(fs storage.FS, pool *memory.Pool) format.Format {
	return &Format{fs: fs, pool: pool, splitBytes: defaultSplitBytes}
}

// An account is a reservation that waits a little when it is refused, since nothing here can spill.
type account struct {
	*memory.Reservation
	ctx context.Context
}

func (a *account) Alloc(n int) (pages []byte, err error) {
	err = memory.Retry(a.ctx, memory.ShortWait, func() (err error) {
		pages, err = a.Reservation.Alloc(n)
		return err
	})
	return pages, err
}

func (a *account) Grow(n int64) error {
	return memory.Retry(a.ctx, memory.ShortWait, func() error { return a.Reservation.Grow(n) })
}

// withFile opens a file on a reservation of its own, and runs use under guard.
func (f *Format) withFile(ctx context.Context, name protocol.File, use func(*file) error) error {
	reservation := f.pool.Reserve(memory.Spec{Name: "Arrow metadata", Budget: memory.Bundles})
	defer reservation.Close()
	opened, err := openFile(f.fs, name, &account{reservation, ctx})
	if err != nil {
		return err
	}
	defer opened.close()
	return guard(name.Path, func() error { return use(opened) })
}

// columns returns a file's fields in SQL's terms. The type is unknown for a field of nulls, and for one that is unreadable.
func (f *file) columns() []types.Column {
	columns := make([]types.Column, len(f.fields))
	for i, field := range f.fields {
		columns[i].Name = field.name
		if field.unreadable != "" || field.loaded.ID() == arrow.NULL {
			continue
		}
		if imported, err := frame.ArrowColumns(arrow.NewSchema([]arrow.Field{{Type: field.loaded}}, nil)); err != nil {
			field.unreadable = field.loaded.String()
		} else {
			columns[i].Type = imported[0].Type
		}
	}
	for i, name := range types.UniqueNames(columns) {
		columns[i].Name = name
	}
	return columns
}

// Describe implements format.Format.
func (f *Format) Describe(ctx context.Context, source protocol.Source, options []format.Option) (*catalog.Table, error) {
	if len(options) > 0 {
		return nil, options[0].Unknown("read_arrow")
	}
	table := &catalog.Table{Source: source}
	merger, unreadable := format.Merger{ByName: source.UnionByName}, map[string]string{}
	for _, name := range format.Ahead(ctx, f.fs, source.Files, format.AtStart) {
		var columns []types.Column
		err := f.withFile(ctx, name, func(opened *file) error {
			columns = opened.columns()
			for i, field := range opened.fields {
				if field.unreadable != "" {
					unreadable[columns[i].Name] = field.unreadable
				}
			}
			rows, err := opened.estimateRows()
			table.Rows += rows
			return err
		})
		if err == nil {
			_, err = merger.Add(name.Path, columns)
		}
		if err != nil {
			return nil, err
		}
	}
	for _, column := range merger.Columns() {
		if column.Type == types.Unknown {
			column.Type = types.Text
		}
		table.Columns = append(table.Columns, catalog.Column{
			Name: column.Name, Type: column.Type, Unreadable: unreadable[column.Name], Min: types.Null, Max: types.Null, Width: column.Type.Width(),
		})
	}
	return table, nil
}

// estimateRows counts the rows of the first few messages, and takes the rest of the file to be like them.
func (f *file) estimateRows() (int64, error) {
	const messages = 16
	var rows, bytes, unread float64
	for range messages + len(f.dictionaryBlocks)/blockBytes {
		m, err := f.nextMessage()
		if err != nil || m.kind == 0 {
			return int64(rows), err
		}
		if m.kind == batchMessage {
			n, err := rowsOf(m.header)
			if err != nil {
				return 0, err
			}
			end := m.body.start + m.body.length
			rows, bytes, unread = rows+float64(n), bytes+float64(end-m.offset), float64(f.Size-end)
		}
	}
	return int64(min(rows*(1+unread/max(bytes, 1)), 1<<protocol.PositionBits)), nil
}
