package source

import (
	"context"
	"errors"
	"io"
	"path"
	"sync"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

// Stdin is the path that stands for all the names of standard input.
const Stdin = "/dev/stdin"

const (
	spoolChunk = 32 * spill.SectorBytes
	// spooledVersion is the Version of a stream's copy, which never changes.
	spooledVersion = "spooled"
)

// OpenStream opens a path if it can be read only once, as a pipe can, and otherwise returns nil. Reads must end with ctx.
type OpenStream func(ctx context.Context, path string) (io.ReadCloser, error)

// streams is a file system in which a stream is a file: its first use copies it to the spill folder, where it stays until close.
type streams struct {
	storage.FS
	open OpenStream
	disk *spill.Dir
	// copying is held while a stream is opened and copied.
	copying chan struct{}
	// copies has a *spooled for each path.
	copies sync.Map
}

type spooled struct {
	file *spill.Run
	size int64
	// err is why the copy is incomplete. It stays, since what was read of the stream is gone.
	err error
}

// spool returns the file that stands for a stream, if name is that of one.
func (s *streams) spool(ctx context.Context, name string) (_ protocol.File, isStream bool, err error) {
	switch path.Clean(name) {
	case Stdin, "/dev/fd/0", "/proc/self/fd/0":
		name = Stdin
	}
	if name == "-" {
		name = Stdin
	}
	var copied *spooled
	switch {
	case s.open != nil:
		copied, err = s.copyOf(ctx, name)
	case name == Stdin:
		err = sqlerr.New(sqlerr.Forbidden, "standard input cannot be read on a server, or through the library").
			WithHint("put the data in a file, or use weir sql -c without --server")
	}
	switch {
	case err != nil:
		return protocol.File{}, true, err
	case copied != nil:
		return protocol.File{Path: name, Size: copied.size, Version: spooledVersion}, true, copied.err
	case name == Stdin: // it has been redirected from a file
		file, err := s.Stat(ctx, name)
		return file, true, err
	}
	return protocol.File{}, false, nil
}

func (s *streams) copyOf(ctx context.Context, name string) (*spooled, error) {
	select {
	case s.copying <- struct{}{}:
		defer func() { <-s.copying }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if known, ok := s.copies.Load(name); ok {
		return known.(*spooled), nil
	}
	stream, err := s.open(ctx, name)
	if stream == nil || err != nil {
		return nil, err
	}
	defer func() { _ = stream.Close() }() // nothing was written
	copied := &spooled{file: s.disk.NewRun()}
	if err := copied.fill(stream); err != nil {
		copied.file.Close()
		placed := *sqlerr.From(err, sqlerr.IO)
		placed.Message = "cannot copy " + name + " to the spill folder: " + placed.Message
		copied.err = &placed
	}
	s.copies.Store(name, copied)
	return copied, nil
}

func (c *spooled) fill(stream io.Reader) error {
	chunk := make([]byte, spoolChunk)
	for {
		n, err := io.ReadFull(stream, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := c.file.Write(chunk[:n]); err != nil {
			return err
		}
		if c.size += int64(n); n < len(chunk) {
			return nil
		}
	}
}

func (s *streams) Open(ctx context.Context, file protocol.File) (storage.Reader, error) {
	if copied, ok := s.copies.Load(file.Path); ok && file.Version == spooledVersion {
		return copied.(*spooled), nil
	}
	return s.FS.Open(ctx, file)
}

func (s *streams) close() {
	for _, copied := range s.copies.Range {
		copied.(*spooled).file.Close()
	}
}

func (c *spooled) ReadAt(into []byte, offset int64) (int, error) {
	n := int(max(0, min(int64(len(into)), c.size-offset)))
	if n > 0 {
		if err := c.file.Read(into[:n], offset); err != nil {
			return 0, err
		}
	}
	if n < len(into) {
		return n, io.EOF
	}
	return n, nil
}

// Close leaves the copy for its other readers.
func (*spooled) Close() error { return nil }
