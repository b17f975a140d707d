package external_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

var textColumn = []types.Column{{Name: "s", Type: types.Text}}

func TestMain(m *testing.M) {
	childtest.ServeIfAsked()
	if program := os.Getenv("PARENT_OF"); program != "" {
		pool, _ := memory.NewPool(16 << 20)
		_, err := external.Start(context.Background(), external.Spec{Program: program, Protocol: external.JSONL}, pool)
		fmt.Println(err)
		time.Sleep(time.Minute)
		return
	}
	goleak.VerifyTestMain(m)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newPool returns a pool that must be empty when the test ends.
func newPool(t testing.TB, bytes int64) *memory.Pool {
	pool, err := memory.NewPool(bytes)
	must(t, err)
	t.Cleanup(func() { must(t, pool.Close()) })
	return pool
}

// filler outlives the frames that point into it.
var filler = strings.Repeat("x", 2<<20)

func texts(rows, length int) *frame.Frame {
	values, text := make([][]types.Value, rows), types.TextValue(filler[:length])
	for i := range values {
		values[i] = []types.Value{text}
	}
	return frametest.Frame([]types.Type{types.Text}, values)
}

func sendBatch(c *external.Child, id int64, frames ...*frame.Frame) error {
	err := c.Begin(id)
	for _, f := range frames {
		if err == nil {
			err = c.Send(f)
		}
	}
	if err != nil {
		return err
	}
	return c.Await()
}

// stopWedged stops n children at once, and returns how long the slowest took. Every tenth has more to read than a pipe holds.
func stopWedged(t testing.TB, script string, n int, grace time.Duration) time.Duration {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { must(t, silent.Close()) }()
	host, port, _ := net.SplitHostPort(silent.Addr().String())
	program, pool := childtest.Write(t, script), newPool(t, 1<<30)
	active, stop := context.WithCancel(t.Context())
	defer stop()
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			spec := external.Spec{Program: program.Path, Args: []string{host, port, "GET /"}, Input: textColumn, Grace: grace}
			spec.Protocol = []string{external.JSONL, external.Arrow}[i/10%2]
			c, err := external.Start(active, spec, pool)
			if err == nil {
				defer c.Close()
				err = sendBatch(c, 1, texts(map[bool]int{true: 1500, false: 1}[i%10 == 0], 1000))
			}
			if !errors.Is(err, external.ErrStopped) {
				t.Errorf("the batch ended with %v", err)
			}
		})
	}
	program.AwaitWedged(t, n)
	stopped := time.Now()
	stop()
	all.Wait()
	took := time.Since(stopped)
	program.AwaitGone(t)
	return took
}

func TestEveryStopOfAWedgedChildReturns(t *testing.T) {
	for name, script := range childtest.Wedged {
		t.Run(name, func(t *testing.T) {
			stopWedged(t, script, map[bool]int{true: 12, false: 100}[testing.Short()], 10*time.Millisecond)
		})
	}
	if children, _ := external.Usage(); children != 0 {
		t.Errorf("%d children are left", children)
	}
}

func BenchmarkStop(b *testing.B) {
	for name, script := range childtest.Wedged {
		b.Run(name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				slowest = max(slowest, stopWedged(b, script, 100, external.DefaultGrace))
			}
			if b.ReportMetric(slowest.Seconds(), "s/slowest-stop"); slowest > external.DefaultGrace+time.Second {
				b.Errorf("a stop took %s", slowest)
			}
		})
	}
}

func TestASlowChildIsNotKilledAndAResponsiveOneFinishesAfterAStop(t *testing.T) {
	for _, stopped := range []bool{false, true} {
		log := filepath.Join(t.TempDir(), "log")
		spec := external.Spec{Program: childtest.Write(t, childtest.Sink).Path, Args: []string{log, "0.1"}, Protocol: external.JSONL, Input: textColumn}
		spec.Grace = map[bool]time.Duration{false: 10 * time.Millisecond, true: time.Minute}[stopped]
		active, stop := context.WithCancel(t.Context())
		c, err := external.Start(active, spec, newPool(t, 16<<20))
		must(t, err)
		must(t, errors.Join(c.Begin(7), c.Send(texts(1, 1))))
		if stopped {
			stop()
		}
		must(t, errors.Join(c.Send(texts(1, 2)), c.Await()))
		c.Close()
		stop()
		const want = `["weir",1,{"input":[{"name":"s","type":"text"}],"output":[],"protocol":"jsonl"}]
["begin",7]
{"s":"x"}
{"s":"xx"}
["end",7]
`
		if got, _ := os.ReadFile(log); string(got) != want {
			t.Errorf("the child read %s", got)
		}
	}
}

func TestNoChildOrGrandchildOutlivesAKilledParent(t *testing.T) {
	program := childtest.Write(t, `trap '' IO HUP TERM; (sleep 600 & wedged; wait) <&- >&- 2>&- & exec sleep 600`)
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), "PARENT_OF="+program.Path)
	output, err := parent.StdoutPipe()
	must(t, err)
	must(t, parent.Start())
	_, err = output.Read(make([]byte, 1))
	must(t, err)
	program.AwaitWedged(t, 1)
	must(t, parent.Process.Kill())
	_ = parent.Wait() // it was killed
	program.AwaitGone(t)
}
