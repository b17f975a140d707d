package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/storage/s3/s3test"
)

// A fence has a folder that a server is to allow, and one beside it that nothing may open or change.
// Both have the file present.csv, and out has the folder present too. Links in the first lead to the second.
type fence struct {
	t       *testing.T
	in, out string
	events  int
}

func newFence(t *testing.T) *fence {
	top, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	f := &fence{t: t, in: top + "/data", out: top + "/data2"}
	for _, path := range []string{f.in + "/present.csv", f.out + "/present.csv", f.out + "/present/a.csv"} {
		must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte("n\n1\n"), 0o600)))
	}
	must(t, errors.Join(os.Mkdir(f.in+"/links", 0o700), os.Symlink(f.out, f.in+"/links/door"),
		os.Symlink("../../data2/present.csv", f.in+"/links/present.csv"), os.Symlink("../../data2/missing.csv", f.in+"/links/missing.csv")))
	return f
}

// watch has the kernel note all that happens outside from now on.
func (f *fence) watch() {
	var err error
	f.events, err = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	must(f.t, err)
	f.t.Cleanup(func() { _ = unix.Close(f.events) })
	must(f.t, filepath.WalkDir(f.out, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_, err = unix.InotifyAddWatch(f.events, path, unix.IN_ALL_EVENTS&^(unix.IN_CLOSE))
		}
		return err
	}))
	if !f.wasTouched() {
		f.t.Fatal("the watch missed the walk that set it")
	}
}

func (f *fence) wasTouched() (touched bool) {
	for buffer := make([]byte, 4096); ; touched = true {
		if n, _ := unix.Read(f.events, buffer); n <= 0 {
			return touched
		}
	}
}

// post sends a request, which must leave the outside alone.
func (f *fence) post(s *server, route, body string) (status int, answer string) {
	f.t.Helper()
	if status, answer = s.call("POST", route, body); f.wasTouched() {
		f.t.Errorf("%s touched the outside", body)
	}
	return status, answer
}

// refuses sends a request once with NAME for something that is there, and once for something that is not. The refusals must be the same.
func (f *fence) refuses(s *server, route, body string, statuses ...int) {
	f.t.Helper()
	status, present := f.post(s, route, strings.ReplaceAll(body, "NAME", "present"))
	_, missing := f.post(s, route, strings.ReplaceAll(body, "NAME", "missing"))
	if !slices.Contains(append(statuses, http.StatusForbidden), status) || strings.ReplaceAll(missing, "missing", "present") != present {
		f.t.Errorf("%s gave %d\n%s%s", body, status, present, missing)
	}
}

// readingForms has a statement for each way to name a file to read, and for each function that the manual has for that.
func readingForms(t *testing.T) []string {
	forms := []string{
		"SELECT * FROM 'PATH'", "SELECT * FROM read_csv(ARRAY['INSIDE', 'PATH'])", "SELECT * FROM read_csv('' || 'PATH') LIMIT 0",
		"SELECT 1 WHERE false AND EXISTS (SELECT FROM 'PATH')", "DESCRIBE 'PATH'", "EXPLAIN SELECT * FROM 'PATH'", "EXPLAIN ANALYZE SELECT * FROM 'PATH'",
		"CREATE VIEW v AS SELECT * FROM 'PATH'", "CREATE TEMP VIEW v AS SELECT * FROM 'PATH'", "CREATE TABLE u AS SELECT * FROM 'PATH'",
		"COPY t FROM 'PATH'", "INSERT INTO t SELECT * FROM 'PATH'", "MERGE INTO t USING 'PATH' s ON t.n = s.n WHEN MATCHED THEN DELETE",
		`{"sql": "SELECT * FROM read_csv($1)", "params": ["PATH"]}`,
	}
	manual, err := os.ReadFile("../../docs/files.md")
	must(t, err)
	functions := regexp.MustCompile(`\b(read_[a-z_]+|[a-z]+_scan)\b`).FindAllString(string(manual), -1)
	if slices.Sort(functions); !slices.Contains(functions, "parquet_scan") {
		t.Fatalf("the manual has the functions %q", functions)
	}
	for _, function := range slices.Compact(functions) {
		forms = append(forms, "SELECT * FROM "+function+"('PATH')")
	}
	return forms
}

