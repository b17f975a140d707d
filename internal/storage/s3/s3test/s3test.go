// Package s3test runs a fake S3 server on loopback for tests, and puts faults into its replies.
package s3test

import (
	"bytes"
	"encoding/hex"
	"encoding/xml"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/johannesboyne/gofakes3"
	"github.com/johannesboyne/gofakes3/backend/s3mem"
)

// The server's one bucket, and the credentials that Start sets. Signatures are not checked.
const (
	Bucket    = "bucket"
	URL       = "s3://" + Bucket
	AccessKey = "test-access-key"
	SecretKey = "test-secret-key"
)

// Server is safe for concurrent use.
type Server struct {
	// Endpoint is its http:// address.
	Endpoint string
	t        testing.TB
	backend  *s3mem.Backend
	fake     http.Handler

	mu       sync.Mutex
	choose   func(*http.Request) Fault
	requests map[Kind]int
}

// Start runs a server until the test ends. It points the AWS variables of this process, and so of its children,
// at that server and at nothing else; the test cannot be parallel.
func Start(t testing.TB) *Server {
	s := &Server{t: t, backend: s3mem.New(), requests: map[Kind]int{}}
	s.must(s.backend.CreateBucket(Bucket))
	s.fake = gofakes3.New(s.backend).Server()
	server := httptest.NewServer(http.HandlerFunc(s.serve))
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.Endpoint = server.URL
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	absent := filepath.Join(t.TempDir(), "absent")
	t.Setenv("AWS_CONFIG_FILE", absent)
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", absent)
	t.Setenv("AWS_ENDPOINT_URL", s.Endpoint)
	t.Setenv("AWS_ACCESS_KEY_ID", AccessKey)
	t.Setenv("AWS_SECRET_ACCESS_KEY", SecretKey)
	return s
}

func (s *Server) must(err error) {
	if s.t.Helper(); err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	var fault Fault
	s.mu.Lock()
	if s.requests[KindOf(r)]++; s.choose != nil {
		fault = s.choose(r)
	}
	s.mu.Unlock()
	switch {
	case fault != nil:
		fault(w, r, s.fake)
	case KindOf(r) == Get && s.isStale(r):
		Fail(http.StatusPreconditionFailed, "PreconditionFailed")(w, r, s.fake)
	default:
		s.fake.ServeHTTP(w, r)
	}
}

// isStale checks If-Match on a read, which gofakes3 does not.
func (s *Server) isStale(r *http.Request) bool {
	found, err := s.backend.HeadObject(Bucket, strings.TrimPrefix(r.URL.Path, "/"+Bucket+"/"))
	want := strings.Trim(r.Header.Get("If-Match"), `"`)
	return err == nil && want != "" && want != hex.EncodeToString(found.Hash)
}

// Inject has choose called for each request, one at a time. Where it gives a fault, that answers. Nil ends it.
func (s *Server) Inject(choose func(*http.Request) Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.choose = choose
}

// Next has the next requests of a kind meet these faults, one each.
func (s *Server) Next(kind Kind, faults ...Fault) {
	s.Inject(func(r *http.Request) (fault Fault) {
		if KindOf(r) == kind && len(faults) > 0 {
			fault, faults = faults[0], faults[1:]
		}
		return fault
	})
}

// Requests returns how many of each kind have come since it was last called.
func (s *Server) Requests() map[Kind]int {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.requests)
	return maps.Clone(s.requests)
}

// Put stores an object.
func (s *Server) Put(key string, content []byte) {
	meta := map[string]string{"Last-Modified": "Thu, 01 Jan 2026 00:00:00 GMT"}
	_, err := s.backend.PutObject(Bucket, key, meta, bytes.NewReader(content), int64(len(content)), nil)
	s.must(err)
}

// Objects returns the bucket's contents by key.
func (s *Server) Objects() map[string]string {
	listing, err := s.backend.ListBucket(Bucket, nil, gofakes3.ListBucketPage{})
	s.must(err)
	objects := map[string]string{}
	for _, item := range listing.Contents {
		found, err := s.backend.GetObject(Bucket, item.Key, nil)
		s.must(err)
		content, err := io.ReadAll(found.Contents)
		s.must(err)
		objects[item.Key] = string(content)
	}
	return objects
}

// Uploads returns how many multipart uploads are neither completed nor aborted.
func (s *Server) Uploads() int {
	reply := httptest.NewRecorder()
	s.fake.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/"+Bucket+"?uploads", nil))
	var listing struct{ Upload []struct{} }
	s.must(xml.Unmarshal(reply.Body.Bytes(), &listing))
	return len(listing.Upload)
}
