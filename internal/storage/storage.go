// Package storage is the one door to files, so that tests can put faults behind it.
// Its errors are *sqlerr.Error values that name the file.
package storage

import (
	"context"
	"io"

	"github.com/weirdb/weir/internal/protocol"
)

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Glob returns the files that match, sorted by path. It is an error if none does.
	Glob(ctx context.Context, pattern string) ([]protocol.File, error)
	// Open opens a file that Glob returned. It is an error if the file has changed since.
	Open(ctx context.Context, file protocol.File) (Reader, error)
	// Create starts a file that replaces path when it is committed.
	Create(ctx context.Context, path string) (Writer, error)
	// Temp makes a file in dir that has no name, that only its owner can read,
	// and that is gone once it is closed or the process dies.
	Temp(dir string) (TempFile, error)
}

// Reader is an open file. ReadAt may be called concurrently.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Writer is a file that nobody sees until Commit has made it durable. Close without Commit discards it.
type Writer interface {
	io.Writer
	Commit() error
	io.Closer
}

// TempFile is scratch space. Calls on different ranges may be concurrent.
type TempFile interface {
	io.ReaderAt
	io.WriterAt
	// Discard gives a range's disk space back, and reports whether the file system could.
	Discard(offset, length int64) bool
	io.Closer
}
