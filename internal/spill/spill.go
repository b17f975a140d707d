// Package spill holds temporary files and their quota. The files have no name, so nothing is left
// of them however the process ends. All that is read back is checked against a checksum, since it holds offsets
// that are followed on trust. Everything here is safe for concurrent use.
package spill

import (
	"cmp"
	"sync"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	// alignment keeps ranges on file system blocks, so that discarding one frees all of it.
	alignment = 4096
	// maxExtentBytes is several times what the kernel reads ahead.
	maxExtentBytes = 4 << 20
)

// Dir is a folder for spill files, with a limit on their total size.
type Dir struct {
	fs    storage.FS
	path  string
	limit int64
	// parent is the folder of which this is one query's part.
	parent *Dir

	used, written atomic.Int64
}

// NewDir touches nothing until the first write. A limit of zero is none.
func NewDir(fs storage.FS, path string, limit int64) *Dir {
	return &Dir{fs: fs, path: path, limit: limit}
}

// Part returns a view of the folder whose files also count against a limit of their own.
func (d *Dir) Part(limit int64) *Dir { return &Dir{fs: d.fs, path: d.path, limit: limit, parent: d} }

// charge changes the bytes in use, unless they would grow past a limit.
func (d *Dir) charge(size int64) (err error) {
	if used := d.used.Add(size); size > 0 && d.limit > 0 && used > d.limit {
		hint := "raise --spill-limit or --memory"
		if d.parent != nil {
			hint = "raise the session's spill_limit"
		}
		err = sqlerr.New(sqlerr.DiskFull, "spill files would pass the spill limit of %s", bytesize.Format(d.limit)).WithHint("%s", hint)
	} else if d.parent != nil {
		err = d.parent.charge(size)
	}
	if err != nil {
		d.used.Add(-size)
	}
	return err
}

// Limit returns the limit, or zero.
func (d *Dir) Limit() int64 { return d.limit }

// Used returns the bytes on disk now.
func (d *Dir) Used() int64 { return d.used.Load() }

// Written returns the bytes ever written.
func (d *Dir) Written() int64 { return d.written.Load() }

// File is an append-only spill file of records, each of which is read back whole.
type File struct {
	dir *Dir

	mu        sync.Mutex
	temp      storage.TempFile
	end, held int64
}

// NewFile returns a file that is made on disk at its first Append.
func (d *Dir) NewFile() *File { return &File{dir: d} }

// Footprint returns the distance from the offset of n appended bytes to the next offset.
func Footprint(n int) int64 { return int64(n+alignment-1) / alignment * alignment }

// A Place is where a record lies in its file, and the checksum by which it is known there.
type Place struct {
	Offset int64
	sum    uint64
}

// An Extent keeps records that will be read together next to each other in one file, while others are being appended too.
// The kernel then reads ahead, and their space is discarded in few calls. The zero value is ready, and the file's lock guards it.
type Extent struct{ next, end, used int64 }

// take finds room for size bytes. What it sets aside for later is a hole, and never more than it has used.
func (e *Extent) take(size int64, fileEnd *int64) (offset int64) {
	if e.next+size > e.end {
		if e.end != *fileEnd {
			e.next = *fileEnd
		}
		e.end = e.next + max(size, min(e.used, maxExtentBytes))
		*fileEnd = e.end
	}
	e.next, e.used = e.next+size, e.used+size
	return e.next - size
}

// Append writes a record and returns where. The extent may be nil.
func (f *File) Append(record []byte, extent *Extent) (Place, error) {
	offset, err := f.extend(Footprint(len(record)), extent)
	if err != nil {
		return Place{}, err
	}
	if err := f.writeAt(record, offset); err != nil {
		f.Discard(offset, Footprint(len(record)))
		return Place{}, err
	}
	return Place{Offset: offset, sum: xxh3.Hash(record)}, nil
}

// Read fills record, which has the length that was appended.
func (f *File) Read(record []byte, place Place) error {
	err := f.readAt(record, place.Offset)
	if err == nil && xxh3.Hash(record) != place.sum {
		return f.damaged()
	}
	return err
}

func (f *File) damaged() error {
	return sqlerr.New(sqlerr.Corrupt, "a spill file in %s does not hold what was written to it", f.dir.path).
		WithHint("check that disk, or choose another with --spill-dir")
}

func (f *File) extend(size int64, extent *Extent) (offset int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	d := f.dir
	if f.temp == nil {
		temp, err := d.fs.Temp(d.path)
		if err != nil {
			return 0, err
		}
		f.temp = temp
	}
	if err := d.charge(size); err != nil {
		return 0, err
	}
	f.held += size
	return cmp.Or(extent, &Extent{}).take(size, &f.end), nil
}

func (f *File) writeAt(data []byte, offset int64) error {
	if _, err := f.opened().WriteAt(data, offset); err != nil {
		return sqlerr.From(err, sqlerr.IO)
	}
	for d := f.dir; d != nil; d = d.parent {
		d.written.Add(int64(len(data)))
	}
	return nil
}

func (f *File) readAt(data []byte, offset int64) error {
	if _, err := f.opened().ReadAt(data, offset); err != nil {
		return sqlerr.New(sqlerr.IO, "cannot read back a spill file in %s: %w", f.dir.path, err)
	}
	return nil
}

// Discard gives up whole footprints that will not be read again.
func (f *File) Discard(offset, length int64) {
	if length == 0 || !f.opened().Discard(offset, length) {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.held -= length
	_ = f.dir.charge(-length) // only growth is refused
}

func (f *File) opened() storage.TempFile {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.temp
}

// Close deletes the file, and ends the use of its extents. No other call may be under way. It may be called again.
func (f *File) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.temp != nil {
		_ = f.temp.Close() // nothing in it is wanted any more
	}
	_ = f.dir.charge(-f.held)
	f.temp, f.end, f.held = nil, 0, 0
}
