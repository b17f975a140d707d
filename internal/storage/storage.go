// Package storage is the one door to files, so that tests can put faults behind it.
// Its errors are *sqlerr.Error values that name the file.
package storage

import (
	"context"
	"io"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/protocol"
)

// FS is a file system. It is safe for concurrent use.
type FS interface {
	// Glob returns the files that match, sorted by path. It is an error if none does.
	Glob(ctx context.Context, pattern string) ([]protocol.File, error)
	// Match yields the files that match, in no set order and perhaps twice, without holding them. There may be none.
	// The pattern is never taken as it stands. An error ends the sequence.
	Match(ctx context.Context, pattern string) iter.Seq2[Entry, error]
	// Stat describes the file at path, which is no pattern. If there is none, the code is sqlerr.UndefinedFile.
	Stat(ctx context.Context, path string) (protocol.File, error)
	// List yields every file under folder, hidden ones too, at any depth and in no set order. It follows no
	// link inside the folder. An absent folder is empty. An error ends the sequence.
	List(ctx context.Context, folder string) iter.Seq2[Entry, error]
	// Open opens a file. It is an error if the file has changed since it was described; one without
	// a Version is taken never to change. ctx also governs the reads.
	Open(ctx context.Context, file protocol.File) (Reader, error)
	// Create starts a file that replaces path when it is committed.
	Create(ctx context.Context, path string) (Writer, error)
	// CreateFolder starts a folder that appears at path when it is committed. A folder that is there
	// and is not empty is refused, with sqlerr.DuplicateFile, unless it is to be replaced.
	CreateFolder(ctx context.Context, path string, replace bool) (Folder, error)
	// MakeFolder makes a folder and its parents, durably, where they are absent.
	MakeFolder(ctx context.Context, path string) error
	// Remove removes a file or an empty folder. It is no error if there is none.
	Remove(ctx context.Context, path string) error
	// TryLock takes an advisory lock on a file or a folder without waiting, and holds it until Close. If there is
	// none once it is locked, the code is sqlerr.UndefinedFile. An object store has no locks.
	TryLock(path string, exclusive bool) (io.Closer, error)
	// Temp makes a file in dir that has no name, that only its owner can read,
	// and that is gone once it is closed or the process dies.
	Temp(dir string) (TempFile, error)
}

// IsURL reports whether a path starts with a scheme, as s3://bucket/key does.
func IsURL(path string) bool {
	scheme, _, found := strings.Cut(path, "://")
	return found && scheme != "" && strings.Trim(strings.ToLower(scheme), "abcdefghijklmnopqrstuvwxyz0123456789+-") == ""
}

// ContentKey names a file's content, for a cache.
func ContentKey(file protocol.File) string {
	return strconv.FormatInt(file.Size, 36) + " " + file.Version + "\x00" + file.Path
}

// Stamp changes when a file's content may have. Unlike its Version it outlasts a change of owner or mode,
// a new link, and a copy that keeps the time.
func Stamp(file protocol.File) string {
	version := file.Version
	if !IsURL(file.Path) {
		_, version, _ = strings.Cut(version, "-") // describe puts the time of modification second
		version, _, _ = strings.Cut(version, "-")
	} else if strings.HasPrefix(version, Untagged) {
		version = ""
	}
	return strconv.FormatInt(file.Size, 36) + " " + version
}

// Untagged starts the Version of an object that has no ETag. The rest is random, so that no other statement
// takes it for the same content.
const Untagged = "\x00"

// Entry is a file in a listing.
type Entry struct {
	protocol.File
	Modified time.Time
}

// Folder is a set of files that nobody sees until Commit. Close without Commit discards them.
// Create may be called concurrently.
type Folder interface {
	// Create starts a file at a new path inside the folder. It becomes part of the folder by its own Commit,
	// and durable by the folder's.
	Create(ctx context.Context, relative string) (Writer, error)
	// Commit publishes the folder. Every file must have been committed or closed.
	Commit(ctx context.Context) error
	io.Closer
}

// Reader is an open file. ReadAt may be called concurrently.
type Reader interface {
	io.ReaderAt
	io.Closer
}

// Writer is a file that nobody sees until Commit has made it durable. Close without Commit discards it.
// If Commit, or a Folder's, fails with sqlerr.OutcomeUnknown, all is in place but may not outlast a power loss.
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
