package stream

import (
	"cmp"
	"context"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/external"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/worker"
)

const (
	// CodeInUse is the code of a start that another stream is in the way of.
	CodeInUse sqlerr.Code = "55006"
	// markProperty and a stream's id name the table property that has the mark of its last batch.
	markProperty = "weir.stream."
)

// Host is what a stream gets from the process that runs it.
type Host struct {
	Session *coordinator.Session
	// Home has the files, the memory and the programs.
	Home *worker.Worker
	// Warehouse is never taken for a part of a source that lies around it.
	Warehouse string
	// Print takes the rows of a query that has no program, and must return once ctx ends. Without it such a stream is refused.
	Print func(ctx context.Context, rows *coordinator.Result) (count int64, err error)
	Warn  func(message string)
}

// Open checks a definition against its files, table, program and checkpoint, which it locks. Run must follow.
func Open(ctx context.Context, host Host, d Definition, checkpointDir string) (*Stream, error) {
	if err := d.Check(); err != nil {
		return nil, err
	} else if storage.IsURL(checkpointDir) {
		return nil, refusal("the checkpoint must be a local folder, not %s", checkpointDir)
	}
	s := &Stream{host: host, definition: d, finder: newFinder(host, d, checkpointDir)}
	for _, statement := range d.preamble() {
		if _, err := host.Session.Run(ctx, statement, nil); err != nil {
			return nil, err
		}
	}
	table, err := host.Session.Destination(ctx, d.statement())
	if err == nil {
		err = s.chooseSink(table)
	}
	if err == nil {
		err = s.finder.probe(ctx)
	}
	if err != nil {
		return nil, err
	}
	c, err := openCheckpoint(ctx, checkpointDir)
	if err != nil {
		return nil, err
	}
	s.ledger = &ledger{checkpoint: c, folder: s.finder.folder}
	if err = s.adopt(table); err == nil {
		err = s.compareMarks(ctx)
	}
	if err == nil && d.Rebatch && c.Recorded.ID != 0 {
		err = s.ledger.withdraw(table == "")
	}
	if err != nil {
		c.close()
		return nil, err
	}
	s.status.LastBatch = c.Done.ID
	return s, nil
}

func (s *Stream) chooseSink(table string) error {
	switch d := s.definition; {
	case d.Program != "" && table != "":
		return refusal("the statement writes table %q, so it has no rows for the program %s", table, d.Program).
			WithHint("run two streams on the same files, each with a checkpoint of its own")
	case d.Program != "":
		path, err := s.host.Home.ResolveProgram(d.Program)
		s.program = &program{pool: s.host.Home.Pool(), spec: external.Spec{Program: path, Args: d.Args, Protocol: d.protocol(), Grace: d.grace()}}
		return err
	case table == "" && s.host.Print == nil:
		return refusal("the rows have nowhere to go").WithHint("give a statement that writes a table, or a program")
	}
	return nil
}

// adopt makes the checkpoint this stream's, unless it has been used for another source or destination.
func (s *Stream) adopt(table string) error {
	const useAnother = "give this stream a checkpoint of its own"
	c := s.ledger.checkpoint
	next := c.state
	next.ID, next.Table, next.Source, next.NearSource = cmp.Or(c.ID, randomName()), table, s.finder.pattern, s.finder.pattern
	if !storage.IsURL(next.Source) {
		next.Source = absolute(next.Source)
		next.NearSource, _ = filepath.Rel(c.dir, next.Source) // both are absolute
	}
	switch used := c.Done.ID != 0 || c.Recorded.ID != 0; {
	case used && next.Source != c.Source && next.NearSource != c.NearSource:
		return refusal("the checkpoint %s belongs to the source %s, not to %s", c.dir, c.Source, next.Source).WithHint(useAnother)
	case used && table != c.Table:
		return refusal("the checkpoint %s belongs to a stream into %s, not into %s", c.dir, destination(c.Table), destination(table)).WithHint(useAnother)
	}
	if next.Reading = s.definition.reading(); next.Reading != c.Reading {
		next.Columns = nil
	}
	return c.change(next, nil)
}

func destination(table string) string {
	if table == "" {
		return "a program or standard output"
	}
	return "table " + strconv.Quote(table)
}

// compareMarks finishes a recorded batch that the table has, and refuses a table that is anywhere else than the checkpoint says.
func (s *Stream) compareMarks(ctx context.Context) error {
	c := s.ledger.checkpoint
	if c.Table == "" {
		return nil
	}
	found, err := s.host.Session.TableProperty(ctx, c.Table, markProperty+c.ID)
	if err != nil || found == c.Done.String() {
		return err
	}
	if found != "" && found == c.Recorded.String() {
		return s.ledger.finish(s.columnsOfRecorded(ctx))
	}
	number, _, _ := strings.Cut(found, " ")
	id, _ := strconv.ParseInt(number, 10, 64) // no mark is batch 0
	if id < c.Done.ID {
		return refusal("the checkpoint %s is ahead of table %q: it has done batch %d, and the table has %d", c.dir, c.Table, c.Done.ID, id).
			WithHint("the table was replaced or restored; a new checkpoint loads every file into it")
	}
	return refusal("the checkpoint %s is behind table %q, which has a batch %d that it does not know", c.dir, c.Table, id).
		WithHint("this is an old copy; use the checkpoint that wrote the table")
}
