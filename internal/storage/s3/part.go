package s3

import (
	"crypto/md5"
	"encoding/base64"
	"hash"
	"io"
	"io/fs"
	"sync"

	"github.com/weirdb/weir/internal/spill"
)

// A part is the body of one request, in a spill file.
type part struct {
	size   int64
	digest hash.Hash

	// mu is needed because the HTTP transport may still read a body after its request has failed.
	mu   sync.Mutex
	file *spill.Run
}

func newPart(dir *spill.Dir) *part { return &part{file: dir.NewRun(), digest: md5.New()} }

func (p *part) write(data []byte) error {
	p.size += int64(len(data))
	p.digest.Write(data)
	return p.file.Write(data)
}

// checksum lets the server refuse a body that was damaged on the way.
func (p *part) checksum() string { return base64.StdEncoding.EncodeToString(p.digest.Sum(nil)) }

func (p *part) body() io.Reader { return io.NewSectionReader(p, 0, p.size) }

func (p *part) ReadAt(into []byte, offset int64) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file == nil {
		return 0, fs.ErrClosed
	}
	if err := p.file.Read(into, offset); err != nil {
		return 0, err
	}
	return len(into), nil
}

func (p *part) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.file != nil {
		p.file.Close()
		p.file = nil
	}
}
