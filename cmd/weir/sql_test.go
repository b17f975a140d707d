package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const endless = "SELECT n FROM generate_series(1, 1000000000000000) t(n)"

func TestFormats(t *testing.T) {
	const query = `SELECT 1 AS n, NULL::text AS a, '' AS b, 'x,"y"' AS c, true AS d`
	const object = `{"n":1,"a":null,"b":"","c":"x,\"y\"","d":true}`
	for format, want := range map[string]string{
		"csv":   "n,a,b,c,d\n" + `1,,"","x,""y""",true` + "\n",
		"jsonl": object + "\n",
		"json":  "[\n" + object + "\n]\n",
		"table": " n | a    | b | c     | d\n---+------+---+-------+------\n 1 | NULL |   | x,\"y\" | true\n(1 row)\n",
	} {
		weir(t, "sql", "--format", format, "-c", query).end(0).prints(want)
	}
}

func TestScriptsComeFromFlagsFilesAndStandardInput(t *testing.T) {
	const script = "-- first; a comment\nCREATE TEMP VIEW v AS SELECT ';' AS a;\nSET threads = 1;;\nCOPY (SELECT * FROM v) TO 'v.csv';\nSELECT * FROM v"
	path := filepath.Join(t.TempDir(), "script.sql")
	must(t, os.WriteFile(path, []byte(script), 0o600))
	for _, args := range [][]string{{"-c", script}, {"-f", path}, {"-f", "-"}, {}} {
		p := weir(t, append([]string{"sql", "--format", "csv"}, args...)...).input(script).end(0).prints("a\n;\n")
		if written, err := os.ReadFile(filepath.Join(p.Dir, "v.csv")); err != nil || !strings.HasSuffix(string(written), ";\n") {
			t.Errorf("COPY wrote %q, %v", written, err)
		}
	}
	weir(t, "sql", "--format=csv", "-c", "CREATE TEMP VIEW v AS SELECT 1 AS a", "-c", "SELECT * FROM v").end(0).prints("a\n1\n")
	weir(t, "sql", "-c", "").input("SELECT 1").end(0).prints("")
}

func TestVariablesGiveWayToFlags(t *testing.T) {
	variables := []string{"WEIR_FORMAT=csv", "WEIR_THREADS=3", "WEIR_PARAM=a=x;y,z", "WEIR_MEMORY=", "WEIR_WAREHOUSE=tables"}
	p := weir(t, "sql", "-c", "SHOW threads; SELECT $a AS a").with(variables...).end(0).prints("threads\n3\na\n\"x;y,z\"\n")
	wantEmpty(t, p.Dir)
	weir(t, "sql", "--threads", "5", "--format", "jsonl", "-c", "SHOW threads").with(variables...).end(0).prints(`{"threads":"5"}` + "\n")
	weir(t, "sql", "--param", `a=\,`, "-c", "SELECT $a AS a").with(variables...).end(0).prints("a\n\"\\,\"\n")
	weir(t, "sql", "-c", "SELECT 1").with("WEIR_MEMORY=1MiB").end(1).complains("--memory")
	weir(t, "sql", "-c", "SELECT 1").with("WEIR_SPILL_LIMIT=lots").end(2).complains("lots")
}

func TestParametersStayText(t *testing.T) {
	weir(t, "sql", "--format", "csv", "--param", "1=41", "--param", "day=2024-02-28", "--param", "s=a='; SELECT 1 --",
		"-c", "SELECT $1 + 1 AS n, $day::date + 1 AS d, :s AS s").end(0).prints("n,d,s\n42,2024-02-29,a='; SELECT 1 --\n")
}

