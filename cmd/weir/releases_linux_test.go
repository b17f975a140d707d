package main

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// releasesFolder has a folder for each release, with what that release stored, a script to run on it, and the script's output.
const releasesFolder = "../../testdata/releases"

var writeRelease = flag.String("write-release", "", "store the test data of the release with this name; it needs to write in /var/lib")

// A release is a folder that holds a warehouse, the files of a stream and its checkpoint.
type release struct {
	t   *testing.T
	dir string
}

func copyRelease(t *testing.T, from string) release {
	r := release{t, t.TempDir()}
	must(t, os.CopyFS(r.dir, os.DirFS(from)))
	r.dateArrivals()
	return r
}

// dateArrivals gives the stream's files the time that the checkpoints know, which git does not keep.
func (r release) dateArrivals() {
	paths, err := filepath.Glob(r.path("in/*"))
	must(r.t, err)
	for _, path := range paths {
		must(r.t, os.Chtimes(path, time.Time{}, time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)))
	}
}

func (r release) path(name string) string { return filepath.Join(r.dir, name) }

func (r release) read(name string) string {
	text, err := os.ReadFile(r.path(name))
	must(r.t, err)
	return string(text)
}

func (r release) write(name, text string) { must(r.t, os.WriteFile(r.path(name), []byte(text), 0o644)) }

func (r release) arrive(n int) {
	r.write(fmt.Sprintf("in/%d.csv", n), fmt.Sprintf("n,word\n%d,first\n%d,second\n", 10*n, 10*n+1))
	r.dateArrivals()
}

func (r release) weir(args ...string) *process {
	p := weir(r.t, append(args, "--warehouse=warehouse", "--format=jsonl", "--threads=1")...)
	p.Dir = r.dir
	return p
}

func (r release) stream(statement string) *process {
	return r.weir("stream", "--source=in/*.csv", "--checkpoint=checkpoint", "--once", "--max-files=1", "--sql", statement)
}

func (r release) serve() *server {
	return startServer(r.t, "serve", "--warehouse", r.path("warehouse"), "--allow-path", r.path("in"))
}

func (r release) check() *process {
	return r.weir("sql", "-f", "check.sql", "--param", "first_snapshot="+r.read("first-snapshot"))
}

const intoEvents = "INSERT INTO events SELECT * FROM batch"

func eachRelease(t *testing.T, test func(t *testing.T, folder string)) {
	outputs, _ := filepath.Glob(releasesFolder + "/*/check.jsonl")
	if len(outputs) == 0 {
		t.Fatal("there is no release to open")
	}
	for _, output := range outputs {
		t.Run(filepath.Base(filepath.Dir(output)), func(t *testing.T) { test(t, filepath.Dir(output)) })
	}
}

func TestEveryReleasesWarehouseIsReadAndWritten(t *testing.T) {
	eachRelease(t, func(t *testing.T, folder string) {
		r := copyRelease(t, folder)
		r.check().end(0).prints(r.read("check.jsonl"))
		r.weir("sql", "-c", "INSERT INTO orders (region, id) VALUES ('too long', 99)").end(1).complains("too long")
	})
}

// Each stream has done files 1 and 2. The command's has also committed file 3, which its checkpoint does not know.
func TestEveryReleasesStreamsResume(t *testing.T) {
	const each = "SELECT string_agg(n::text, ' ' ORDER BY n) AS n FROM "
	const once = "10 11 20 21 30 31 40 41"
	eachRelease(t, func(t *testing.T, folder string) {
		r := copyRelease(t, folder)
		r.arrive(4)
		if warnings := r.stream(intoEvents).end(0).stderr.String(); warnings != "" {
			t.Errorf("the stream warns: %s", warnings)
		}
		r.weir("sql", "-c", each+"events").end(0).prints(`{"n":"` + once + `"}` + "\n")

		// A server's record names its source in full, so it moves as an operator would move it.
		const record = "warehouse/streams/served/stream.json"
		r.write(record, strings.Replace(r.read(record), neutralFolder(filepath.Base(folder)), r.dir, 1))
		s := r.serve()
		s.await("it has the new files", func() bool { return strings.Contains(s.answer(each+"served"), "41") })
		s.drain()
		r.weir("sql", "-c", each+"served").end(0).prints(`{"n":"` + once + `"}` + "\n")
	})
}

