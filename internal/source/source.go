// Package source makes tables of files. It finds the files, picks their format, and adds what
// does not depend on the format.
package source

import (
	"context"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/format"
	"github.com/weirdb/weir/internal/format/arrow"
	"github.com/weirdb/weir/internal/format/csv"
	"github.com/weirdb/weir/internal/format/json"
	"github.com/weirdb/weir/internal/format/parquet"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/memory"
)

// Formats is the file formats of one worker. It is safe for concurrent use.
type Formats struct {
	fs     *streams
	byName map[string]format.Format
}

// New returns the formats, which read through fs and charge pool.
func New(files storage.FS, pool *memory.Pool, footers *cache.Cache) *Formats {
	fs := &streams{FS: files, copying: make(chan struct{}, 1)}
	return &Formats{fs: fs, byName: map[string]format.Format{
		"parquet": parquet.New(parquet.NewFooters(fs, pool, footers)),
		"csv":     csv.New(fs, pool),
		"arrow":   arrow.New(fs, pool),
		"json":    json.New(fs, pool),
	}}
}

// AllowStreams lets statements read the streams that open gives. It must come before any other call.
func (f *Formats) AllowStreams(open OpenStream, disk *spill.Dir) { f.fs.open, f.fs.disk = open, disk }

// Close removes the copies of streams. Nothing may be reading them.
func (f *Formats) Close() { f.fs.close() }

// Named returns the format of a protocol.Source.
func (f *Formats) Named(name string) (format.Format, error) {
	if found := f.byName[name]; found != nil {
		return found, nil
	}
	return nil, sqlerr.New(sqlerr.Unsupported, "reading the format %q is not supported", name).WithHint("use csv, json, parquet or arrow")
}

// Survey fills in the splits and buffers of a scan and of its deletes.
func (f *Formats) Survey(ctx context.Context, scan *protocol.Scan) error {
	inner, _ := scan.InFiles()
	deletes := scan.DeleteScan()
	for _, part := range []*protocol.Scan{inner, deletes} {
		if err := f.survey(ctx, part); err != nil {
			return err
		}
	}
	scan.Source, scan.Splits, scan.BufferBytes = inner.Source, inner.Splits, inner.BufferBytes
	scan.DeleteSplits, scan.DeleteBufferBytes = deletes.Splits, deletes.BufferBytes
	return nil
}

// Economize makes a surveyed scan frugal, and reports whether it was not yet and can be.
// What the scan then needs does not depend on the size of any pool.
func (f *Formats) Economize(ctx context.Context, scan *protocol.Scan) (changed bool, err error) {
	if scan.Frugal || scan.Format != "parquet" {
		return false, nil
	}
	scan.Frugal = true
	return true, f.Survey(ctx, scan)
}

func (f *Formats) survey(ctx context.Context, scan *protocol.Scan) error {
	scan.Splits, scan.BufferBytes = nil, 0
	kept := scan.Kept()
	if len(kept) == 0 {
		return nil
	}
	files, err := f.Named(scan.Format)
	if err != nil {
		return err
	}
	return files.Survey(ctx, scan, kept)
}

// Prepare does what a scan's format must do once before the scan runs.
func (f *Formats) Prepare(ctx context.Context, scan *protocol.Scan) error {
	if preparer, ok := f.byName[scan.Format].(format.Preparer); ok {
		return preparer.Prepare(ctx, &scan.Source)
	}
	return nil
}