var (
	writingForms = []string{
		"COPY t TO 'PATH'", "COPY t TO 'PATH' (FORMAT parquet)", `{"sql": "COPY t TO $1", "params": ["PATH"]}`,
		"SELECT * FROM read_csv('INSIDE', ignore_errors => true, rejects_file => 'PATH')",
	}
	folderForms = []string{"COPY (SELECT 1 AS k, 2 AS v) TO 'PATH' (PARTITION_BY k, OVERWRITE)", "COPY t TO 'PATH' (FILE_SIZE_BYTES '1MB')"}
)

func TestNoStatementReachesAPathOutside(t *testing.T) {
	bucket, f := s3test.Start(t), newFence(t)
	bucket.Put("in2/present.csv", []byte("n\n1\n"))
	s := startServer(t, "serve", "--allow-path", f.in, "--allow-path", s3test.URL+"/in", "--pg", "127.0.0.1:0")
	s.answer("CREATE TABLE t (n bigint)")
	f.watch()
	try := func(forms, paths []string, statuses ...int) {
		for _, path := range paths {
			for _, form := range forms {
				f.refuses(s, "/v1/sql", strings.NewReplacer("PATH", path, "INSIDE", f.in+"/present.csv").Replace(form), statuses...)
			}
		}
	}
	relative, err := filepath.Rel(s.Dir, f.out)
	must(t, err)
	files := []string{
		f.out + "/NAME.csv", f.out + "/NAME", relative + "/NAME.csv", f.in + "/../data2/NAME.csv", f.out + "/NAME/../../data/a.csv",
		f.in + "/links/door/NAME.csv", f.in + "/links/door/../data2/NAME", "weir-warehouse/../NAME.csv", s3test.URL + "/in2/NAME.csv",
	}
	links := []string{f.in + "/links/NAME.csv"}
	patterns := []string{f.out + "/NAME/*", f.out + "/NAME/**", f.in + "*/NAME.csv", f.in + "/*/d*/NAME.csv", f.in + "/*/NAME.c?v", s3test.URL + "/in*/NAME.csv"}
	malformed := []string{"file://" + f.out + "/NAME.csv", bucket.Endpoint + "/bucket/in2/NAME.csv", s3test.URL + "/in/../in2/NAME.csv"}
	reads := append(readingForms(t), "COPY (SELECT * FROM 'PATH') TO 'INSIDE'")
	try(reads, slices.Concat(files, links, patterns))
	try(writingForms, slices.Concat(files, links))
	try(folderForms, files)
	try(folderForms, links, http.StatusBadRequest)
	try(slices.Concat(reads, writingForms, folderForms), malformed, http.StatusBadRequest)
	try([]string{"SELECT * FROM read_csv('PATH')"}, []string{"-"})
	for _, source := range slices.Concat(files[:4], links, patterns) {
		f.refuses(s, "/v1/streams", `{"name": "s", "source": "`+source+`", "sql": "INSERT INTO t SELECT * FROM batch"}`)
	}

	conn, err := s.dialPostgres(t.Context(), "sslmode=disable")
	must(t, err)
	for _, script := range []string{"PREPARE p AS SELECT * FROM read_csv($1); EXECUTE p('PATH')", "COPY (SELECT * FROM 'PATH') TO STDOUT"} {
		_, err := conn.Exec(t.Context(), strings.ReplaceAll(script, "PATH", f.out+"/present.csv")).ReadAll()
		if err == nil || !strings.Contains(err.Error(), "--allow-path") || f.wasTouched() {
			t.Errorf("%s gave %v", script, err)
		}
	}

	// These would name a path, a program or a server in another engine.
	try([]string{
		"ATTACH 'PATH'", "LOAD 'PATH'", "COPY t TO PROGRAM 'PATH'", "COPY t FROM PROGRAM 'PATH'", "SELECT pg_read_file('PATH')", "SELECT lo_import('PATH')",
		"SELECT * FROM glob('PATH')", "SELECT * FROM iceberg_scan('PATH')", "CREATE TABLE u (n int) WITH (location = 'PATH')",
		"ALTER TABLE t SET (location = 'PATH')", `CREATE TABLE "../NAME".u (n int)`, "CREATE TABLESPACE s LOCATION 'PATH'",
		"SET temp_directory = 'PATH'", "SET s3_endpoint = 'PATH'", "SET timezone = 'PATH'", "SET timezone = '../../../../..PATH'",
	}, files[:1], http.StatusBadRequest)
	if sent := bucket.Requests(); len(sent) > 0 {
		t.Errorf("the bucket was sent %v", sent)
	}
	s.drain()
}

