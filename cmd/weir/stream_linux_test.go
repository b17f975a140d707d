package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/external/childtest"
)

var streamKills = flag.Int("stream-kills", 3, "how often each stream is killed")

// A site is a working folder for several runs of the command, with a source in in/.
type site struct {
	t   *testing.T
	dir string
}

func newSite(t *testing.T) site {
	s := site{t, t.TempDir()}
	must(t, os.Mkdir(s.dir+"/in", 0o777))
	return s
}

func (s site) weir(args ...string) *process {
	p := weir(s.t, args...)
	p.Dir = s.dir
	return p
}

func (s site) stream(args ...string) *process {
	return s.weir(append([]string{"stream", "--source", "in/*.csv", "--checkpoint", "state", "--settle", "0"}, args...)...)
}

func (s site) query(text string) string {
	return s.weir("sql", "--format", "csv", "-c", text).end(0).stdout.String()
}

// arrive keeps other tests from starting a process meanwhile, which would inherit the open file.
func (s site) arrive(name, content string) {
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	must(s.t, os.WriteFile(filepath.Join(s.dir, "in", name), []byte(content), 0o666))
}

func TestAStreamThatIsKilledEndsAsAnUndisturbedOne(t *testing.T) {
	t.Parallel()
	const filesPerKill = 4
	// Neither statement could be run twice on a batch without that showing.
	for name, c := range map[string]struct{ table, statement string }{
		"no key": {"k int, n bigint", "INSERT INTO t SELECT * FROM batch"},
		"keyed": {"k int PRIMARY KEY, n bigint", `MERGE INTO t USING (SELECT k, sum(n) AS n FROM batch GROUP BY k) b ON t.k = b.k
			WHEN MATCHED AND b.n % 11 = 0 THEN DELETE
			WHEN MATCHED THEN UPDATE SET n = (3 * t.n + b.n) % 1000003
			WHEN NOT MATCHED THEN INSERT VALUES (b.k, b.n)`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			random, calm, killed := rand.New(rand.NewPCG(6, 6)), newSite(t), newSite(t)
			args := []string{"--once", "--max-files", "1", "--sql", c.statement}
			calm.query("CREATE TABLE t (" + c.table + ")")
			killed.query("CREATE TABLE t (" + c.table + ")")
			for kills, files := 0, 0; kills < *streamKills; {
				for range filesPerKill {
					rows := []string{"k,n"}
					for range 200 {
						rows = append(rows, fmt.Sprint(random.IntN(300), ",", random.IntN(1000)))
					}
					files++
					calm.arrive(fmt.Sprintf("%05d.csv", files), strings.Join(rows, "\n"))
					killed.arrive(fmt.Sprintf("%05d.csv", files), strings.Join(rows, "\n"))
				}
				started := time.Now()
				calm.stream(args...).end(0)
				p, moment := killed.stream(args...), rand.N(time.Since(started))
				must(t, p.Start())
				time.Sleep(moment)
				must(t, p.Process.Kill())
				if err := p.Wait(); p.ProcessState.ExitCode() < 0 {
					kills++
				} else if err != nil {
					t.Fatalf("%v: %s", err, &p.stderr)
				}
			}
			killed.stream(args...).end(0)
			const all = "SELECT * FROM t ORDER BY k, n"
			if got, want := killed.query(all), calm.query(all); got != want || strings.Count(want, "\n") < 100 {
				t.Errorf("the tables differ: %d lines, and %d undisturbed", strings.Count(got, "\n"), strings.Count(want, "\n"))
			}
		})
	}
}

func TestASignalStopsAStreamWithStatusZero(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.arrive("a.csv", "n\n1\n")
	interrupt := func(script, grace string, signal syscall.Signal) *process {
		child := childtest.Write(t, script)
		p := s.stream("--foreach-batch", child.Path, "--grace", grace)
		p.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		must(t, p.Start())
		child.AwaitWedged(t, 1)
		must(t, syscall.Kill(-p.Process.Pid, signal)) // as a terminal does
		defer child.AwaitGone(t)
		return p.end(0)
	}
	interrupt(childtest.Wedged["ignores signals"], "50ms", syscall.SIGTERM).complains("without finishing batch 1")
	interrupt(`sed '/^\["end",1/q' >/dev/null; wedged; sleep 0.2; echo '["ack",1]'`, "1m", syscall.SIGINT)
	s.arrive("b.csv", "n\n2\n")
	s.arrive("c.csv", "n\n3\n")
	s.stream("--once", "--max-files", "1", "--format", "csv").end(0).prints("n\n2\n3\n")
}

