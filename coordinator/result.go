package coordinator

import (
	"context"
	"errors"
	"runtime/debug"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

var errResultClosed = errors.New("its result was closed")

// frameSource gives frames until it gives nil.
type frameSource interface {
	Next() (*frame.Frame, error)
	Close()
}

// Result is what a statement gives. One goroutine reads it, and any may close it. It frees what the
// statement holds when the rows end, when it fails, when it is closed, and when the statement's context
// ends or its time is up, whether or not it is being read.
type Result struct {
	// HasRows is false for a statement such as SET or COPY, which has finished by the time there is a Result.
	HasRows bool
	Columns []types.Column
	// Written is the number of rows that a COPY wrote, or that a statement inserted, updated or deleted.
	Written int64
	// Changed says that the statement has changed a table, a view, a function or a file.
	Changed bool

	leaveQueue func() // nil unless a query gives the rows
	ctx        context.Context
	cancel     context.CancelCauseFunc

	// mu is held while a frame is in use, so that a cancel does not free its pages under the reader.
	mu     sync.Mutex
	source frameSource
	held   holdings
	tables storedTables
	onEnd  func()
	listed *progress.Query // nil if the statement is not a query of its own
	err    error           // errNoMoreRows after the last row
	// committed says that the rows are those of a write, which stands whatever becomes of them.
	committed bool

	schema *arrow.Schema
	// NextBatch has given out the first batched rows of current.
	current *frame.Frame
	batched int
}

// Context ends when the result does.
func (r *Result) Context() context.Context { return r.ctx }

// Schema describes the batches of NextBatch.
func (r *Result) Schema() *arrow.Schema {
	if r.schema == nil {
		r.schema = frame.ArrowSchema(r.Columns)
	}
	return r.schema
}

// Each passes every frame to use, and stops at the first error. A frame is valid only during the call.
// If use blocks, it must return once Context ends.
func (r *Result) Each(use func(*frame.Frame) error) error {
	for {
		err := r.read(func() error {
			f, err := r.nextFrame()
			if err != nil {
				return err
			}
			return use(f)
		})
		if err != nil {
			return unlessEnd(err)
		}
	}
}

// NextBatch returns the next rows as a copy on the Go heap, or nil after the last.
func (r *Result) NextBatch() (batch arrow.RecordBatch, err error) {
	err = r.read(func() (err error) {
		if r.current == nil || r.batched == r.current.Len {
			r.batched = 0
			if r.current, err = r.nextFrame(); err != nil {
				return err
			}
		}
		if batch, err = r.current.ToArrow(r.Schema(), r.batched); err == nil {
			r.batched += int(batch.NumRows())
		}
		return err
	})
	return batch, unlessEnd(err)
}

// Close ends the statement and waits until it holds nothing. It may be called again.
func (r *Result) Close() {
	r.cancel(errResultClosed)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.end(context.Cause(r.ctx))
}

// errNoMoreRows is private so that no failure can be taken for the end.
var errNoMoreRows = errors.New("no more rows")

func unlessEnd(err error) error {
	if errors.Is(err, errNoMoreRows) {
		return nil
	}
	return err
}

func (r *Result) nextFrame() (*frame.Frame, error) {
	if r.source == nil {
		return nil, errNoMoreRows
	}
	f, err := r.source.Next()
	if f == nil && err == nil {
		err = errNoMoreRows
	} else if f != nil && r.listed != nil {
		r.listed.Update(func(s *progress.Status) { s.Rows += int64(f.Len) })
	}
	return f, err
}

// read runs step unless the result has ended, and ends it if step fails.
func (r *Result) read(step func() error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		if err := safely(r.ctx, step); err != nil {
			r.end(err)
		}
	}
	return r.err
}

func (r *Result) end(err error) {
	if r.err != nil {
		return
	}
	if r.err = err; !errors.Is(err, errNoMoreRows) {
		if r.err = failure(r.ctx, err); r.committed {
			r.err = sqlerr.From(r.err, sqlerr.Internal).WithHint("the change was committed, and only the rows of RETURNING are lost")
		}
	}
	r.cancel(r.err)
	if r.source != nil {
		r.source.Close()
	}
	r.source, r.current = nil, nil
	r.held.close()
	r.tables.close()
	r.onEnd()
}

// safely runs step unless ctx has ended. A panic fails the statement and spares the process.
func safely(ctx context.Context, step func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause).WithHint("this is a bug in weir\n%s", debug.Stack())
		}
	}()
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return step()
}

// failure is what the user sees of err. Once ctx has ended, whatever went wrong is a consequence of that.
func failure(ctx context.Context, err error) error {
	if ctx.Err() == nil || hasCode(err, sqlerr.OutcomeUnknown) {
		return sqlerr.From(err, sqlerr.Internal)
	}
	if known, ok := errors.AsType[*sqlerr.Error](context.Cause(ctx)); ok {
		return known
	}
	return sqlerr.New(sqlerr.Canceled, "the statement was canceled: %w", context.Cause(ctx))
}

// textRows is a result that the coordinator makes itself.
type textRows struct {
	rows [][]string
	next int
	out  *frame.Frame
}

func (r *Result) setText(names []string, rows [][]string) {
	bundle := frame.NewBundle(nil, textRowsPerFrame)
	source := &textRows{rows: rows, out: &frame.Frame{}}
	for _, name := range names {
		r.Columns = append(r.Columns, types.Column{Name: name, Type: types.Text})
		source.out.Columns = append(source.out.Columns, frame.NewVector(bundle, types.Text))
	}
	r.HasRows, r.source = true, source
}

const textRowsPerFrame = 64

func (t *textRows) Next() (*frame.Frame, error) {
	if t.out.Len = min(textRowsPerFrame, len(t.rows)-t.next); t.out.Len == 0 {
		return nil, nil
	}
	for c, column := range t.out.Columns {
		frame.Write[frame.View](column, t.out.Len)
		for i := range t.out.Len {
			column.SetValue(i, types.TextValue(t.rows[t.next+i][c]))
		}
	}
	t.next += t.out.Len
	return t.out, nil
}

func (t *textRows) Close() {}
