package pgwire

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/testtool"
)

// Debian's packages put the drivers here.
const (
	systemPython = "/usr/bin/python3"
	jdbcJar      = "/usr/share/java/postgresql.jar"
)

// command runs a client with libpq's variables.
func (n *node) command(program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(n.ctx, testtool.Need(n.t, program), args...)
	command.Dir = n.t.TempDir()
	command.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + command.Dir, "LC_ALL=C.UTF-8", "ENDLESS=" + endless,
		"PGHOST=" + n.host, "PGPORT=" + n.port, "PGUSER=ann", "PGDATABASE=any", "PGPASSWORD=" + token,
	}
	return command
}

func script(t *testing.T, name string) string {
	path, err := filepath.Abs(filepath.Join("testdata", name))
	must(t, err)
	return path
}

func wantPassed(t *testing.T, command *exec.Cmd) {
	if output, err := command.CombinedOutput(); err != nil || !strings.HasSuffix(string(output), "passed\n") {
		t.Errorf("%v:\n%s", err, output)
	}
}

func TestPsql(t *testing.T) {
	input, err := os.Open(script(t, "psql.sql"))
	must(t, err)
	defer func() { _ = input.Close() }()
	command := start(t).command("psql", "--no-psqlrc", "--echo-all")
	command.Stdin = input
	got, err := command.CombinedOutput()
	must(t, err)
	want, err := os.ReadFile(script(t, "psql.out"))
	must(t, err)
	if got = regexp.MustCompile(`(?m) +$`).ReplaceAll(got, nil); string(got) != string(want) {
		t.Errorf("psql printed, unlike testdata/psql.out:\n%s", got)
	}
}

func TestPsqlCancelsOnInterrupt(t *testing.T) {
	n := start(t)
	var output strings.Builder
	command := n.command("psql", "--no-psqlrc", "--command", endless)
	command.Stderr = &output
	must(t, command.Start())
	n.await("the query runs", func() bool { return len(n.cluster.Coordinator.Queries().Active()) == 1 })
	must(t, command.Process.Signal(syscall.SIGINT))
	if err := command.Wait(); !strings.Contains(output.String(), "canceling statement due to user request") {
		t.Errorf("%v: %s", err, &output)
	}
}

func TestPythonDrivers(t *testing.T) {
	for module, client := range map[string]string{"psycopg2": "client.py", "psycopg": "client.py", "asyncpg": "asyncpg_client.py"} {
		t.Run(module, func(t *testing.T) {
			n := start(t)
			if n.command(systemPython, "-c", "import "+module).Run() != nil {
				testtool.Missing(t, module)
			}
			wantPassed(t, n.command(systemPython, script(t, client), module))
		})
	}
}

func TestJDBC(t *testing.T) {
	if _, err := os.Stat(jdbcJar); err != nil {
		testtool.Missing(t, jdbcJar)
	}
	wantPassed(t, start(t).command("java", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Duser.timezone=Europe/Berlin", "-cp", jdbcJar, script(t, "Client.java")))
}
