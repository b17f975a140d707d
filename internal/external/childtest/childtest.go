// Package childtest has children for tests. Most are shell scripts, which start far sooner than a test binary does.
package childtest

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Wedged has a script for each way in which a child can hold up a stop. Each runs `wedged` once it is that far.
// They serve for both protocols. "calls back" takes a host, a port and an HTTP request, which the server must not answer.
var Wedged = map[string]string{
	"never reads":          posix + `wedged; kill -STOP $$`,
	"never answers":        posix + `wedged; exec cat 3>&1 >/dev/null - /dev/fd/3`, // which then waits on its own output,
	"stops in mid-message": posix + `read -r _; printf '["ack",'; wedged; kill -STOP $$`,
	"ignores signals":      posix + `trap '' INT TERM HUP QUIT PIPE; wedged; exec sleep 600`,
	"leaves a grandchild":  posix + `exec 3<&0; sleep 600 & echo $! >>"$0.pids"; wedged; read -r _; wait`,
	"calls back":           `exec 3<>"/dev/tcp/$1/$2"; printf %s "$3" >&3; wedged; while read -r _; do :; done <&3; kill -STOP $$`,
}

// posix begins a script that needs no bash, and so starts in half the time.
const posix = "#!/bin/sh\n"

// Sink is a script for JSON Lines. It appends what it reads to the file $1, and takes $2 seconds over each batch.
const Sink = `while IFS= read -r line; do
	printf '%s\n' "$line" >>"$1"
	case $line in '["end",'*) sleep "$2"; printf '["ack",%s\n' "${line#*,}";; esac
done`

// A Program is a script in a folder of its own, which notes each of its processes.
type Program struct{ Path string }

// Write makes a program of a script.
func Write(t testing.TB, script string) Program { return WriteIn(t, t.TempDir(), "child", script) }

// WriteIn is Write with a folder and a name.
func WriteIn(t testing.TB, dir, name, script string) Program {
	t.Helper()
	head := "#!/bin/bash\n"
	if strings.HasPrefix(script, posix) {
		head = posix
	}
	head += "echo $$ >>\"$0.pids\"\nwedged() { echo >>\"$0.wedged\"; }\n"
	p := Program{filepath.Join(dir, name)}
	// A fork on another goroutine would hold the file open for writing, and then it could not be run.
	syscall.ForkLock.Lock()
	defer syscall.ForkLock.Unlock()
	if err := os.WriteFile(p.Path, []byte(head+script+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	return p
}

// AwaitWedged waits until the program has become wedged n times in all.
func (p Program) AwaitWedged(t testing.TB, n int) {
	t.Helper()
	await(t, "children to be wedged", func() bool {
		marks, _ := os.ReadFile(p.Path + ".wedged")
		return len(marks) >= n
	})
}

// Started returns the ids of the processes that the program has noted.
func (p Program) Started() (pids []int) {
	text, _ := os.ReadFile(p.Path + ".pids")
	for field := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// AwaitGone fails unless every process in the groups of the program's runs ends. It allows for signals that are on their way.
func (p Program) AwaitGone(t testing.TB) {
	t.Helper()
	groups := map[string]bool{}
	for _, pid := range p.Started() {
		groups[strconv.Itoa(pid)] = true
	}
	await(t, "children to be gone", func() bool {
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		for _, path := range stats {
			stat, _ := os.ReadFile(path)
			// After the name come the state, the parent and the group. An orphan's corpse is for init to clear away.
			fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
			if len(fields) > 2 && groups[fields[2]] && (fields[0] != "Z" || fields[1] == strconv.Itoa(os.Getpid())) {
				return false
			}
		}
		return true
	})
}

func await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
