package s3_test

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/internal/cache"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/spill"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
	"github.com/weirdb/weir/memory"
)

const root = s3test.URL + "/"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rig is a file system and its server. At the end no upload, memory or spill file may be left.
type rig struct {
	*s3.FS
	*s3test.Server
	t    *testing.T
	pool *memory.Pool
}

// newRig fails the test, and sends nothing, if any address is dialled but those of the server and of mocks.
func newRig(t *testing.T, config s3.Config, mocks ...string) rig {
	pool, err := memory.NewPool(32 << 20)
	must(t, err)
	r := rig{t: t, Server: s3test.Start(t), pool: pool}
	if config.Allowed == nil {
		config.Allowed = []string{s3.Everywhere}
	}
	config.Pool, config.Cache, config.Backoff = pool, cache.New(pool), time.Millisecond
	config.Spool = cmp.Or(config.Spool, spill.NewDir(storage.Local{}, t.TempDir(), 0))
	mocks = append(mocks, r.Endpoint)
	config.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if !slices.Contains(mocks, "http://"+address) {
			t.Errorf("it would have dialled %s", address)
			return nil, errors.ErrUnsupported
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	r.FS, err = s3.Over(storage.Local{}, config)
	must(t, err)
	t.Cleanup(func() {
		if r.Close(); pool.Reserved() > 0 || config.Spool.Used() > 0 || r.Uploads() > 0 {
			t.Errorf("left over: %d bytes of memory, %d of disk, %d uploads", pool.Reserved(), config.Spool.Used(), r.Uploads())
		}
		config.Cache.Close()
		must(t, pool.Close())
	})
	return r
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's code, and what its message and hint say.
func wantError(t *testing.T, err error, code sqlerr.Code, mentions ...string) {
	t.Helper()
	found, ok := errors.AsType[*sqlerr.Error](err)
	if !ok || found.Code != code {
		t.Fatalf("got %v, want code %s", err, code)
	}
	text := found.Message + " " + found.Hint
	for _, mention := range mentions {
		if !strings.Contains(text, mention) {
			t.Errorf("%q does not say %q", text, mention)
		}
	}
	if strings.Contains(text, s3test.SecretKey) {
		t.Errorf("%q shows the secret", text)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

// stored puts an object in the bucket, and describes it.
func (r rig) stored(key string, content []byte) protocol.File {
	r.Put(key, content)
	file, err := r.Stat(r.t.Context(), root+key)
	must(r.t, err)
	r.Requests()
	return file
}

// read reads a whole file, step bytes at a time.
func (r rig) read(ctx context.Context, file protocol.File, step int) ([]byte, error) {
	source, err := r.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer func() { must(r.t, source.Close()) }()
	data := make([]byte, file.Size)
	for at := 0; at < len(data) && err == nil; at += step {
		_, err = source.ReadAt(data[at:min(at+step, len(data))], int64(at))
	}
	return data, err
}

type creator interface {
	Create(ctx context.Context, path string) (storage.Writer, error)
}

func write(ctx context.Context, in creator, path string, content []byte) error {
	w, err := in.Create(ctx, path)
	if err != nil {
		return err
	}
	defer func() { _ = w.Close() }()
	for _, piece := range [][]byte{content[:len(content)/3], content[len(content)/3:]} {
		if _, err := w.Write(piece); err != nil {
			return err
		}
	}
	return w.Commit()
}
