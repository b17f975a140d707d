package copyto

import (
	"context"
	"errors"
	"math"
	"strconv"
	"strings"

	"github.com/google/uuid"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// files is the target of a COPY: one file, or a folder whose files are written one after another.
type files struct {
	op      *protocol.Copy
	fs      storage.FS
	encoder encoder
	begun   bool
	folder  storage.Folder

	// partition is the subfolder of the latest file, with its final slash, and count the files begun in it.
	partition string
	count     int
	// file is nil between files.
	file storage.Writer
	rows int64
}

func (f *files) begin(ctx context.Context) (err error) {
	if f.begun {
		return nil
	}
	if f.begun = true; f.op.IsFolder() {
		if f.folder, err = f.fs.CreateFolder(ctx, f.op.Path, f.op.Overwrite); errors.Is(err, storage.ErrNotEmpty) {
			return sqlerr.From(err, sqlerr.DuplicateFile).WithHint("add the option OVERWRITE to replace it, and all that it holds")
		}
	}
	if err != nil || len(f.op.PartitionBy) > 0 {
		return err
	}
	return f.enter(ctx, "")
}

// enter makes sure that a file of the partition is open.
func (f *files) enter(ctx context.Context, partition string) (err error) {
	if partition != f.partition {
		if err := f.finish(ctx); err != nil {
			return err
		}
		f.partition, f.count = partition, 0
	}
	switch {
	case f.file != nil:
		return nil
	case f.folder != nil:
		f.file, err = f.folder.Create(ctx, partition+f.nextName())
	default:
		f.file, err = f.fs.Create(ctx, f.op.Path)
	}
	if err != nil {
		return err
	}
	f.count, f.rows = f.count+1, 0
	return f.encoder.start(f.file)
}

func (f *files) nextName() string {
	name := strings.ReplaceAll(f.op.FilePattern, "{i}", strconv.Itoa(f.count))
	if strings.Contains(name, "{uuid}") {
		name = strings.ReplaceAll(name, "{uuid}", uuid.NewString())
	}
	if f.op.FileExtension == "" {
		return name
	}
	return name + "." + strings.TrimPrefix(f.op.FileExtension, ".")
}

// roomInRows returns how many rows to add before the file's size is looked at again: those that should
// fill it, but no more than it has, since the estimate rests on those.
func (f *files) roomInRows() int {
	if f.op.FileBytes == 0 {
		return frame.MaxRows
	}
	size := float64(max(1, f.encoder.size()))
	filling := math.Ceil((float64(f.op.FileBytes) - size) / size * float64(f.rows))
	return int(max(1, min(filling, float64(f.rows), frame.MaxRows)))
}

func (f *files) write(ctx context.Context, rows *frame.Frame) error {
	f.rows += int64(rows.Len)
	if err := f.encoder.Write(ctx, rows); err != nil || f.op.FileBytes == 0 || f.encoder.size() < f.op.FileBytes {
		return err
	}
	// The size was an estimate. A file that turns out nearly full is ended too, to save it a tail of tiny batches.
	if err := f.encoder.Flush(ctx); err != nil || f.encoder.size() < f.op.FileBytes-f.op.FileBytes/16 {
		return err
	}
	return f.finish(ctx)
}

// finish ends the open file, if there is one.
func (f *files) finish(ctx context.Context) error {
	if f.file == nil {
		return nil
	}
	err := f.encoder.Finish(ctx)
	if err == nil {
		err = context.Cause(ctx)
	}
	if err == nil {
		err = f.file.Commit()
	}
	_ = f.file.Close() // the file is whole already, or unwanted
	f.file = nil
	return err
}

func (f *files) commit(ctx context.Context) error {
	if err := f.finish(ctx); err != nil || f.folder == nil {
		return err
	}
	return f.folder.Commit(ctx)
}

func (f *files) close() {
	f.encoder.Close()
	if f.file != nil {
		_ = f.file.Close()
	}
	if f.folder != nil {
		_ = f.folder.Close() // at worst a hidden draft is left
	}
}
