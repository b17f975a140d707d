package s3

import (
	"context"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	// Parts start small and double every thousand, so that the 10,000 that S3 allows hold 8 TB.
	firstPartBytes = 8 << 20
	partsPerSize   = 1000
	maxParts       = 10_000
)

// A writer fills one part while the one before it is on its way.
type writer struct {
	ctx    context.Context
	upload *upload
	// folder, if set, takes the upload over at Commit, and completes it later.
	folder *folder
	// part is the one being filled. number counts those before it.
	part   *part
	number int
	// err ends the writer. settled is set once Close has no upload to abort.
	err     error
	settled bool
}

func (f *FS) create(ctx context.Context, at object) (storage.Writer, error) {
	return f.newWriter(ctx, at, nil)
}

func (f *FS) newWriter(ctx context.Context, at object, in *folder) (storage.Writer, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	if err := at.requireFile("create"); err != nil {
		return nil, err
	}
	return &writer{ctx: ctx, upload: &upload{fs: f, at: at}, folder: in, part: newPart(f.config.Spool)}, nil
}

func (w *writer) Write(data []byte) (written int, _ error) {
	for written < len(data) && w.err == nil {
		room := int64(firstPartBytes)<<(w.number/partsPerSize) - w.part.size
		if room == 0 {
			w.err = w.sendPart()
			continue
		}
		n := int(min(room, int64(len(data)-written)))
		if w.err = w.part.write(data[written:][:n]); w.err == nil {
			written += n
		}
	}
	return written, w.err
}

func (w *writer) sendPart() error {
	if w.number++; w.number > maxParts {
		return sqlerr.New(sqlerr.LimitExceeded, "cannot write %s: it is larger than an object can be", w.upload.at)
	}
	full := w.part
	w.part = newPart(w.upload.fs.config.Spool)
	return w.upload.send(w.ctx, full)
}

func (w *writer) Commit() error {
	if w.err == nil {
		w.err = w.commit()
	}
	if w.err != nil {
		return w.err
	}
	w.settled = true
	w.end()
	return nil
}

func (w *writer) commit() error {
	if w.number == 0 && w.folder == nil {
		return w.upload.fs.putWhole(w.ctx, w.upload.at, w.part)
	}
	if w.part.size > 0 {
		if err := w.sendPart(); err != nil {
			return err
		}
	}
	if w.folder != nil {
		return w.folder.adopt(w.ctx, w.upload)
	}
	return w.upload.complete(w.ctx)
}

func (w *writer) end() {
	w.part.close()
	w.err = sqlerr.New(sqlerr.IO, "cannot write %s: it is closed", w.upload.at)
}

func (w *writer) Close() error {
	if w.end(); !w.settled && w.number > 0 {
		// What cannot be aborted is seen by nobody, and is left to the bucket's lifecycle rules.
		w.upload.fs.tidy(w.ctx, func(ctx context.Context) { _ = w.upload.abort(ctx) })
	}
	w.settled = true
	return nil
}
