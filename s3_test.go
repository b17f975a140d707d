package weir_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/storage/s3/s3test"
	"github.com/weirdb/weir/memory"
)

func TestCopyToABucketAndReadBack(t *testing.T) {
	server, engine := s3test.Start(t), open(t, roomy)
	const rows = "COPY (SELECT n, n % 3 AS k FROM generate_series(1, 1000) t(n)) TO '" + s3test.URL
	for target, source := range map[string]string{
		"/one.parquet'": "/one.parquet'", "/one.csv.gz'": "/one.csv.gz'", "/one.jsonl'": "/*.jsonl'", "/one.arrow'": "/one.arrow'",
		"/parts' (FORMAT parquet, PARTITION_BY (k))": "/parts/**/*.parquet'",
	} {
		wantAnswer(t, engine, "", rows+target)
		wantAnswer(t, engine, "166833", "SELECT sum(n) FROM '"+s3test.URL+source+" WHERE k = 0")
	}
	before := len(server.Objects())
	server.Next(s3test.Complete, s3test.Fail(http.StatusForbidden, "AccessDenied"))
	got := answer(engine, rows+"/failed' (FORMAT parquet, PARTITION_BY (k))")
	if !strings.Contains(got, "cannot write "+s3test.URL+"/failed/k=") || len(server.Objects()) != before || server.Uploads() > 0 {
		t.Errorf("a failed copy gave %q, and left %d objects and %d uploads", got, len(server.Objects())-before, server.Uploads())
	}
	if got := answer(engine, "SELECT * FROM 'gs://bucket/one.parquet'"); !strings.Contains(got, "gs:// paths are not supported") {
		t.Errorf("got %q", got)
	}
}

func TestSmallObjectsAreFetchedSeveralAtOnce(t *testing.T) {
	server, engine := s3test.Start(t), open(t, roomy)
	for _, name := range []string{"parquet", "csv", "jsonl", "arrow"} {
		folder := "'" + s3test.URL + "/" + name + "'"
		wantAnswer(t, engine, "", "COPY (SELECT n, n AS k FROM generate_series(1, 4) t(n)) TO "+folder+" (FORMAT "+name+", PARTITION_BY (k))")
		// No object is sent until all four have been asked for.
		asked, all := 0, make(chan struct{})
		server.Inject(func(r *http.Request) s3test.Fault {
			if s3test.KindOf(r) != s3test.Get {
				return nil
			}
			if asked++; asked == 4 {
				close(all)
			}
			return func(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
				select {
				case <-all:
				case <-r.Context().Done():
					t.Errorf("%s was given up before the other files were asked for", r.URL.Path)
				}
				healthy.ServeHTTP(w, r)
			}
		})
		wantAnswer(t, engine, "10", "SELECT sum(n) FROM read_"+strings.TrimSuffix(name, "l")+"("+folder+", hive_partitioning => false)")
		server.Inject(nil)
	}
}

func TestTheCacheAnswersARepeatedQueryUntilASortNeedsItsMemory(t *testing.T) {
	server, engine := s3test.Start(t), open(t, memory.LimitFor(24<<20))
	const path = "'" + s3test.URL + "/t.parquet'"
	write := func(first string) {
		wantAnswer(t, engine, "", "COPY (SELECT n + "+first+" AS n FROM generate_series(0, 399999) t(n)) TO "+path)
	}
	fetches := func(want string) bool {
		server.Requests()
		wantAnswer(t, engine, want, "SELECT sum(n) FROM "+path)
		return server.Requests()[s3test.Get] > 0
	}
	if write("0"); !fetches("79999800000") || fetches("79999800000") {
		t.Error("only the first query should fetch data")
	}
	if write("1"); !fetches("80000200000") || fetches("80000200000") {
		t.Error("a changed object should be fetched again, once")
	}
	sorted := query(t, engine, "SELECT n, n + 1, n + 2 FROM generate_series(1, 1000000) t(n) ORDER BY n % 1000, n")
	if count, err := drain(sorted); count != 1000000 {
		t.Fatalf("the sort gave %d rows, %v", count, err)
	}
	if !fetches("80000200000") {
		t.Error("the cache kept its memory through a sort that is larger than the pool")
	}
}
