package main

import (
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/storage/s3/s3test"
)

func TestAServerReachesOnlyAllowedPrefixes(t *testing.T) {
	s3test.Start(t)
	folder := t.TempDir()
	process := weir(t, "sql", "-c", "COPY (SELECT 7 AS n) TO '"+s3test.URL+"/inner/t.parquet'")
	process.end(0)
	s := startServer(t, "serve", "--allow-path", s3test.URL+"/in", "--allow-path", folder)
	path := "'" + s3test.URL + "/in/t.parquet'"
	if _, got := s.call("POST", "/v1/sql?format=csv", "COPY (SELECT 8 AS n) TO "+path+"; SELECT n FROM "+path); got != "n\n8\n" {
		t.Errorf("inside the prefix: %s", got)
	}
	if _, got := s.call("POST", "/v1/sql?format=csv", "SELECT n FROM '"+s3test.URL+"/inner/t.parquet'"); !strings.Contains(got, "--allow-path") {
		t.Errorf("beside the prefix: %s", got)
	}
	s.drain()
}

func TestAListOfPathsKeepsItsURLsWhole(t *testing.T) {
	if got := strings.Join(splitPaths("/a:s3://b/c:d/e://f:s3://g"), " "); got != "/a s3://b/c d/e //f s3://g" {
		t.Errorf("got %q", got)
	}
}
