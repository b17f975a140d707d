package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

// hang is how long a test waits before it decides that the process will never end.
const hang = 2 * time.Minute

var binary string

// TestMain builds the command without the race detector, whatever the tests are built with: they measure its RSS.
func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "weir-test")
	if err != nil {
		panic(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	binary = filepath.Join(dir, "weir")
	if output, err := exec.Command("go", "build", "-race=false", "-o", binary, ".").CombinedOutput(); err != nil {
		panic(fmt.Sprintf("%v: %s", err, output))
	}
	m.Run()
}

// A process is the command, set up to run in an empty folder of its own.
type process struct {
	*exec.Cmd
	t              testing.TB
	stdout, stderr bytes.Buffer
	// seenPeak is the highest RSS that end saw while it waited.
	seenPeak atomic.Int64
}

func weir(t testing.TB, args ...string) *process {
	patience := hang
	if _, measures := t.(*testing.B); measures {
		patience = time.Hour
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	p := &process{Cmd: exec.CommandContext(ctx, binary, args...), t: t}
	p.Dir, p.Stdout, p.Stderr = t.TempDir(), &p.stdout, &p.stderr
	p.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "WEIR_") })
	return p
}

func (p *process) input(script string) *process {
	p.Stdin = strings.NewReader(script)
	return p
}

func (p *process) with(variables ...string) *process {
	p.Env = append(p.Env, variables...)
	return p
}

var peakLine = regexp.MustCompile(`VmHWM:\s*(\d+)`)

// peakRSS returns the highest RSS of a running process, or 0.
func peakRSS(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	var kibibytes int64
	if found := peakLine.FindSubmatch(status); found != nil {
		kibibytes, _ = strconv.ParseInt(string(found[1]), 10, 64)
	}
	return kibibytes << 10
}

// end starts the process if need be, and checks its exit status.
func (p *process) end(status int) *process {
	p.t.Helper()
	if p.Process == nil {
		must(p.t, p.Start())
	}
	go func(pid int) {
		for peak := peakRSS(pid); peak > 0; peak = peakRSS(pid) {
			p.seenPeak.Store(peak)
			time.Sleep(2 * time.Millisecond)
		}
	}(p.Process.Pid)
	if err := p.Wait(); p.ProcessState.ExitCode() != status {
		p.t.Fatalf("%q ended with %v, want status %d; standard error:\n%s", p.Args[1:], err, status, &p.stderr)
	}
	return p
}

func (p *process) prints(want string) *process {
	p.t.Helper()
	if got := p.stdout.String(); got != want {
		p.t.Errorf("%q printed\n%s\nwant\n%s", p.Args[1:], got, want)
	}
	return p
}

func (p *process) complains(want string) *process {
	p.t.Helper()
	if !strings.Contains(p.stderr.String(), want) {
		p.t.Errorf("%q has on standard error\n%s\nwant\n%s", p.Args[1:], &p.stderr, want)
	}
	return p
}

// startPiped returns the other ends of the process's standard input and output.
func (p *process) startPiped() (in, out *os.File) {
	stdin, in, err := os.Pipe()
	must(p.t, err)
	out, stdout, err := os.Pipe()
	must(p.t, err)
	p.t.Cleanup(func() { _, _ = in.Close(), out.Close() })
	p.Stdin, p.Stdout = stdin, stdout
	must(p.t, p.Start())
	must(p.t, stdin.Close())
	must(p.t, stdout.Close())
	return in, out
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantEmpty(t testing.TB, dir string) {
	t.Helper()
	if entries, err := os.ReadDir(dir); err != nil || len(entries) > 0 {
		t.Errorf("%s holds %v, %v", dir, entries, err)
	}
}
