package stream

import (
	"flag"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/external/childtest"
)

var stops = flag.Int("stops", 4, "how many streams to stop for each kind of wedged child")

var greeting = regexp.MustCompile(`\["weir",.*\n`)

// toSink sends the rows to a child that takes some seconds over each batch.
func (r *rig) toSink(seconds string) {
	r.Program, r.Args = childtest.Write(r.t, childtest.Sink).Path, []string{"sent", seconds}
}

func sentSoFar() string {
	sent, _ := os.ReadFile("sent")
	return strings.NewReplacer(`"`, "", "[", "", "]", "").Replace(oneLine(greeting.ReplaceAllString(string(sent), "")))
}

// sends runs the stream.
func (r *rig) sends(want string) {
	r.t.Helper()
	must(r.t, os.RemoveAll("sent"))
	must(r.t, r.run())
	if got := sentSoFar(); got != want {
		r.t.Errorf("the program got %q, want %q", got, want)
	}
}

func TestAProgramGetsAnUnacknowledgedBatchAgain(t *testing.T) {
	r := newRig(t, "")
	r.write("in/b.csv", "n\n1\n")
	r.Program = childtest.Write(t, "read -r; exit 3").Path
	r.fails("exit status 3")
	r.write("in/a.csv", "n,m\n2,3\n")
	r.toSink("0")
	r.sends("begin,1 {n:1} end,1 begin,2 {n:2,m:3} end,2")
	r.sends("")
}

func TestABatchIsNeverSentAgainWithOtherRows(t *testing.T) {
	r := newRig(t, "")
	r.toSink("0")
	r.write("in/a.csv", "n\n1\n")
	r.crash("in/a.csv", false)
	must(t, os.Remove("in/a.csv"))
	r.fails("in/a.csv is gone")
	r.write("in/a.csv", "n\n22\n")
	r.fails("in/a.csv has changed")
	r.Rebatch = true
	r.sends("begin,2 {n:22} end,2")
}

func TestTheIDOfABadFilesBatchIsSpentOnlyIfTheProgramSawIt(t *testing.T) {
	r := newRig(t, "SELECT 6 / n AS n FROM batch")
	r.toSink("0")
	r.write("in/a.csv", "n\n0\n")
	r.fails("in/a.csv")
	r.write("in/a.csv", "n\n2\n")
	r.sends("begin,1 {n:3} end,1")
	r.write("in/b.csv", "n\n"+strings.Repeat("1\n", 500_000)+"0\n")
	r.Program = childtest.Write(t, "cat >/dev/null; exit").Path
	r.fails("in/b.csv")
	r.write("in/b.csv", "n\n3\n")
	r.toSink("0")
	r.sends("begin,3 {n:2} end,3")
}

func TestASlowBatchIsNotKilledWhileTheStreamIsActive(t *testing.T) {
	r := newRig(t, "")
	r.toSink("0.2")
	r.Grace = new(Duration(20 * time.Millisecond))
	r.write("in/a.csv", "n\n1\n")
	r.sends("begin,1 {n:1} end,1")
}

func TestAResponsiveChildFinishesItsBatchAfterAStop(t *testing.T) {
	r := newRig(t, "SELECT repeat('x', 100) AS s FROM batch, generate_series(1, 200000) t(i)")
	// It holds the query up, with far more to come than any buffer has, until it has been stopped.
	child := childtest.Write(t, `read -r; wedged; sleep 0.2; sed '/^\["end"/q' | wc -l >sent; echo '["ack",1]'`)
	r.Program, r.MaxFiles, r.Grace = child.Path, 1, new(Duration(time.Minute))
	r.write("in/a.csv", "n\n1\n")
	r.write("in/b.csv", "n\n2\n")
	s, stop := r.start("state")
	child.AwaitWedged(t, 1)
	must(t, stop())
	if status := s.Status(); status.LastBatch != 1 || status.Aborts != 0 || sentSoFar() != "200002" {
		t.Errorf("the child got %s lines, and the status is %+v", sentSoFar(), status)
	}
	r.Program, r.Args, r.SQL = "", nil, ""
	r.prints("2 --")
}