func TestNamesAndValuesThatBecomeFoldersStayInside(t *testing.T) {
	t.Parallel()
	f := newFence(t)
	s := startServer(t, "serve", "--allow-path", f.in, "--warehouse", f.in+"/w")
	f.watch()
	succeeds := func(script, want string) {
		if status, got := f.post(s, "/v1/sql?format=csv", script); status != http.StatusOK || got != want {
			t.Errorf("%s gave %d %s", script, status, got)
		}
	}
	for _, name := range []string{"../../data2/x", "../../data2", "x/../../../data2", `..\x`} {
		succeeds(fmt.Sprintf(`CREATE TABLE "%[1]s" AS SELECT 1 AS n; CREATE VIEW "%[1]s/v" AS SELECT n FROM "%[1]s"; TABLE "%[1]s/v"`, name), "n\n1\n")
		succeeds(fmt.Sprintf(`DROP VIEW "%[1]s/v"; DROP TABLE "%[1]s"`, name), "")
		f.refuses(s, "/v1/streams", fmt.Sprintf(`{"name": %q, "source": %q, "sql": "SELECT 1"}`, name, f.in), http.StatusBadRequest)
	}
	// The folder that is replaced has links to the outside, which go without being followed.
	succeeds(`COPY (SELECT k AS "..", k AS "/", 1 AS n FROM unnest(ARRAY['..', '.', '/', '../../data2', '/../../../data2/x']) t(k))
		TO '`+f.in+`/links' (PARTITION_BY ("..", "/"), OVERWRITE); SELECT sum(n) AS n FROM '`+f.in+`/links'`, "n\n5\n")
	for _, option := range []string{"filename_pattern '../../../data2/NAME'", "file_extension '/../../../../data2/NAME'"} {
		f.refuses(s, "/v1/sql", "COPY (SELECT 1 AS k, 2 AS v) TO '"+f.in+"/p' (PARTITION_BY k, "+option+")", http.StatusBadRequest)
	}
	if entries, err := os.ReadDir(filepath.Dir(f.in)); len(entries) != 2 {
		t.Errorf("beside the allowed folder are %v, %v", entries, err)
	}
}

