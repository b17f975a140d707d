package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

type engine int

const (
	weir engine = iota
	duckDB
)

var engines = [...]engine{weir, duckDB}

func (e engine) String() string { return [...]string{"weir", "DuckDB"}[e] }

// unlimited leaves DuckDB its default, for the runs that are not measured.
const unlimited = 0

// A run is what one process did.
type run struct {
	answer    string
	wall, cpu time.Duration
	peakMiB   int
	err       error
}

// attempt runs a case in a new scratch folder. Only its run section is measured, and its last section gives the answer.
func (s suite) attempt(ctx context.Context, e engine, c benchCase, limitMiB int, o options) run {
	scratch, err := os.MkdirTemp(o.data, "scratch")
	if err != nil {
		return run{err: err}
	}
	defer func() { _ = os.RemoveAll(scratch) }() // what stays is in the cache folder
	unmeasured := func(by engine, sql string) (answer string, err error) {
		limit := limitMiB
		if by == duckDB {
			limit = unlimited
		}
		r := s.execute(ctx, by, sql, scratch, limit, o)
		return r.answer, r.err
	}
	if setup := c.sql(e, "setup"); setup != "" {
		if e == duckDB {
			setup = fmt.Sprintf("ATTACH %s AS stored;\nUSE stored;\n%s", literal(filepath.Join(scratch, duckDBFile)), setup)
		}
		if _, err := unmeasured(e, setup); err != nil {
			return run{err: err}
		}
	}
	r := s.execute(ctx, e, c.sql(e, "run"), scratch, limitMiB, o)
	if verify := c.sections["verify"]; r.err == nil && verify != "" {
		r.answer, r.err = unmeasured(e, verify)
	}
	if inspect := c.sections["inspect"]; r.err == nil && inspect != "" {
		r.answer, r.err = unmeasured(duckDB, inspect)
	}
	return r
}

func (s suite) execute(ctx context.Context, e engine, sql, scratch string, limitMiB int, o options) run {
	script, err := s.script(sql, scratch)
	if err != nil {
		return run{err: err}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, o.timeout, fmt.Errorf("no answer in %v", o.timeout))
	defer cancel()
	spill := filepath.Join(scratch, "spill")
	var child *exec.Cmd
	if e == weir {
		child = exec.CommandContext(ctx, o.weir, "sql", "--format", "csv", "--memory", fmt.Sprintf("%dMiB", limitMiB),
			"--threads", strconv.Itoa(o.threads), "--spill-dir", spill, "--warehouse", filepath.Join(scratch, "warehouse"))
		child.Env = append(os.Environ(), "WEIR_SERVER=", "WEIR_CATALOG=") // they would send the work elsewhere
	} else {
		child = self(ctx, duckDBCommand, scratch)
		script = fmt.Sprintf("SET threads = %d;\nSET temp_directory = %s;\n%s", o.threads, literal(spill), script)
		if limitMiB != unlimited {
			script = fmt.Sprintf("SET memory_limit = '%dMiB';\n%s", limitMiB, script)
		}
	}
	r := measureProcess(child, script)
	if ctx.Err() != nil {
		r.err = context.Cause(ctx)
	} else if r.err == nil && e == weir && r.peakMiB > limitMiB {
		r.err = fmt.Errorf("its peak RSS of %d MiB is over the limit", r.peakMiB)
	}
	return r
}

func measureProcess(child *exec.Cmd, input string) run {
	var stdout, stderr bytes.Buffer
	child.Stdin, child.Stdout, child.Stderr = strings.NewReader(input), &stdout, &stderr
	start := time.Now()
	err := child.Run()
	r := run{wall: time.Since(start), answer: stdout.String()}
	if state := child.ProcessState; state != nil {
		r.cpu = state.UserTime() + state.SystemTime()
		peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // it is narrower on some systems
		if runtime.GOOS != "darwin" {
			peak *= 1024
		}
		r.peakMiB = int((peak + 1<<20 - 1) >> 20)
	}
	if err != nil {
		r.err = fmt.Errorf("%w: %.120s", err, strings.Join(strings.Fields(stderr.String()), " "))
	}
	return r
}

// self starts this program again. DuckDB only ever runs in such a child, because Linux counts a parent's peak RSS into its children's.
func self(ctx context.Context, args ...string) *exec.Cmd {
	path, _ := os.Executable() // an empty path fails when it is run
	return exec.CommandContext(ctx, path, args...)
}
