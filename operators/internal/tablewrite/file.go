package tablewrite

import (
	"context"
	"crypto/rand"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/format/parquet/writer"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
)

// A place is where a thread puts its files, and which it has finished.
type place struct {
	fs      storage.FS
	prefix  string
	written protocol.Written
}

// A file is a series of Parquet files, each of which begins with its first rows.
type file struct {
	place   *place
	encoder *writer.Writer
	output  storage.Writer
	path    string
	rows    int64
}

func newFile(env driver.Env, p *place, columns []types.Column, options writer.Options) (*file, error) {
	encoder, err := writer.New(nil, columns, options, env.Reserve)
	return &file{place: p, encoder: encoder}, err
}

func (f *file) write(ctx context.Context, rows *frame.Frame) (err error) {
	if f.output == nil {
		f.path = f.place.prefix + strings.ToLower(rand.Text()[:12]) + ".parquet"
		if f.output, err = f.place.fs.Create(ctx, f.path); err != nil {
			return err
		}
		f.encoder.Reset(f.output)
	}
	f.rows += int64(rows.Len)
	return f.encoder.Write(ctx, rows)
}

// finish makes the current file, if there is one, durable, and completes its description.
func (f *file) finish(ctx context.Context, described protocol.WrittenFile) error {
	if f.output == nil {
		return nil
	}
	if err := f.encoder.Finish(ctx); err != nil {
		return err
	}
	if err := storage.CommitUnreferenced(f.output); err != nil {
		return err
	}
	described.Path, described.Size, described.Rows, described.Columns = f.path, f.encoder.Size(), f.rows, f.encoder.Stats()
	f.place.written.Files = append(f.place.written.Files, described)
	err := f.output.Close()
	f.output, f.rows = nil, 0
	return err
}

func (f *file) close() {
	f.encoder.Close()
	if f.output != nil {
		_ = f.output.Close() // the file is unwanted
	}
}