func TestAWriteHasTheGracePeriodAndNoMore(t *testing.T) {
	r := intoTable(t)
	for _, c := range []struct {
		rows  string
		grace time.Duration
		want  string
	}{{"1000000000000000", 20 * time.Millisecond, "0"}, {"10000000", time.Minute, "1"}} {
		r.SQL = "INSERT INTO t SELECT max(i % 7) FROM batch, generate_series(1, " + c.rows + ") t(i)"
		r.Grace = new(Duration(c.grace))
		s, stop := r.start("state")
		r.eventually("the query", func() bool { return r.host.Home.Pool().Reserved() > 1<<20 || s.Status().Batches > 0 })
		must(t, stop())
		r.answers("SELECT count(*) FROM t", c.want)
	}
}

// stopWedged stops n streams whose children are wedged, ten at a time, and returns how long the slowest took.
func stopWedged(t testing.TB, script string, n int, grace time.Duration) (slowest time.Duration) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = silent.Close() }()
	host, port, _ := net.SplitHostPort(silent.Addr().String())
	r, child := newRig(t, ""), childtest.Write(t, script)
	r.Program, r.Args, r.Grace, r.host.Warn = child.Path, []string{host, port, "GET /"}, new(Duration(grace)), func(string) {}
	r.write("in/a.csv", "n\n1\n")
	for started := 0; started < n; {
		var stopping sync.WaitGroup
		now := make(chan struct{})
		for end := min(n, started+10); started < end; started++ {
			r.Protocol = []string{"jsonl", "arrow"}[started/2%2]
			r.SQL = fmt.Sprintf("SELECT repeat('x', 100) || i FROM batch, generate_series(1, %d) t(i)", []int{1, 50_000}[started%2])
			s, stop := r.start(fmt.Sprint("state", started))
			stopping.Go(func() {
				<-now
				if err := stop(); err != nil || s.Status().Aborts != 1 || s.ledger.Done.ID != 0 || s.ledger.Recorded.ID != 1 {
					t.Errorf("the stop gave %v, with the status %+v", err, s.Status())
				}
			})
		}
		child.AwaitWedged(t, started)
		stopped := time.Now()
		close(now)
		stopping.Wait()
		slowest = max(slowest, time.Since(stopped))
	}
	child.AwaitGone(t)
	return slowest
}

func TestEveryStopOfAStreamWithAWedgedChildReturns(t *testing.T) {
	for name, script := range childtest.Wedged {
		t.Run(name, func(t *testing.T) { stopWedged(t, script, *stops, 20*time.Millisecond) })
	}
}

func BenchmarkStopWithAWedgedChild(b *testing.B) {
	const grace = 500 * time.Millisecond
	for name, script := range childtest.Wedged {
		b.Run(name, func(b *testing.B) {
			b.ReportMetric(float64((stopWedged(b, script, 100, grace)-grace).Microseconds())/1000, "worst-ms-past-grace")
		})
	}
}

func TestAnArrowSinkGetsAWholeStreamForEachBatch(t *testing.T) {
	r := newRig(t, "SELECT * FROM batch WHERE n > 0")
	r.write("in/1.csv", "n,s\n1,a\n2,b\n")
	r.write("in/2.csv", "n,s\n0,dropped\n")
	// It keeps what lies between the control lines.
	r.Protocol, r.MaxFiles, r.Program = "arrow", 1, childtest.Write(t, `read -r
		for id in 1 2; do
			read -r
			LC_ALL=C sed '/\["end",[12]\]$/q' | head -c -10 >$id.arrows
			echo "[\"ack\",$id]"
		done`).Path
	must(t, r.run())
	r.answers("SELECT * FROM read_arrow('1.arrows')", "1,a 2,b")
	r.answers("SELECT count(s) FROM read_arrow('2.arrows')", "0")
}