func TestWrongUsage(t *testing.T) {
	for complaint, args := range map[string][]string{
		"sql":           {},
		"seql":          {"seql"},
		"--nonsense":    {"sql", "--nonsense"},
		"--memory":      {"sql", "--memory", "plenty"},
		"--threads":     {"sql", "--threads", "0"},
		"--warehouse":   {"sql", "--warehouse"},
		"--command":     {"sql", "-c"},
		"--spill-limit": {"sql", "--spill-limit=-1"},
		"--spill-dir":   {"sql", "--spill-dir", binary},
		"--format":      {"sql", "--format", "xml"},
		"--param":       {"sql", "--param", "name"},
		"absent.sql":    {"sql", "-f", "absent.sql"},
		"together":      {"sql", "-c", "SELECT 1", "-f", "-"},
	} {
		weir(t, args...).input("SELECT 1").end(2).prints("").complains(complaint)
	}
}

func TestHelpAndVersion(t *testing.T) {
	for want, args := range map[string][]string{"WEIR_SPILL_DIR": {"sql", "--help"}, "weir ": {"version"}} {
		if got := weir(t, args...).end(0).stdout.String(); !strings.Contains(got, want) {
			t.Errorf("%q printed %q", args, got)
		}
	}
}

func TestAScriptStopsAtItsFirstFailure(t *testing.T) {
	weir(t, "sql", "--format", "csv").input("SELECT 1 AS a;\n\nSELECT '日本',\n\t'語', nime FROM (SELECT 1 AS name) t;\nSELECT 2;").
		end(1).prints("a\n1\n").complains(`error: column "nime" does not exist
  at <stdin>:4:7
  4 |     '語', nime FROM (SELECT 1 AS name) t
    |           ^
hint: did you mean "name"?
`)
	weir(t, "sql", "-c", "\nSELECT 1 / n FROM generate_series(0, 1) t(n)").end(1).prints("").
		complains("error: division by zero\n  in the statement at <command>:2\n")
}

func TestHugeStatementsAreRefusedBriefly(t *testing.T) {
	for complaint, script := range map[string]string{
		"deep":     "SELECT 1" + strings.Repeat("+1", 200_000),
		"too long": "SELECT '" + strings.Repeat("x", 20<<20) + "'",
	} {
		if p := weir(t, "sql").input(script).end(1).complains(complaint); p.stderr.Len() > 1000 {
			t.Errorf("the error takes %d bytes", p.stderr.Len())
		}
	}
}

func TestAClosedPipeEndsTheRunQuietly(t *testing.T) {
	p := weir(t, "sql", "--format", "csv", "--spill-dir", ".", "-c", endless)
	_, out := p.startPiped()
	if line, err := bufio.NewReader(out).ReadString('\n'); line != "n\n" {
		t.Fatalf("read %q, %v", line, err)
	}
	must(t, out.Close())
	if p.end(0); strings.Contains(p.stderr.String(), "error") {
		t.Errorf("it complained: %s", &p.stderr)
	}
}

func TestSignalsCancel(t *testing.T) {
	for name, statement := range map[string]string{
		"waiting for input": "",
		"computing":         "SELECT count(*) FROM (" + endless + ") s WHERE n % 7 = 1;",
		"on a full pipe":    endless + ";",
		"in a COPY":         "COPY (" + endless + ") TO 'out.parquet';",
	} {
		for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
			t.Run(name+"/"+signal.String(), func(t *testing.T) {
				p := weir(t, "sql", "--format", "csv")
				in, out := p.startPiped()
				_, err := io.WriteString(in, "SELECT 1 AS ready;"+statement)
				must(t, err)
				_, err = bufio.NewReader(out).ReadString('\n')
				must(t, err)
				time.Sleep(200 * time.Millisecond) // lets it reach the state in the test's name
				must(t, p.Process.Signal(signal))
				wantEmpty(t, p.end(1).complains("signal received").Dir)
			})
		}
	}
}

func TestATimeoutEndsAQueryThatNobodyReads(t *testing.T) {
	p := weir(t, "sql", "-c", "SET statement_timeout = '300ms';"+endless)
	p.startPiped()
	p.end(1).complains("statement timeout")
}
