package simulation

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/stream"
)

const linesPerFile = 10

// stream lets files arrive, and runs the stream until it has been through all that wait.
func (a *author) stream() operation {
	files, perBatch := []int{a.next(), a.next()}[:1+a.IntN(2)], 1+a.IntN(2)
	return operation{streamKind, fmt.Sprintf("files %v arrive, and the stream takes %d at a time", files, perBatch), func(c *client) {
		for _, file := range files {
			if err := c.world.arrive(file); err != nil {
				c.world.fail("file %d cannot arrive: %v", file, err)
			}
		}
		if c.runStream(perBatch) {
			c.done()
		}
	}}
}

// arrive writes a file durably, as a writer outside the cluster would.
func (w *world) arrive(file int) error {
	var text strings.Builder
	for line := range linesPerFile {
		fmt.Fprintf(&text, "{\"file\": %d, \"line\": %d}\n", file, line)
	}
	w.model.mu.Lock()
	defer w.model.mu.Unlock()
	w.model.arrivals[file] = perhaps
	out, err := storage.Local{Syncer: w.disk}.Create(context.Background(), fmt.Sprintf("%s/%d.jsonl", w.arrivals, file))
	if err != nil {
		return err
	}
	defer func() { _ = out.Close() }() // Commit reports what matters
	if _, err := out.Write([]byte(text.String())); err != nil {
		return err
	}
	return out.Commit()
}

// runStream reports whether the stream said that it has taken every file.
func (c *client) runStream(perBatch int) bool {
	w := c.world
	host := stream.Host{Session: c.session, Home: c.home.Worker, Warehouse: w.warehouse, Warn: func(message string) { w.note("the stream warns: %s", message) }}
	s, err := stream.Open(c.ctx, host, stream.Definition{
		Source: w.arrivals + "/*.jsonl", SQL: "INSERT INTO arrived SELECT file, line FROM batch", Once: true, MaxFiles: perBatch,
		Settle: new(stream.Duration), Grace: new(stream.Duration(5 * time.Millisecond)),
	}, w.checkpoint)
	if err == nil {
		err = s.Run(c.ctx)
	}
	if errors.Is(err, context.Canceled) { // Open passes its context's error on as it is
		err = sqlerr.From(err, sqlerr.Canceled)
	}
	w.note("the stream has ended: %v", err)
	if c.checkExcused("the stream", err); err != nil || c.ctx.Err() != nil {
		w.count(interruptedStream)
		return false
	}
	w.model.mu.Lock()
	defer w.model.mu.Unlock()
	for file := range w.model.arrivals {
		w.model.arrivals[file] = present
	}
	return true
}

func (w *world) finishStream(c *client) {
	if len(w.model.arrivals) > 0 {
		c.runStream(len(w.model.arrivals))
	}
}

// checkArrived shows that each file's rows are in the table once or, if the stream has yet to finish, not at all.
func (w *world) checkArrived(c *client) {
	if len(w.model.arrivals) == 0 {
		return
	}
	got := c.run("SELECT * FROM arrived")
	var want []string
	for _, file := range slices.Sorted(maps.Keys(w.model.arrivals)) {
		if slices.Contains(got.rows, fmt.Sprint(file, 0)) {
			w.model.arrivals[file] = present
		}
		for line := 0; line < linesPerFile && w.model.arrivals[file] == present; line++ {
			want = append(want, fmt.Sprint(file, line))
		}
	}
	slices.Sort(got.rows)
	slices.Sort(want)
	if wrong := difference(got.rows, want); wrong != "" && got.err == nil {
		w.fail("the stream's rows have not landed exactly once: %s", wrong)
	}
}
