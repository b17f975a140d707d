package external

import (
	"context"
	"errors"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"
)

// stderrBytes is how much of the end of a child's standard error is kept.
const stderrBytes = 2 << 10

// A process is a child's process group, its pipes, and the watchdog that ends them.
type process struct {
	pid            int
	stdin          *os.File
	stdout, stderr pipeEnd
	// stop starts the grace period. over is closed once the group is dead, and the fields below are set.
	stop context.CancelFunc
	over chan struct{}

	state *os.ProcessState
	// killed says that the grace period ran out.
	killed  bool
	lastErr []byte

	// peakBytes belongs to the caller of measure.
	peakBytes int64
}

// startProcess starts a program, whose grace period begins when active ends.
func startProcess(active context.Context, spec Spec) (*process, error) {
	p := &process{over: make(chan struct{})}
	active, p.stop = context.WithCancel(active)
	started := make(chan error)
	go func() {
		// The kernel kills the child when the thread that started it ends, so that thread is kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		child, lifeline, err := p.spawn(spec)
		if started <- err; err != nil {
			p.stop()
			return
		}
		p.watch(active, child, spec.Grace)
		closeAll(lifeline...)
		close(p.over)
	}()
	return p, <-started
}

func (p *process) spawn(spec Spec) (child *os.Process, lifeline []*os.File, err error) {
	var ends [4][2]*os.File // standard input, output and error, and the lifeline
	for i := range ends {
		if err == nil {
			ends[i][0], ends[i][1], err = os.Pipe()
		}
	}
	theirs, lifeline := []*os.File{ends[0][0], ends[1][1], ends[2][1]}, ends[3][:]
	defer closeAll(theirs...)
	p.stdin, p.stdout.File, p.stderr.File = ends[0][1], ends[1][0], ends[2][0]
	if err == nil {
		widen(p.stdin, p.stdout.File)
		files := append(theirs, make([]*os.File, inheritedDescriptors())...) // a nil is closed in the child
		child, err = os.StartProcess(spec.Program, append([]string{spec.Program}, spec.Args...), &os.ProcAttr{Env: environment(), Files: files, Sys: ownGroup()})
	}
	if err == nil {
		p.pid = child.Pid
		if err = tie(lifeline, p.pid); err != nil {
			p.reap(child)
		}
	}
	if err != nil {
		closeAll(p.stdin, p.stdout.File, p.stderr.File, lifeline[0], lifeline[1])
		return nil, nil, cannotRun(spec.Program, err)
	}
	return child, lifeline, nil
}

// watch is the watchdog. It returns once the child has ended, by itself or at the end of the grace period.
func (p *process) watch(active context.Context, child *os.Process, grace time.Duration) {
	running.Store(p, nil)
	defer running.Delete(p)
	exited := make(chan struct{})
	var helpers sync.WaitGroup
	helpers.Go(p.keepStderr)
	helpers.Go(func() {
		defer close(exited)
		p.awaitExit(child)
	})
	select {
	case <-exited:
	case <-active.Done():
		select {
		case <-exited:
		case <-time.After(grace):
			p.killed = true
			closeAll(p.stdin, p.stdout.File)
		}
	}
	p.stop()
	p.killGroup(child)
	<-exited
	p.reap(child)
	// A process that left the group may hold the pipes still. What they have now is all that will be read.
	closeAll(p.stdin)
	_, _ = p.stdout.SetReadDeadline(time.Now()), p.stderr.SetReadDeadline(time.Now()) // one that is closed needs none
	helpers.Wait()
	closeAll(p.stderr.File)
}

func (p *process) killGroup(child *os.Process) {
	_, _ = syscall.Kill(-p.pid, syscall.SIGKILL), child.Kill() // they fail if nobody is left; the child may have changed groups
}

// reap also collects the group's orphans, which are weir's if it is a container's first process.
func (p *process) reap(child *os.Process) {
	if p.state == nil {
		p.killGroup(child)
		p.state, _ = child.Wait() // the status is unknown if the host program reaps children itself
	}
	for err := error(nil); err == nil || errors.Is(err, syscall.EINTR); {
		_, err = syscall.Wait4(-p.pid, nil, 0, nil)
	}
}

func (p *process) keepStderr() {
	chunk := make([]byte, stderrBytes)
	for {
		n, err := p.stderr.Read(chunk)
		p.lastErr = append(p.lastErr, chunk[:n]...)
		p.lastErr = append(p.lastErr[:0], p.lastErr[max(0, len(p.lastErr)-stderrBytes):]...)
		if err != nil {
			return
		}
	}
}

// ending describes a process that is over.
func (p *process) ending() string {
	text := "exit status unknown"
	if p.state != nil {
		text = p.state.String()
	}
	if p.killed {
		text += ", at the end of the grace period"
	}
	if said := strings.TrimSpace(strings.ToValidUTF8(string(p.lastErr), "")); said != "" {
		text += "; its standard error ends: " + strings.ReplaceAll(said, "\x00", "")
	}
	return text
}

// A pipeEnd reads from a child. Past its deadline it gives what the pipe already holds, and then ends.
type pipeEnd struct {
	*os.File
	late int
}

func (e *pipeEnd) Read(into []byte) (n int, err error) {
	if n, err = e.File.Read(into); !errors.Is(err, os.ErrDeadlineExceeded) {
		return n, err
	}
	if e.late < pipeBytes {
		_ = control(e.File, func(fd uintptr) error { // any error is the end
			n, err = syscall.Read(int(fd), into)
			return err
		})
	}
	if n <= 0 {
		return 0, io.EOF
	}
	e.late += n
	return n, nil
}

// control lends a file's descriptor. Fd would make it block.
func control(f *os.File, use func(fd uintptr) error) error {
	raw, err := f.SyscallConn()
	if err != nil {
		return err
	}
	return errors.Join(raw.Control(func(fd uintptr) { err = use(fd) }), err)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close() // a pipe has nothing to flush, and may be closed already
	}
}

// running has the processes that are being watched.
var running sync.Map

// Usage returns how many children this process has, and the resident memory of them and their descendants.
func Usage() (children int, bytes int64) {
	for p := range running.Range {
		now, _ := residentBytes(p.(*process).pid)
		children, bytes = children+1, bytes+now
	}
	return children, bytes
}

func (p *process) measure() {
	_, peak := residentBytes(p.pid)
	p.peakBytes = max(p.peakBytes, peak)
}
