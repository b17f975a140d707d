package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/storage"
)

// The query joins, groups and sorts about 150 MB.
const (
	spilling = `WITH t AS (SELECT n, repeat('x', 80) || n AS s FROM generate_series(1, 1500000) t(n))
		SELECT a.s, max(b.n) AS n FROM t a JOIN t b USING (s) GROUP BY 1 ORDER BY 2 DESC, 1 OFFSET 1499999`
	spillingAnswer = "x1,1\n"
)

func (p *process) peaksUnder(limit string) *process {
	p.t.Helper()
	bytes, err := bytesize.Parse(limit)
	must(p.t, err)
	peak := p.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10
	if peak <= peakRSS(os.Getpid()) { // the kernel's figure for a child starts from its parent's
		peak = p.seenPeak.Load()
	}
	if peak > bytes {
		p.t.Errorf("the peak RSS is %s under a limit of %s", bytesize.Format(peak), limit)
	}
	return p
}

func (p *process) endsWith(want string) {
	p.t.Helper()
	if got := p.stdout.String(); !strings.HasSuffix(got, want) {
		p.t.Errorf("got %q, want it to end with %q", got, want)
	}
}

func TestASpillingQueryStaysUnderTheLimit(t *testing.T) {
	dir := t.TempDir()
	weir(t, "sql", "--format=csv", "--memory=112MiB", "--spill-dir", dir, "-c", spilling).end(0).peaksUnder("112MiB").endsWith(spillingAnswer)
	wantEmpty(t, dir)
}

func TestTheSpillLimitIsNamed(t *testing.T) {
	weir(t, "sql", "--memory=112MiB", "--spill-limit=2MiB", "-c", spilling).end(1).prints("").complains("--spill-limit").complains("2MiB")
}

func TestARefusalNamesALimitThatWorks(t *testing.T) {
	path := filepath.Join(t.TempDir(), "t.parquet")
	weir(t, "sql", "--param", "path="+path, "-c", "COPY (SELECT n, 'x' || n AS s FROM generate_series(1, 500000) t(n)) TO $path").end(0)
	script := "CREATE TEMP VIEW t AS SELECT * FROM read_parquet($path);" +
		"SELECT a.s, max(b.n) FROM t a JOIN t b USING (s) GROUP BY 1 ORDER BY 2 DESC OFFSET 499999"
	run := func(limit string) *process {
		return weir(t, "sql", "--format=csv", "--param", "path="+path, "--memory", limit, "-c", script)
	}
	for _, tooSmall := range []string{"1MiB", "58MiB", "59MiB"} {
		refusal := run(tooSmall).end(1).prints("").stderr.String()
		named := regexp.MustCompile(`--memory to (\w+)`).FindStringSubmatch(refusal)
		if named == nil {
			t.Fatalf("no size in %q", refusal)
		}
		run(named[1]).end(0).peaksUnder(named[1]).endsWith(spillingAnswer)
	}
}

// openSpillFile waits until the process has a file with data in dir.
func openSpillFile(t *testing.T, pid int, dir string) os.FileInfo {
	for deadline := time.Now().Add(hang); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(descriptor)
			if info, err := os.Stat(descriptor); err == nil && strings.HasPrefix(target, dir+"/") && info.Size() > 0 {
				return info
			}
		}
	}
	t.Fatal("nothing was spilled")
	return nil
}

func TestSpillFilesArePrivateAndDieWithTheProcess(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	p := weir(t, "sql", "--memory=112MiB", "--spill-limit=2GiB", "-c", endless+" ORDER BY n DESC").with("WEIR_SPILL_DIR=" + dir)
	must(t, p.Start())
	if mode := openSpillFile(t, p.Process.Pid, dir).Mode(); mode.Perm()&0o077 != 0 {
		t.Errorf("a spill file has mode %v", mode)
	}
	must(t, p.Process.Kill())
	p.end(-1)
	wantEmpty(t, dir)
}

func TestATmpfsSpillFolderGetsAWarning(t *testing.T) {
	if !storage.IsTmpfs("/dev/shm") {
		t.Skip("/dev/shm is not a tmpfs")
	}
	weir(t, "sql", "--format=csv", "--spill-dir=/dev/shm", "-c", "SELECT 1 AS a").end(0).prints("a\n1\n").complains("tmpfs")
}

func TestAFullOutputIsAFailure(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	if err != nil {
		t.Skip(err)
	}
	p := weir(t, "sql", "-c", "SELECT 1")
	p.Stdout = full
	p.end(1).complains("no space left")
	must(t, full.Close())
}

func TestTheTourSpillsAndStaysUnderItsLimit(t *testing.T) {
	tour, err := filepath.Abs("../../examples/tour.sql")
	must(t, err)
	p := weir(t, "sql", "--memory", "128MiB", "-f", tour)
	output := p.end(0).peaksUnder("128MiB").stdout.String()
	if !regexp.MustCompile(`Aggregate.*spilled=[1-9]`).MatchString(output) || !strings.Contains(output, "750000") {
		t.Errorf("the tour printed\n%s", output)
	}
}

func TestALongStatementIsRefusedInsideTheLimit(t *testing.T) {
	path := filepath.Join(t.TempDir(), "long.sql")
	script, err := os.Create(path)
	must(t, err)
	for i := range 300_000 {
		_, err := fmt.Fprintf(script, "Column_%042d,", i)
		must(t, err)
	}
	must(t, script.Close())
	weir(t, "sql", "--memory=80MiB", "-f", path).end(1).complains("raise --memory").peaksUnder("80MiB")
}