func TestRepeatedSignalsEndAStreamWithStatusZeroToo(t *testing.T) {
	t.Parallel()
	s, child := newSite(t), childtest.Write(t, childtest.Wedged["ignores signals"])
	s.arrive("a.csv", "n\n1\n")
	p := s.stream("--foreach-batch", child.Path, "--grace", "1m")
	must(t, p.Start())
	child.AwaitWedged(t, 1)
	go func() {
		for p.Process.Signal(syscall.SIGTERM) == nil {
			time.Sleep(20 * time.Millisecond)
		}
	}()
	p.end(0).complains("a second signal")
	child.AwaitGone(t)
}

func TestAStreamsErrors(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.arrive("a.csv", "n\n1\n")
	s.stream("--protocol", "xml").end(2).complains("xml")
	s.stream("--sql", "-- a comment\nSELECT m FROM batch").end(1).complains("in/a.csv").complains("at --sql:2:8")
}

func examplePath(t *testing.T, name string) string {
	path, err := filepath.Abs("../../examples/" + name)
	must(t, err)
	return path
}

func TestThePythonSink(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("python3 is not installed")
	}
	t.Parallel()
	s := newSite(t)
	s.arrive("a.csv", "n,s\n1,é\n2,[x]\n")
	s.arrive("b.csv", "n,s\n3,\n")
	s.stream("--once", "--max-files", "1", "--foreach-batch", examplePath(t, "sink.py"), "--arg", "out").end(0)
	const want = "n,s,filename\n1,é,out/batch-000001.jsonl\n2,[x],out/batch-000001.jsonl\n3,,out/batch-000002.jsonl\n"
	if got := s.query("SELECT * FROM read_json('out', filename => true)"); got != want {
		t.Errorf("the sink wrote\n%s", got)
	}
}

func TestTheDebeziumExampleGivesOneTableInAnyOrder(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ order, maxFiles string }{{"123", "1"}, {"213", "1"}, {"321", "1"}, {"123", "3"}} {
		s := newSite(t)
		for place, file := range c.order {
			events, err := os.ReadFile(examplePath(t, "debezium/changes/00"+string(file)+".jsonl"))
			must(t, err)
			s.arrive(fmt.Sprint(place, ".jsonl"), string(events))
		}
		p := s.weir("in", "--once", "--settle", "0", "--max-files", c.maxFiles).with("PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH"))
		p.Path = examplePath(t, "debezium/run.sh")
		p.end(0)
		if got := s.query("SELECT * FROM customers ORDER BY id"); got != "id,name,email\n1,Ada L.,ada@example.org\n3,Cyrus,cyrus@example.com\n" {
			t.Errorf("%v gave\n%s", c, got)
		}
	}
}

func TestAServerResumesTheStreamsThatWereNotStopped(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	serve := func() *server {
		return startServer(t, "serve", "--warehouse", s.dir+"/tables", "--allow-path", s.dir+"/in")
	}
	awaitRows := func(at *server, rows string) {
		at.await("the table has "+rows, func() bool {
			_, answer := at.call(http.MethodPost, "/v1/sql?format=csv", "SELECT * FROM t ORDER BY 1, 2")
			return strings.Join(strings.Fields(answer)[1:], " ") == rows
		})
	}
	s.arrive("1.csv", "n\n1\n")
	first := serve()
	client := s.weir("stream", "--server", first.url, "--token", clientToken, "--source", s.dir+"/in", "--checkpoint", "stopped", "--settle", "0",
		"-c", "CREATE TABLE t (n int, stream text)", "--sql", "INSERT INTO t SELECT n, $name FROM batch", "--param", "name=stopped")
	must(t, client.Start())
	first.awaitLog("stream started")
	awaitRows(first, "1,stopped")
	must(t, client.Process.Signal(syscall.SIGINT))
	client.end(0)
	kept := fmt.Sprintf(`{"name": "kept", "source": %q, "sql": "INSERT INTO t SELECT n, 'kept' FROM batch", "settle": "0s"}`, s.dir+"/in")
	if status, answer := first.call(http.MethodPost, "/v1/streams", kept); status != http.StatusCreated {
		t.Fatal(answer)
	}
	first.drain()
	s.arrive("2.csv", "n\n2\n")
	second := serve()
	awaitRows(second, "1,kept 1,stopped 2,kept")
	second.kill()
	s.arrive("3.csv", "n\n3\n")
	third := serve()
	awaitRows(third, "1,kept 1,stopped 2,kept 3,kept")
	if _, answer := third.call(http.MethodGet, "/v1/streams/stopped", ""); !strings.Contains(answer, `"state":"stopped"`) || !strings.Contains(answer, `"last_batch":1`) {
		t.Errorf("the stream that was stopped is %s", answer)
	}
	third.drain()
}
