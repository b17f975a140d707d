package stream

import (
	"context"
	"iter"
	"path/filepath"
	"strings"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/source"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// maxBlankBytes bounds the files that a listing reads. It is enough for [] on two lines that end in CRLF.
const maxBlankBytes = 6

// A finder lists a source, and tells which of its files are whole.
type finder struct {
	fs              storage.FS
	pattern, format string
	// folder starts every path that the pattern matches. It is empty or ends in a slash.
	folder string
	// own are the starts of the paths that the stream writes itself.
	own []string
}

func newFinder(host Host, d Definition, checkpointDir string) *finder {
	f := &finder{fs: host.Home.FS(), pattern: strings.TrimRight(d.Source, "/"), format: d.SourceFormat}
	if !storage.IsURL(d.Source) {
		f.pattern = filepath.Clean(d.Source)
	}
	fixed := f.pattern
	if wildcard := strings.IndexAny(fixed, storage.Wildcards); wildcard >= 0 {
		fixed = fixed[:wildcard]
	}
	f.folder = fixed[:strings.LastIndexByte(fixed, '/')+1]
	root := absolute(f.folder) + "/"
	if f.folder == "/" {
		root = "/"
	}
	for _, own := range []string{absolute(host.Warehouse) + "/", absolute(checkpointDir) + "/" + checkpointFile} {
		// A source may also be a folder in the warehouse, or the warehouse itself.
		if inside, ok := strings.CutPrefix(own, root); ok && !strings.HasPrefix(fixed+"/", f.folder+inside) {
			f.own = append(f.own, f.folder+inside)
		}
	}
	return f
}

func absolute(path string) string {
	if full, err := filepath.Abs(path); err == nil && !storage.IsURL(path) {
		return full
	}
	return strings.TrimRight(path, "/")
}

// list leaves out blank files, whose writers may not have begun.
func (f *finder) list(ctx context.Context) iter.Seq2[storage.Entry, error] {
	return func(yield func(storage.Entry, error) bool) {
		for entry, err := range source.Arrivals(ctx, f.fs, f.pattern, f.format, f.own) {
			if (err != nil || !f.isBlank(ctx, entry.File)) && !yield(entry, err) {
				return
			}
		}
	}
}

// isBlank reports whether a file is what exporters write for no rows, and so shows no columns: nothing, a line break or [].
func (f *finder) isBlank(ctx context.Context, file protocol.File) bool {
	if file.Size == 0 || file.Size > maxBlankBytes {
		return file.Size == 0
	}
	reader, err := f.fs.Open(ctx, file)
	if err != nil {
		return false // its batch will report that
	}
	defer func() { _ = reader.Close() }()
	content := make([]byte, file.Size)
	n, _ := reader.ReadAt(content, 0) // a short read is not blank
	text := strings.Join(strings.Fields(string(content)), "")
	return n == len(content) && (text == "" || text == "[]")
}

// probe refuses a pattern that is malformed or out of bounds.
func (f *finder) probe(ctx context.Context) error {
	for _, err := range f.list(ctx) {
		return err
	}
	return nil
}

// sift returns the files that are as they were listed and that nobody is writing, and those that are gone.
func (f *finder) sift(ctx context.Context, listed []protocol.File) (whole, gone []protocol.File, err error) {
	if storage.IsURL(f.pattern) { // an object appears all at once
		return listed, nil, nil
	}
	var writers writers
	for _, file := range listed {
		now, err := f.fs.Stat(ctx, file.Path)
		switch {
		case hasCode(err, sqlerr.UndefinedFile):
			gone = append(gone, file)
		case err != nil:
			return nil, nil, err
		case storage.Stamp(now) == storage.Stamp(file) && !writers.have(file.Path):
			whole = append(whole, now)
		}
	}
	return whole, gone, nil
}

// recover returns the files of a recorded batch. If one is not as it was, it returns what has become of it instead.
func (f *finder) recover(ctx context.Context, recorded []recordedFile) (files []protocol.File, loss string, err error) {
	for _, was := range recorded {
		file, err := f.fs.Stat(ctx, was.path)
		switch {
		case hasCode(err, sqlerr.UndefinedFile):
			return nil, was.path + " is gone", nil
		case err != nil:
			return nil, "", err
		case storage.Stamp(file) != was.stamp:
			return nil, was.path + " has changed", nil
		}
		files = append(files, file)
	}
	return files, "", nil
}

func hasCode(err error, code sqlerr.Code) bool {
	return err != nil && sqlerr.From(err, sqlerr.Internal).Code == code
}
