// Package spool keeps results on disk until a client has read them: a Stream holds bytes, and Rows
// holds rows in a stream. They lie in spill files, and count against the spill limit.
//
// The first bytes of every stream go to a file that streams share, so small results take no descriptor
// each. The rest go to a file of the stream's own, in one piece, so its index does not grow with it.
package spool

import (
	"io"
	"sync"

	"github.com/weirdb/weir/internal/spill"
)

const (
	// BufferBytes is what a stream holds in memory until it is sealed. It is whole sectors,
	// so that one write to a file follows another without a gap.
	BufferBytes = 4 * spill.SectorBytes
	// sharedBytes is how much of a stream goes to shared files.
	sharedBytes = 256 * BufferBytes
	// segmentBytes is how much a shared file takes. Where holes cannot be punched, disk comes back only by the file.
	segmentBytes = 64 << 20
	extentBytes  = 24
)

// Spool makes streams. It is safe for concurrent use, and holds nothing once they are closed.
type Spool struct {
	dir *spill.Dir

	mu     sync.Mutex
	shared *segment
}

// A segment is a file that lasts as long as its users. The spool's lock guards the counts.
type segment struct {
	file         *spill.Run
	users, bytes int64
}

type extent struct {
	segment        *segment
	offset, length int64
}

// New returns a spool whose files lie in dir.
func New(dir *spill.Dir) *Spool { return &Spool{dir: dir} }

// use adds a user who will write n bytes to *file, which it starts anew if that is nil or has taken limit bytes.
func (s *Spool) use(file **segment, n int, limit int64) *segment {
	s.mu.Lock()
	defer s.mu.Unlock()
	if *file == nil || (*file).users == 0 || (*file).bytes >= limit {
		*file = &segment{file: s.dir.NewRun()}
	}
	(*file).users++
	(*file).bytes += spill.Footprint(n)
	return *file
}

func (s *Spool) leave(used *segment) {
	s.mu.Lock()
	used.users--
	unused := used.users == 0
	s.mu.Unlock()
	if unused {
		used.file.Close()
	}
}

// A Stream is bytes that one goroutine writes, and that any number may then read.
type Stream struct {
	spool   *Spool
	own     *segment
	extents []extent
	onDisk  int64
	tail    []byte
}

// NewStream returns an empty stream, which touches the disk only once it outgrows its buffer or is sealed.
func (s *Spool) NewStream() *Stream { return &Stream{spool: s} }

// Size returns the bytes written.
func (s *Stream) Size() int64 { return s.onDisk + int64(len(s.tail)) }

// IndexBytes returns the memory that a sealed stream keeps.
func (s *Stream) IndexBytes() int { return cap(s.extents) * extentBytes }

// Write appends p. After an error the stream can only be closed.
func (s *Stream) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		var err error
		n := len(rest) / BufferBytes * BufferBytes
		if n > 0 && len(s.tail) == 0 {
			err = s.store(rest[:n])
		} else {
			n = min(len(rest), BufferBytes-len(s.tail))
			if s.tail = append(s.tail, rest[:n]...); len(s.tail) == BufferBytes {
				err, s.tail = s.store(s.tail), s.tail[:0]
			}
		}
		if err != nil {
			return len(p) - len(rest), err
		}
		rest = rest[n:]
	}
	return len(p), nil
}

// Seal moves what is in memory to disk. Nothing may be written after it.
func (s *Stream) Seal() error {
	tail := s.tail
	if s.tail = nil; len(tail) == 0 {
		return nil
	}
	return s.store(tail)
}

func (s *Stream) store(data []byte) error {
	var to *segment
	if s.onDisk < sharedBytes {
		to = s.spool.use(&s.spool.shared, len(data), segmentBytes)
	} else {
		to = s.spool.use(&s.own, len(data), 1<<63-1)
	}
	offset, err := to.file.Append(data)
	if err != nil {
		s.spool.leave(to)
		return err
	}
	s.onDisk += int64(len(data))
	if n := len(s.extents); n > 0 {
		if last := &s.extents[n-1]; last.segment == to && last.offset+last.length == offset {
			last.length += int64(len(data))
			s.spool.leave(to)
			return nil
		}
	}
	s.extents = append(s.extents, extent{segment: to, offset: offset, length: int64(len(data))})
	return nil
}

// ReadAt implements io.ReaderAt.
func (s *Stream) ReadAt(p []byte, offset int64) (n int, err error) {
	for _, e := range s.extents {
		if offset >= e.length {
			offset -= e.length
			continue
		}
		piece := p[n:][:min(int64(len(p)-n), e.length-offset)]
		if err := e.segment.file.Read(piece, e.offset+offset); err != nil {
			return n, err
		}
		if n, offset = n+len(piece), 0; n == len(p) {
			return n, nil
		}
	}
	if n += copy(p[n:], s.tail[min(offset, int64(len(s.tail))):]); n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

// WriteTo copies the whole stream to w, through a buffer of at most BufferBytes.
func (s *Stream) WriteTo(w io.Writer) (int64, error) {
	hidden := struct{ io.Writer }{w} // a ReaderFrom would bring a larger buffer
	return io.CopyBuffer(hidden, io.NewSectionReader(s, 0, s.Size()), make([]byte, min(s.Size()+1, BufferBytes)))
}

// Close gives the disk back and leaves the stream empty, to be written anew. No read may be under way.
func (s *Stream) Close() {
	for _, e := range s.extents {
		e.segment.file.Discard(e.offset, e.length)
		s.spool.leave(e.segment)
	}
	*s = Stream{spool: s.spool}
}
