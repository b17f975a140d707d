package main

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/testtool"
)

// Each page's examples run in their order, in one new folder, after docs/setup/PAGE.sh if there is one.
func TestTheManualsExamplesRun(t *testing.T) {
	var ran, parsed atomic.Int64
	t.Cleanup(func() {
		t.Logf("ran %d examples, and only parsed %d", ran.Load(), parsed.Load())
		if ran.Load() == 0 && parsed.Load() == 0 {
			t.Error("no example was found")
		}
	})
	for _, p := range readManual(t) {
		t.Run(strings.ReplaceAll(p.path, "/", "-"), func(t *testing.T) {
			t.Parallel()
			f := newFollower(t, p)
			for _, e := range p.examples {
				switch {
				case e.language == "" || e.language == "go": // output, or an excerpt that another test finds
				case e.language == "sql" && !e.notRun:
					f.run(e.place, "weir sql <<'END_OF_SQL'\n"+e.text+"END_OF_SQL\n")
					ran.Add(1)
				case e.language == "sh" && !e.notRun && callsWeir.MatchString(e.text):
					f.follow(e.place, e.text)
					ran.Add(1)
				default:
					if err := checkSyntax(t, e); err != nil {
						t.Errorf("%s: %v", e.place, err)
					}
					parsed.Add(1)
				}
			}
		})
	}
}

var (
	callsWeir      = regexp.MustCompile(`(?m)^([^#\n]*[ (])?(bin/)?(weir|curl|psql) `)
	backgroundLine = regexp.MustCompile(`(?m)^.* &\n`)
	usualPort      = regexp.MustCompile(`\b(8080|7946|5433)\b`)
	namedTarget    = regexp.MustCompile(`\w+://[\w.-]*(:\d+)?|[a-z0-9][\w.-]*:\d{4,5}\b|-h \S+( -p \d+)?`)
	ownTarget      = regexp.MustCompile(`^((http://)?(127\.0\.0\.1|localhost):|-h 127\.0\.0\.1 -p )(8080|7946|5433)$`)
)

// prelude makes any failure end a script. The command is built already, and the test waits for its servers.
const prelude = `set -euo pipefail
make() { :; }; go() { :; }; docker() { :; }; sleep() { :; }
curl() { command curl --disable --silent --show-error --fail-with-body --noproxy '*' "$@"; }
`

// A follower does as a page says, in a folder that has bin/weir and the examples as a checkout does.
// Its servers take free ports, which then stand in for those that the page names.
type follower struct {
	t           *testing.T
	folder      string
	ports       map[string]string
	coordinator *server
	working     []*server
}

func newFollower(t *testing.T, p manualPage) *follower {
	f := &follower{t: t, folder: t.TempDir(), ports: map[string]string{"8080": "0", "7946": "0", "5433": "0"}}
	must(t, os.Symlink(filepath.Dir(binary), filepath.Join(f.folder, "bin")))
	must(t, os.Symlink(examplePath(t, ""), filepath.Join(f.folder, "examples")))
	setUp := strings.TrimSuffix(strings.Replace(p.path, "docs/", "docs/setup/", 1), ".md") + ".sh"
	if _, err := os.Stat(filepath.Join(checkout, setUp)); err == nil {
		f.follow(setUp, readSource(t, setUp))
	}
	return f
}

// follow runs a script, of which each line that ends in & starts a node.
func (f *follower) follow(place, script string) {
	nodes := backgroundLine.FindAllString(script, -1)
	for i, commands := range backgroundLine.Split(script, -1) {
		if commands != "" {
			f.run(place, commands)
		}
		if i < len(nodes) {
			f.start(place, strings.TrimSuffix(nodes[i], "&\n"))
		}
	}
}

func (f *follower) shell(place, script string) *process {
	for _, program := range []string{"curl", "jq", "psql"} {
		if strings.Contains(script, program+" ") {
			testtool.Need(f.t, program)
		}
	}
	for _, target := range namedTarget.FindAllString(script, -1) {
		if !ownTarget.MatchString(target) {
			f.t.Fatalf("%s names %s, which is no server of this test: mark it with <!-- not run: REASON -->", place, target)
		}
	}
	p := weir(f.t)
	p.Path, p.Dir = testtool.Need(f.t, "bash"), f.folder
	p.Args = []string{"bash", "-c", prelude + usualPort.ReplaceAllStringFunc(script, func(port string) string { return f.ports[port] })}
	p.Env = []string{
		"PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"), "HOME=" + f.folder, "LANG=C.UTF-8", "WEIR_THREADS=2", "WEIR_SPILL_DIR=" + f.t.TempDir(),
		"WEIR_HTTP=" + freePort, "WEIR_GOSSIP=" + freePort, "WEIR_ONCE=true", "WEIR_SETTLE=0",
	}
	p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	p.Cancel = func() error { return syscall.Kill(-p.Process.Pid, syscall.SIGKILL) }
	return p
}

func (f *follower) run(place, script string) {
	if p := f.shell(place, script); p.Run() != nil {
		f.t.Fatalf("%s ended with %v:\n%s\n%.2000s%s", place, p.ProcessState, script, &p.stdout, &p.stderr)
	}
}

func (f *follower) start(place, command string) {
	isWorker := strings.Contains(command, "weir worker ")
	if !isWorker && f.coordinator != nil {
		f.t.Fatalf("%s starts a second coordinator, whose ports the first one holds", place)
	}
	s := launch(f.t, f.shell(place, "exec "+command))
	if !isWorker {
		f.coordinator = s
		f.ports["8080"], f.ports["7946"] = f.portOf(s.http), f.portOf(s.gossip)
		if found := servingPostgres.FindStringSubmatch(s.log.String()); found != nil {
			f.ports["5433"] = f.portOf(found[1])
		}
	}
	if isWorker || strings.Contains(command, "weir serve") {
		f.working = append(f.working, s)
		f.coordinator.awaitWorkers(f.working...)
	}
}

func (f *follower) portOf(address string) string {
	_, port, err := net.SplitHostPort(address)
	must(f.t, err)
	return port
}

func parseScript(script string) error {
	for statements := sql.NewSplitter(strings.NewReader(script)); ; {
		source, err := statements.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		checked, err := sql.Check(source.Text)
		if err != nil {
			return err
		}
		if _, err := sql.Parse(checked); err != nil {
			return err
		}
	}
}

func checkSyntax(t *testing.T, e example) error {
	var checker *exec.Cmd
	switch e.language {
	case "sql":
		return parseScript(e.text)
	case "json":
		return json.Unmarshal([]byte(e.text), new(any))
	case "sh":
		checker = exec.Command(testtool.Need(t, "bash"), "-n")
	case "python":
		checker = exec.Command(testtool.Need(t, "python3"), "-c", "import ast, sys; ast.parse(sys.stdin.buffer.read())")
	default:
		return errors.New("no test knows the language " + e.language)
	}
	checker.Stdin = strings.NewReader(e.text)
	if output, err := checker.CombinedOutput(); err != nil {
		return errors.Join(err, errors.New(string(output)))
	}
	return nil
}
