// Package external runs users' programs, and exchanges batches of rows with them. docs/functions.md has the protocol.
//
// A Child has three layers. Its process is watched by a goroutine, which alone ends it. Its inbox and outbox each
// lend their buffer to a goroutine for the length of one read or write. Above them Begin, Write, End and Next
// never block, so operators call them on a processing thread; Send and Await are the same for a caller that may wait.
// No call waits on the child without the watchdog being able to end the wait.
package external

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// The protocols, and their version.
const (
	Arrow   = "arrow"
	JSONL   = "jsonl"
	version = 1
)

// DefaultGrace is how long a child has after a stop, unless the user says otherwise.
const DefaultGrace = 2 * time.Second

// Spec describes a child.
type Spec struct {
	// Program is a path that Resolve returned.
	Program  string
	Args     []string
	Protocol string
	// Output is empty for a sink.
	Input, Output []types.Column
	Grace         time.Duration
}

// CheckProtocol refuses a name that is not a protocol's.
func CheckProtocol(name string) error {
	if name != Arrow && name != JSONL {
		return sqlerr.New(sqlerr.BadParameter, "there is no protocol %q", name).WithHint("use %s or %s", JSONL, Arrow)
	}
	return nil
}

// Resolve returns the absolute path of a program. A relative one is looked for in functionsDir, if there is one.
// If confined, it must lie there once links are followed. Otherwise it may also be anywhere else, or on the PATH.
func Resolve(functionsDir string, confined bool, program string) (path string, err error) {
	if confined {
		return resolveInside(functionsDir, program)
	}
	if functionsDir != "" {
		if path, err := resolveInside(functionsDir, program); err == nil {
			return path, nil
		}
	}
	if path, err = exec.LookPath(program); err != nil && !strings.Contains(program, "/") {
		if _, missing := os.Stat(program); missing == nil {
			path, err = exec.LookPath("./" + program)
		}
	}
	if err != nil {
		return "", cannotRun(program, err)
	}
	return filepath.Abs(path)
}

func resolveInside(dir, program string) (string, error) {
	if dir == "" {
		return "", sqlerr.New(sqlerr.Forbidden, "cannot run program %q: this server runs no programs", program).
			WithHint("put it in a folder, and start every node with --functions-dir")
	}
	root, err := filepath.Abs(dir)
	if err == nil {
		root, err = filepath.EvalSymlinks(root)
	}
	if err != nil {
		return "", sqlerr.New(sqlerr.UndefinedFile, "cannot use --functions-dir: %w", err)
	}
	if slices.Contains(strings.Split(program, "/"), "..") { // whether it led back would tell which folders exist outside
		return "", sqlerr.New(sqlerr.Forbidden, "cannot run program %q: its path cannot hold \"..\"", program).WithHint("name it as it lies inside --functions-dir")
	}
	path := program
	if !filepath.IsAbs(path) {
		path = filepath.Join(root, path)
	}
	// One answer for what is missing and what is outside, so that nobody learns which files exist elsewhere.
	path, err = filepath.EvalSymlinks(path)
	if relative, _ := filepath.Rel(root, path); err != nil || !filepath.IsLocal(relative) {
		return "", sqlerr.New(sqlerr.Forbidden, "cannot run program %q: there is no such file inside --functions-dir", program).
			WithHint("put the file itself there, on every node")
	}
	if _, err := exec.LookPath(path); err != nil {
		return "", cannotRun(program, err)
	}
	return path, nil
}

func cannotRun(program string, cause error) error {
	return sqlerr.New(sqlerr.UndefinedFile, "cannot run program %q: %w", program, cause).
		WithHint("it must be an executable file; a script needs chmod +x, and a first line such as #!/usr/bin/env python3")
}

// A child inherits only these variables, and those that begin with one of the prefixes.
var (
	inherited = strings.Fields(`PATH HOME USER LOGNAME LANG TZ TMPDIR LD_LIBRARY_PATH SSL_CERT_FILE SSL_CERT_DIR
		VIRTUAL_ENV PYTHONPATH PYTHONHOME JAVA_HOME NODE_PATH`)
	inheritedPrefixes = []string{"LC_", "FUNCTION_"}
)

func environment() []string {
	kept := []string{} // nil would pass on everything
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.Contains(inherited, name) || slices.ContainsFunc(inheritedPrefixes, func(p string) bool { return strings.HasPrefix(name, p) }) {
			kept = append(kept, entry)
		}
	}
	return kept
}
