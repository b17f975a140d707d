package simulation

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// cancelTime is how soon a cancel must be obeyed, on a disk that is not slow.
const cancelTime = time.Second

// A client is a session on the coordinator, for one round. It stops when it is cancelled or the coordinator dies.
type client struct {
	*playing
	home     *process
	session  *coordinator.Session
	ctx      context.Context
	stop     context.CancelFunc
	canceled atomic.Pointer[time.Time]
	// kind is that of the operation under way.
	kind string
}

// An outcome is what a client knows of a statement.
type outcome int

const (
	succeeded outcome = iota
	failed
	unknown
)

// An answer is a statement's outcome. Its rows are whole if err is nil.
type answer struct {
	outcome  outcome
	err      error
	rows     []string
	written  int64
	attempts int
	progress.Snapshot
}

func newClient(p *playing) *client {
	c := &client{playing: p, home: p.world.process(0)}
	c.ctx, c.stop = context.WithCancel(c.home.life)
	return c
}

func (c *client) cancel() {
	c.canceled.CompareAndSwap(nil, new(time.Now()))
	c.stop()
}

func (c *client) work(operations []operation) {
	defer c.stop()
	c.session = c.home.coordinator.NewSession()
	defer c.session.Close()
	for _, op := range operations {
		if c.kind = op.kind; c.ctx.Err() == nil && !c.world.t.Failed() {
			op.run(c)
		}
	}
	slowDisk := slices.ContainsFunc(c.faults, func(f fault) bool { return f.name == "slow disk" })
	if at := c.canceled.Load(); at != nil && !slowDisk && time.Since(*at) > cancelTime {
		c.world.fail("a cancel of %s took %v", c.kind, time.Since(*at))
	}
}

// done counts the operation as one that has worked, and has been checked.
func (c *client) done() { c.world.count(c.kind) }

// run fails the test on an error that no fault explains, and whose code is not one of those expected.
func (c *client) run(text string, expected ...sqlerr.Code) (a answer) {
	w := c.world
	tracker := &progress.Tracker{ID: fmt.Sprint("q", w.serial.Add(1))}
	text = strings.NewReplacer("$DATA", dataDir, "$EXPORTS", w.exports).Replace(text)
	result, err := c.session.Run(progress.With(c.ctx, tracker), text, nil)
	if a.err = err; err == nil {
		a.written = result.Written
		a.rows, a.err = readRows(result)
	} else {
		a.outcome = failed
	}
	if c.home.life.Err() != nil || code(err) == sqlerr.OutcomeUnknown {
		a.outcome = unknown
	}
	a.attempts = tracker.NextAttempt() - 1
	if a.Snapshot = tracker.Snapshot(); a.outcome == succeeded && a.Retries > 0 {
		w.count(retried)
	}
	if c.kind != "" || a.err != nil {
		w.note("%s %.60q: %d rows, %d written, %d retries (%s), error %v", tracker.ID, text, len(a.rows), a.written, a.Retries, a.RetryCause, a.err)
	}
	c.checkExcused(text, a.err, expected...)
	return a
}

func (c *client) checkExcused(what string, err error, expected ...sqlerr.Code) {
	switch {
	case err == nil, c.home.life.Err() != nil && code(err) != sqlerr.Internal:
	case c.canceled.Load() != nil && code(err) == sqlerr.Canceled:
		c.world.count("cancel")
	case !slices.Contains(c.excuses, code(err)) && !slices.Contains(expected, code(err)):
		c.world.fail("%.100q failed for no fault that explains it: %v (%s)", what, err, code(err))
	}
}

func code(err error) sqlerr.Code {
	if err == nil {
		return ""
	}
	return sqlerr.From(err, sqlerr.Internal).Code
}

// readRows gives each row as its values with spaces between them. A NULL is empty.
func readRows(result *coordinator.Result) (rows []string, err error) {
	defer result.Close()
	if !result.HasRows {
		return nil, nil
	}
	var line []byte
	err = result.Each(func(f *frame.Frame) error {
		if err := f.Load(); err != nil {
			return err
		}
		for i := range f.Len {
			line = line[:0]
			for _, v := range f.Columns {
				if value := v.Value(i); !value.Null {
					line = types.AppendValue(line, v.Type, value)
				}
				line = append(line, ' ')
			}
			rows = append(rows, string(line[:len(line)-1]))
		}
		return nil
	})
	return rows, err
}

// difference describes where two lists of rows first differ, or is empty.
func difference(got, want []string) string {
	for i := range max(len(got), len(want)) {
		if i >= min(len(got), len(want)) || got[i] != want[i] {
			return fmt.Sprintf("%d rows, want %d; from row %d: %q, want %q", len(got), len(want), i, got[i:min(i+3, len(got))], want[i:min(i+3, len(want))])
		}
	}
	return ""
}