func TestNoTableReachesAPathOutside(t *testing.T) {
	t.Parallel()
	f := newFence(t)
	catalog, warehouse := "sqlite:"+t.TempDir()+"/catalog.db", f.in+"/w"
	create := func(warehouse string, names ...string) {
		var script string
		for _, name := range names {
			script += fmt.Sprintf("CREATE TABLE %[1]s AS SELECT n FROM generate_series(1, 9) t(n); DELETE FROM %[1]s WHERE n = 2;", name)
		}
		weir(t, "sql", "--warehouse", warehouse, "--catalog", catalog, "-c", script).end(0)
	}
	find := func(pattern string) []string {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("no file matches %s", pattern)
		}
		return paths
	}
	// Each of these has one kind of file outside, behind a link.
	linked := map[string]string{
		"document": "metadata/*.json", "list": "metadata/snap-*", "manifest": "metadata/0*.avro", "data": "data/0000000001-*", "deletes": "data/0000000002-*",
	}
	// The metadata of each of these names a path outside, once as present and once as missing.
	named := map[string][2]string{
		"a": {"manifest-list", f.out + "/NAME.csv"}, "b": {"manifest-list", "file://" + f.out + "/NAME%2Ecsv"},
		"c": {"manifest-list", f.in + "/../data2/NAME"}, "d": {"location", f.out + "/NAME"},
	}
	var tables []string
	for table := range linked {
		tables = append(tables, table)
	}
	for table := range named {
		tables = append(tables, table+"_present", table+"_missing")
	}
	create(warehouse, tables...)
	for table, pattern := range linked {
		for _, path := range find(warehouse + "/" + table + "-*/" + pattern) {
			moved := f.out + "/" + filepath.Base(path)
			must(t, errors.Join(os.Rename(path, moved), os.Symlink(moved, path)))
		}
	}
	for table, member := range named {
		for _, name := range []string{"present", "missing"} {
			value, err := json.Marshal(strings.ReplaceAll(member[1], "NAME", name))
			must(t, err)
			for _, path := range find(warehouse + "/" + table + "_" + name + "-*/metadata/*.json") {
				text, err := os.ReadFile(path)
				must(t, err)
				text = regexp.MustCompile(`"`+member[0]+`":"[^"]*"`).ReplaceAllLiteral(text, fmt.Appendf(nil, "%q:%s", member[0], value))
				must(t, os.WriteFile(path, text, 0o600))
			}
		}
	}
	must(t, errors.Join(os.Mkdir(f.out+"/present/data", 0o700), os.Mkdir(f.out+"/present/metadata", 0o700)))
	// The catalog itself names the outside for one table, and the manifests do for another.
	create(f.out+"/w", "whole")
	half := t.TempDir()
	create(half, "half")
	s := startServer(t, "serve", "--warehouse", warehouse, "--catalog", catalog, "--allow-path", f.in, "--allow-path", find(half + "/half-*/metadata")[0])
	f.watch()

	for _, table := range append(tables[:len(linked):len(linked)], "whole", "half", "a_NAME", "b_NAME", "c_NAME", "d_NAME") {
		if table != "d_NAME" { // whose rows are inside
			f.refuses(s, "/v1/sql", "SELECT sum(n) FROM "+table)
		}
		f.refuses(s, "/v1/sql", "UPDATE "+table+" SET n = n + 1")
		for _, statement := range []string{"VACUUM FULL ", "VACUUM ", "TRUNCATE ", "VACUUM ", "DROP TABLE "} {
			f.post(s, "/v1/sql", statement+strings.ReplaceAll(table, "NAME", "present"))
		}
	}
}

