// Package childtest has children for tests. Most are bash scripts, which start far sooner than a test binary does.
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
	"never reads":          `wedged; exec sleep 600`,
	"never answers":        `read -r; wedged; cat >/dev/null; exec sleep 600`,
	"stops in mid-message": `read -r; printf '["ack",'; wedged; exec sleep 600`,
	"ignores signals":      `trap '' INT TERM HUP QUIT PIPE; wedged; while :; do sleep 600; done`,
	"leaves a grandchild":  `sleep 600 <&0 & echo $! >>"$0.pids"; wedged; cat >/dev/null`,
	"calls back":           `exec 3<>"/dev/tcp/$1/$2"; printf %s "$3" >&3; wedged; cat <&3 >/dev/null; exec sleep 600`,
}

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
	const head = "#!/bin/bash\necho $$ >>\"$0.pids\"\nwedged() { echo >>\"$0.wedged\"; }\n"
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
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
