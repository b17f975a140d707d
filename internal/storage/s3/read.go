package s3

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	// blockBytes is the unit in which objects are fetched and cached.
	blockBytes = 256 << 10
	// maxAhead bounds the blocks that a request fetches past what was asked for.
	maxAhead = 16
)

// A reader holds no connection and no memory between reads.
type reader struct {
	ctx  context.Context
	fs   *FS
	at   object
	file protocol.File
	key  string
}

func (f *FS) open(ctx context.Context, at object, file protocol.File) (_ storage.Reader, err error) {
	if file.Version == "" && file.Size == 0 { // known by its path alone
		if file, err = f.stat(ctx, at); err != nil {
			return nil, err
		}
	}
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	return &reader{ctx: ctx, fs: f, at: at, file: file, key: " " + storage.ContentKey(file)}, nil
}

func (*reader) Close() error { return nil }

func (r *reader) keyOf(block int64) string { return strconv.FormatInt(block, 36) + r.key }

func (r *reader) has(block int64) bool { return r.fs.config.Cache.Has(cache.Range, r.keyOf(block)) }

// ReadAt makes one request for each run of blocks that the cache lacks.
func (r *reader) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, sqlerr.New(sqlerr.IO, "cannot read %s at the offset %d", r.at, offset)
	}
	n := int(max(0, min(int64(len(p)), r.file.Size-offset)))
	if err := r.read(p[:n], offset); err != nil {
		return 0, err
	} else if n < len(p) {
		return n, io.EOF
	}
	return n, nil
}

func (r *reader) read(p []byte, offset int64) error {
	s := stream{reader: r}
	defer s.close()
	end := offset + int64(len(p))
	for at := offset; at < end || s.body != nil; { // a stream that is open past the end is reading ahead
		block := at / blockBytes
		start := block * blockBytes
		data, release, err := r.fs.config.Cache.LoadBytes(r.ctx, cache.Range, r.keyOf(block), int(min(blockBytes, r.file.Size-start)),
			func(into []byte) error {
				if s.body == nil || s.offset != start {
					s.aim(start, r.endOfRun(block, end))
				}
				return s.fill(into)
			})
		switch {
		case err != nil && at >= end:
			return nil
		case errors.Is(err, cache.ErrNoRoom):
			s.aim(at, end)
			return s.fill(p[at-offset:])
		case err != nil:
			return err
		case at < end:
			copy(p[at-offset:], data[at-start:])
		}
		release()
		if at = start + blockBytes; s.offset < at {
			s.close() // someone else has fetched the block
		}
	}
	return nil
}

// endOfRun returns how far to fetch from a missing block, for a read that ends at end. It looks as far past
// that as the cached blocks reach back, so requests double while an object is read in order, and shrink
// when the cache cannot hold what they bring.
func (r *reader) endOfRun(block, end int64) int64 {
	var ahead int64
	for ahead < min(block, maxAhead) && r.has(block-ahead-1) {
		ahead++
	}
	limit := min(max(end, (block+1+ahead)*blockBytes), r.file.Size)
	for block++; block*blockBytes < limit && !r.has(block); {
		block++
	}
	return min(block*blockBytes, r.file.Size)
}

// A stream is a range of an object, read in order. After a failure it asks for what is left.
type stream struct {
	*reader
	body        io.ReadCloser
	offset, end int64
}

func (s *stream) aim(offset, end int64) {
	s.close()
	s.offset, s.end = offset, end
}

func (s *stream) close() {
	if s.body != nil {
		_ = s.body.Close() // nothing more is wanted of it
		s.body = nil
	}
}

func (s *stream) fill(into []byte) error {
	for len(into) > 0 {
		// Each block has attempts of its own, so a long read survives many cuts.
		piece := into[:min(len(into), blockBytes)]
		into = into[len(piece):]
		err := s.fs.call(s.ctx, "read", s.at, func(client *minio.Core) error {
			if s.body == nil {
				if err := s.request(client); err != nil {
					return err
				}
			}
			n, err := io.ReadFull(s.body, piece)
			if piece, s.offset = piece[n:], s.offset+int64(n); err != nil || s.offset == s.end {
				s.close()
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// request checks the reply as well, since some servers ignore If-Match or Range.
func (s *stream) request(client *minio.Core) error {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", s.offset, s.end-1))
	tagged := s.file.Version != "" && !strings.HasPrefix(s.file.Version, storage.Untagged)
	if tagged {
		options.Set("If-Match", `"`+s.file.Version+`"`)
	}
	body, info, header, err := client.GetObject(s.ctx, s.at.bucket, s.at.key, options)
	if status := minio.ToErrorResponse(err).StatusCode; status == http.StatusPreconditionFailed || status == http.StatusRequestedRangeNotSatisfiable {
		return s.changed()
	} else if err != nil {
		return err
	}
	s.body = body
	switch sent := header.Get("Content-Range"); {
	case tagged && info.ETag != s.file.Version:
		return s.changed()
	case sent == fmt.Sprintf("bytes %d-%d/%d", s.offset, s.end-1, s.file.Size), sent == "" && info.Size == s.file.Size && s.offset == 0:
		return nil
	case sent == "" && info.Size == s.file.Size:
		return sqlerr.New(sqlerr.Unsupported, "cannot read %s: the server does not send ranges of an object", s.at)
	default:
		return s.changed()
	}
}

func (r *reader) changed() error {
	return sqlerr.New(sqlerr.IO, "cannot read %s: the file changed after the statement began", r.at).WithHint("run the statement again")
}
