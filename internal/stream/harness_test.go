package stream

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/worker"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A rig is an engine in a working folder of its own, and a stream from in/ whose checkpoint is state/.
// Its test fails if it leaves memory behind.
type rig struct {
	Definition
	t        testing.TB
	host     Host
	printed  strings.Builder
	warnings strings.Builder
}

func newRig(t testing.TB, statement string) *rig {
	t.Chdir(t.TempDir())
	engine, err := embedded.Open(worker.Config{MemoryLimit: 1 << 30, Threads: 2, SpillDir: t.TempDir()}, embedded.Warehouse{Folder: "tables"})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	r := &rig{t: t, Definition: Definition{Source: "in/*", SQL: statement, Once: true, Settle: new(Duration)}}
	r.host = Host{
		Session: engine.Session, Home: engine.Worker(), Warehouse: "tables",
		Warn:  func(message string) { r.warnings.WriteString(message + "\n") },
		Print: func(_ context.Context, rows *coordinator.Result) (int64, error) { return writeCSV(&r.printed, rows) },
	}
	return r
}

// writeCSV ends the rows with a line of dashes.
func writeCSV(out *strings.Builder, rows *coordinator.Result) (count int64, err error) {
	writer, err := text.NewWriter(out, "csv", rows.Columns, text.Options{})
	if err == nil {
		err = rows.Each(func(f *frame.Frame) error {
			count += int64(f.Len)
			return writer.Write(f)
		})
	}
	if err == nil {
		err = writer.Close()
		out.WriteString("--\n")
	}
	return count, err
}

// sql runs a statement, and returns its rows with spaces between them.
func (r *rig) sql(statement string) string {
	r.t.Helper()
	result, err := r.host.Session.Run(r.t.Context(), statement, nil)
	must(r.t, err)
	defer result.Close()
	var out strings.Builder
	if result.HasRows {
		_, err = writeCSV(&out, result)
		must(r.t, err)
	}
	return strings.TrimSuffix(oneLine(out.String()), " --")
}

func oneLine(lines string) string { return strings.ReplaceAll(strings.TrimSpace(lines), "\n", " ") }

func (r *rig) answers(query, want string) {
	r.t.Helper()
	if got := r.sql(query); got != want {
		r.t.Errorf("%s gave %q, want %q", query, got, want)
	}
}

func (r *rig) write(path, content string) {
	r.t.Helper()
	must(r.t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(r.t, os.WriteFile(path, []byte(content), 0o666))
}

func (r *rig) run() error {
	r.printed.Reset()
	r.warnings.Reset()
	s, err := Open(r.t.Context(), r.host, r.Definition, "state")
	if err != nil {
		return err
	}
	return s.Run(r.t.Context())
}

// prints runs the stream.
func (r *rig) prints(want string) {
	r.t.Helper()
	must(r.t, r.run())
	if got := oneLine(r.printed.String()); got != want {
		r.t.Errorf("the stream printed %q, want %q", got, want)
	}
}

// fails runs the stream.
func (r *rig) fails(mention string) {
	r.t.Helper()
	if err := r.run(); err == nil || !strings.Contains(err.Error(), mention) {
		r.t.Fatalf("the stream ended with %v, want an error that has %q", err, mention)
	}
}

func (r *rig) warned(mention string) {
	r.t.Helper()
	if got := r.warnings.String(); !strings.Contains(got, mention) || mention == "" && got != "" {
		r.t.Errorf("the warnings are %q, want %q", got, mention)
	}
}

// start runs the stream until stop, which returns how it ended.
func (r *rig) start(checkpoint string) (s *Stream, stop func() error) {
	active, cancel := context.WithCancel(r.t.Context())
	s, err := Open(active, r.host, r.Definition, checkpoint)
	must(r.t, err)
	ended := make(chan error, 1)
	go func() { ended <- s.Run(active) }()
	return s, func() error {
		cancel()
		return <-ended
	}
}

func (r *rig) eventually(what string, holds func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			r.t.Fatalf("gave up waiting for %s", what)
		}
	}
}