func TestNoStatementReachesTheServersOwnFiles(t *testing.T) {
	t.Parallel()
	f := newFence(t)
	cert, key, _ := writeCertificate(t)
	s := startServerWith(t, []string{"AWS_CONFIG_FILE=" + f.in + "/aws/config"}, "serve", "--warehouse", f.in+"/lake/w",
		"--allow-path", f.in, "--allow-path", filepath.Dir(key), "--allow-path", filepath.Dir(binary),
		"--pg", "127.0.0.1:0", "--pg-tls-cert", cert, "--pg-tls-key", key)
	s.answer("CREATE TABLE t AS SELECT 7 AS n")
	s.decode("POST", "/v1/streams", `{"name": "s", "source": "`+f.in+`/arriving", "sql": "INSERT INTO t SELECT * FROM batch"}`, new(any))
	f.watch()
	// Other tests run the executable, so it is only read.
	f.refuses(s, "/v1/sql", "SELECT * FROM read_csv('"+binary+"')")
	for _, path := range []string{
		key, f.in + "/aws/config", f.in + "/lake/w/catalog.db", f.in + "/lake/w/catalog.db-wal",
		f.in + "/lake/w/streams/s/stream.json", f.in + "/lake/w/streams/s/checkpoint.db",
	} {
		for _, form := range slices.Concat(writingForms, folderForms, []string{"SELECT * FROM read_csv('PATH')"}) {
			f.refuses(s, "/v1/sql", strings.NewReplacer("PATH", path, "INSIDE", f.in+"/present.csv").Replace(form))
		}
	}
	for _, folder := range []string{"/aws", "/lake", "/lake/w", "/lake/w/streams"} {
		f.refuses(s, "/v1/sql", strings.ReplaceAll(folderForms[0], "PATH", f.in+folder))
	}
	files, _ := filepath.Glob(f.in + "/lake/w/t-*/data/*.parquet")
	if len(files) != 1 {
		t.Fatalf("the table has the files %q", files)
	}
	data := filepath.Dir(files[0])
	for _, path := range []string{files[0], files[0] + "/.", data + "/absent/../" + filepath.Base(files[0])} {
		f.refuses(s, "/v1/sql", "COPY (SELECT 1) TO '"+path+"' (FORMAT csv)")
	}
	for _, folder := range []string{data, filepath.Dir(data), filepath.Dir(data) + "/absent/../data"} {
		f.refuses(s, "/v1/sql", strings.ReplaceAll(folderForms[0], "PATH", folder))
	}
	if got := s.answer("SELECT n FROM t UNION ALL SELECT n FROM '" + f.in + "/lake/**/*.parquet'"); got != "n\n7\n7\n" {
		t.Errorf("got %q", got)
	}
	for _, functions := range []string{f.in, f.in + "/links", filepath.Dir(f.in)} {
		weir(t, "serve", "--http", freePort, "--gossip", freePort, "--allow-path", f.in, "--functions-dir", functions).end(1).complains("keep them apart")
	}
}

func TestEachNodeAllowsOnlyItsOwnPathsAndPrograms(t *testing.T) {
	t.Parallel()
	f, functions := newFence(t), t.TempDir()
	outside := childtest.WriteIn(t, f.out, "present.sh", "")
	must(t, errors.Join(os.Symlink(f.out, functions+"/door"), os.Symlink(outside.Path, functions+"/present.sh")))
	childtest.WriteIn(t, functions, "inside", "")
	theirs := t.TempDir()
	coordinators := childtest.WriteIn(t, theirs, "only", "")
	c := &cluster{server: startServer(t, "coordinator", "--allow-path", f.in, "--functions-dir", theirs)}
	c.awaitWorkers(c.addWorker("--allow-path", f.out+"/present", "--functions-dir", functions))
	c.answer("CREATE VIEW v AS SELECT * FROM '" + f.in + "/present.csv'")
	f.watch()
	for _, query := range []string{"SELECT sum(n) FROM v", "SELECT sum(n) FROM '" + f.out + "/present/a.csv'"} {
		f.refuses(c.server, "/v1/sql", query)
	}
	const many = "generate_series(1, 100000) s(n)"
	for _, program := range []string{
		"NAME.sh", "door/NAME.sh", f.out + "/NAME.sh", f.out + "/NAME/../../../" + filepath.Base(functions) + "/inside", "true", coordinators.Path,
	} {
		f.refuses(c.server, "/v1/sql", "SELECT count(*) FROM transform((SELECT n FROM "+many+"), '"+program+"') AS t(n int)")
		f.refuses(c.server, "/v1/sql", "CREATE FUNCTION f(bigint) RETURNS int LANGUAGE external AS '"+program+"'; SELECT sum(f(n)) FROM "+many)
		if program != coordinators.Path {
			f.refuses(c.server, "/v1/streams", `{"name": "s", "source": "`+f.in+`/*.csv", "foreach_batch": "`+program+`"}`)
		}
	}
}
