package httpapi

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/progress"
)

type state string

const (
	queued    state = "queued"
	running   state = "running"
	succeeded state = "succeeded"
	failed    state = "failed"
	canceled  state = "canceled"
)

var states = []state{queued, running, succeeded, failed, canceled}

const (
	// shownSQLBytes is how much of its text a query's status repeats.
	shownSQLBytes = 512
	maxWarnings   = 100
)

// A query is a request that has been accepted. Once it has ended, only its encoded status remains.
type query struct {
	id   string
	done chan struct{}

	mu      sync.Mutex
	live    *liveQuery // nil after the end
	outcome state
	final   []byte
	problem *problem
}

type liveQuery struct {
	cancel context.CancelCauseFunc
	// base is the status without the current statement, which tracker follows.
	base       statusJSON
	tracker    *progress.Tracker
	statements int
}

type statusJSON struct {
	ID              string       `json:"id"`
	State           state        `json:"state"`
	SQL             string       `json:"sql"`
	SubmittedAt     time.Time    `json:"submitted_at"`
	ElapsedSeconds  float64      `json:"elapsed_seconds"`
	ExpiresAt       time.Time    `json:"expires_at,omitzero"`
	WaitingFor      string       `json:"waiting_for,omitempty"`
	Progress        float64      `json:"progress"`
	Retries         int          `json:"retries"`
	Stages          []stageJSON  `json:"stages"`
	MemoryBytes     int64        `json:"memory_bytes"`
	PeakMemoryBytes int64        `json:"peak_memory_bytes"`
	SpilledBytes    int64        `json:"spilled_bytes"`
	Warnings        []string     `json:"warnings"`
	Columns         []columnJSON `json:"columns,omitempty"`
	Rows            int64        `json:"rows"`
	RowsWritten     int64        `json:"rows_written,omitempty"`
	Error           *problem     `json:"error,omitempty"`
}

type stageJSON struct {
	ID              int      `json:"id"`
	Phase           int      `json:"phase"`
	State           string   `json:"state"`
	Operators       []string `json:"operators,omitempty"`
	Output          string   `json:"output"`
	Workers         []string `json:"workers,omitempty"`
	Runs            int      `json:"runs"`
	Rows            int64    `json:"rows"`
	PeakMemoryBytes int64    `json:"peak_memory_bytes"`
	SpilledBytes    int64    `json:"spilled_bytes"`
}

type columnJSON struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func newQuery(id, script string, cancel context.CancelCauseFunc) *query {
	base := statusJSON{ID: id, State: queued, SQL: shorten(script, shownSQLBytes), SubmittedAt: time.Now()}
	return &query{id: id, done: make(chan struct{}), live: &liveQuery{cancel: cancel, base: base, tracker: &progress.Tracker{}}}
}

// status adds the current statement's figures to those of the statements before it.
func (l *liveQuery) status() statusJSON {
	status, now := l.base, l.tracker.Snapshot()
	if now.Running {
		status.State = running
	}
	status.ElapsedSeconds = time.Since(status.SubmittedAt).Seconds()
	status.WaitingFor, status.MemoryBytes, status.Progress = now.WaitingFor, now.MemoryBytes, 0
	if now.Fraction > 0 { // JSON has no NaN
		status.Progress = min(now.Fraction, 1)
	}
	status.Retries += now.Retries
	status.SpilledBytes += now.SpilledBytes
	status.PeakMemoryBytes = max(status.PeakMemoryBytes, now.PeakMemoryBytes)
	status.Warnings = append(append([]string{}, status.Warnings...), now.Warnings...)
	status.Warnings = slices.Clip(status.Warnings[:min(len(status.Warnings), maxWarnings)])
	status.Stages = make([]stageJSON, len(now.Stages))
	for i, s := range now.Stages {
		status.Stages[i] = stageJSON{
			ID: s.ID, Phase: s.Phase, State: s.State, Operators: s.Operators, Output: s.Output, Workers: s.Workers,
			Runs: s.Runs, Rows: s.Rows, PeakMemoryBytes: s.PeakMemoryBytes, SpilledBytes: s.SpilledBytes,
		}
	}
	return status
}

// nextStatement returns the tracker for the script's next statement, whose id starts with the query's.
func (q *query) nextStatement() *progress.Tracker {
	q.mu.Lock()
	defer q.mu.Unlock()
	l := q.live
	l.base, l.tracker = l.status(), &progress.Tracker{ID: q.id}
	if l.statements++; l.statements > 1 {
		l.tracker.ID = fmt.Sprintf("%s.%d", q.id, l.statements)
	}
	return l.tracker
}

// update changes the status of a query that has not ended.
func (q *query) update(change func(*statusJSON)) {
	q.mu.Lock()
	defer q.mu.Unlock()
	change(&q.live.base)
}

// end fixes the status, and returns it with the size of what is kept. The caller closes done.
func (q *query) end(outcome state, p *problem, expires time.Time) (status statusJSON, size int) {
	q.mu.Lock()
	defer q.mu.Unlock()
	status = q.live.status()
	status.State, status.Error, status.ExpiresAt = outcome, p, expires
	status.WaitingFor, status.MemoryBytes = "", 0
	if outcome == succeeded {
		status.Progress = 1
	}
	q.live, q.outcome, q.problem, q.final = nil, outcome, p, encodeStatus(status)
	if size = cap(q.final); p != nil {
		size += len(p.Message) + len(p.Hint)
	}
	return status, size
}

func encodeStatus(status statusJSON) []byte {
	status.SubmittedAt, status.ExpiresAt = status.SubmittedAt.UTC(), status.ExpiresAt.UTC()
	var out bytes.Buffer
	encodeJSON(&out, status)
	return bytes.Clone(bytes.TrimSpace(out.Bytes()))
}

func (q *query) encoded() json.RawMessage {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.live == nil {
		return q.final
	}
	return encodeStatus(q.live.status())
}

// state also returns what ended a query that did not succeed.
func (q *query) state() (state, *problem) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.live != nil && q.live.tracker.Snapshot().Running {
		return running, nil
	} else if q.live != nil {
		return q.live.base.State, nil
	}
	return q.outcome, q.problem
}

// cancel does nothing to a query that has ended.
func (q *query) cancel(cause error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.live != nil {
		q.live.cancel(cause)
	}
}
