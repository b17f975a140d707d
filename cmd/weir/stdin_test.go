package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

// sample returns a file in the given format, with the numbers up to 40,000 in a column n.
func sample(t *testing.T, format string) (path, content string) {
	p := weir(t, "sql", "-c", "COPY (SELECT n FROM generate_series(1, 40000) t(n)) TO 'sample' (FORMAT '"+format+"')").end(0)
	path = filepath.Join(p.Dir, "sample")
	data, err := os.ReadFile(path)
	must(t, err)
	return path, string(data)
}

func TestStandardInputIsASource(t *testing.T) {
	for _, format := range []string{"parquet", "csv", "json", "arrow"} {
		_, content := sample(t, format)
		spill := t.TempDir()
		weir(t, "sql", "--format", "csv", "--spill-dir", spill,
			"-c", "SELECT sum(n) FROM read_"+format+"('-') JOIN read_"+format+"('/dev/stdin') b USING (n)",
			"-c", "SELECT count(*) FROM read_"+format+"('-')").
			input(content).end(0).prints("sum\n800020000\ncount\n40000\n")
		wantEmpty(t, spill)
	}
}

func TestRedirectedFilesAndNamedPipes(t *testing.T) {
	path, content := sample(t, "parquet")
	file, err := os.Open(path)
	must(t, err)
	defer func() { must(t, file.Close()) }()
	p := weir(t, "sql", "--format", "csv", "-c", "SELECT count(*) FROM '-' JOIN 'pipe' USING (n)", "-c", "SELECT * FROM './pipe'")
	p.Stdin = file
	must(t, syscall.Mkfifo(filepath.Join(p.Dir, "pipe"), 0o600))
	must(t, p.Start())
	must(t, os.WriteFile(filepath.Join(p.Dir, "pipe"), []byte(content), 0o600))
	p.end(1).prints("count\n40000\n").complains("has been read under another name")
}

func TestStandardInputIsNotBothScriptAndData(t *testing.T) {
	for _, args := range [][]string{{"sql"}, {"sql", "-f", "-"}, {"sql", "-f", "/dev/stdin"}} {
		weir(t, args...).input("SELECT * FROM read_csv('-');").end(1).complains("because the statements come from it")
	}
}

func TestASilentStandardInputDoesNotOutlastATimeout(t *testing.T) {
	p := weir(t, "sql", "-c", "SET statement_timeout = '50ms'", "-c", "SELECT * FROM read_csv('-')")
	p.startPiped()
	p.end(1).complains("timeout")
}
