package simulation

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
)

// The names of what is counted, besides those in the tables of faults, queries, writes and exports.
const (
	createKind    = "CREATE TABLE"
	incrementKind = "write to a shared row"
	returningKind = "RETURNING"
	snapshotKind  = "read beside writers"
	streamKind    = "stream"
	vacuumKind    = "VACUUM"
	compactKind   = "VACUUM FULL"

	refusedKey        = "duplicate key refused"
	unknownPresent    = "unanswered write found whole"
	unknownAbsent     = "unanswered write not found"
	interruptedStream = "stream interrupted"
	retried           = "statement succeeded after a retry"
	restarted         = "query restarted"
	redone            = "query redone in part"
	staleAttempt      = "stale attempt outlived by a later one"
	stalePull         = "pull of a stale attempt"
	failedSpill       = "spill file failed"
	failedCommit      = "SQLite commit failed"
	lostName          = "unsynced name lost"
	lostRemoval       = "unsynced removal undone"

	// spilled follows the kind of a statement that did.
	spilled = " spilled"
)

// required returns all that a long run must have seen take effect.
func required() []string {
	names := []string{
		createKind, incrementKind, returningKind, snapshotKind, streamKind, vacuumKind, compactKind, refusedKey, unknownPresent, unknownAbsent,
		interruptedStream, retried, restarted, redone, staleAttempt, stalePull, failedSpill, failedCommit, lostName, lostRemoval, "write" + spilled,
	}
	for _, kind := range faultKinds {
		names = append(names, kind.name)
	}
	for _, q := range queries {
		names = append(names, q.kind, q.kind+spilled)
	}
	for _, kind := range writeKinds {
		names = append(names, kind.name)
	}
	for _, kind := range exportKinds {
		names = append(names, kind.name)
	}
	return names
}

// A tally counts events over all the seeds of a run.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

var coverage = tally{counts: map[string]int{}}

func (t *tally) add(event string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts[event] += n
}

func (t *tally) missing() []string {
	return slices.DeleteFunc(required(), func(event string) bool { return t.counts[event] > 0 })
}

func (t *tally) String() string {
	var text strings.Builder
	for _, event := range slices.Sorted(maps.Keys(t.counts)) {
		fmt.Fprintf(&text, "%7d %s\n", t.counts[event], event)
	}
	return text.String()
}