func TestWhatALaterReleaseStoredIsRefusedAndLeftAlone(t *testing.T) {
	const later, userVersionAt = 99, 63 // the last byte of that field in SQLite's header
	inSQLite := func(data []byte) []byte { data[userVersionAt] = later; return data }
	inJSON := func(old, replacement string) func([]byte) []byte {
		return func(data []byte) []byte {
			return bytes.Replace(data, []byte(old), fmt.Appendf(nil, replacement, later), 1)
		}
	}
	inProperties := inJSON(`"weir.format-version":"1"`, `"weir.format-version":"%d"`)
	statement := func(text string) func(release) string {
		return func(r release) string { return r.weir("sql", "-c", text).end(1).stderr.String() }
	}
	for _, c := range []struct {
		glob    string
		edit    func([]byte) []byte
		refusal func(release) string
	}{
		{"warehouse/catalog.db", inSQLite, statement("SELECT * FROM orders")},
		{"warehouse/catalog.db", inSQLite, statement("CREATE TABLE t (a int)")},
		{"warehouse/orders-*/metadata/*.json", inProperties, statement("DELETE FROM orders")},
		{"warehouse/views/metadata/*.json", inProperties, statement("SELECT * FROM revenue")},
		{"checkpoint/checkpoint.db", inSQLite, func(r release) string { return r.stream(intoEvents).end(1).stderr.String() }},
		{"warehouse/streams/served/stream.json", inJSON(`"format":1`, `"format":%d`), func(r release) string {
			s := r.serve()
			_, status := s.call(http.MethodGet, "/v1/streams/served", "")
			s.drain()
			return status
		}},
	} {
		r := copyRelease(t, releasesFolder+"/1")
		paths, _ := filepath.Glob(r.path(c.glob))
		for _, path := range paths {
			data, err := os.ReadFile(path)
			must(t, err)
			must(t, os.WriteFile(path, c.edit(data), 0o644))
		}
		before := r.files()
		if refusal := c.refusal(r); !strings.Contains(refusal, fmt.Sprintf(" %d, and this weir knows", later)) {
			t.Errorf("a later %s gives %q", c.glob, refusal)
		}
		if !maps.Equal(before, r.files()) {
			t.Errorf("a later %s was changed", c.glob)
		}
	}
}

func (r release) files() map[string]string {
	files := map[string]string{}
	must(r.t, fs.WalkDir(os.DirFS(r.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = r.read(name)
		}
		return err
	}))
	return files
}

// neutralFolder is where a release's data is written, since Iceberg's metadata records the place.
func neutralFolder(name string) string { return "/var/lib/weir-release-" + name }

// commitUnmarked leaves the third batch as a crash just after its commit would: in the table, and only recorded in the checkpoint.
func (r release) commitUnmarked() {
	const checkpoint = "checkpoint/checkpoint.db"
	endless := &server{process: r.stream("INSERT INTO events SELECT count(*), 'never' FROM batch, generate_series(1, 1000000000000000) t(k) WHERE k % 7 > n")}
	must(r.t, endless.with("WEIR_GRACE=0").Start())
	endless.await("it records the batch", func() bool {
		log, _ := os.ReadFile(r.path(checkpoint + "-wal"))
		return bytes.Contains(log, []byte(`"recorded":{"id":3`))
	})
	endless.drain()
	recorded := r.read(checkpoint)
	r.stream(intoEvents).end(0)
	r.write(checkpoint, recorded)
}

func TestWriteRelease(t *testing.T) {
	if *writeRelease == "" {
		t.Skip("it runs only with -write-release")
	}
	scripts, r := release{t, releasesFolder}, release{t, neutralFolder(*writeRelease)}
	must(t, os.Mkdir(r.dir, 0o755))
	defer func() { must(t, os.RemoveAll(r.dir)) }()
	must(t, os.Mkdir(r.path("in"), 0o755))
	r.weir("sql").input(scripts.read("write.sql")).end(0)

	r.arrive(1)
	r.arrive(2)
	r.stream(intoEvents).end(0)
	s := r.serve()
	s.decode(http.MethodPost, "/v1/streams", fmt.Sprintf(`{"name": "served", "source": %q, "sql": "INSERT INTO served SELECT * FROM batch"}`, r.path("in/*.csv")), new(any))
	s.await("it has the files", func() bool { return s.answer("SELECT count(*) AS n FROM served") == "n\n4\n" })
	r.write("first-snapshot", linesOf(s.answer("SELECT snapshot_id FROM snapshots('orders') WHERE row_count > 0 ORDER BY committed_at LIMIT 1"))[1])
	s.drain()
	r.arrive(3)
	r.commitUnmarked()

	r.write("check.sql", scripts.read("check.sql"))
	r.write("check.jsonl", copyRelease(t, r.dir).check().end(0).stdout.String())
	must(t, os.CopyFS(scripts.path(*writeRelease), os.DirFS(r.dir))) // which overwrites nothing
}
