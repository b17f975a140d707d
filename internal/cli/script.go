// Package cli is what the weir command does between its flags and an engine: it runs scripts,
// prints results and errors, and obeys signals.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stream"
)

// A Backend runs the statements of one session.
type Backend interface {
	// Run runs a statement and writes its rows, if it has any, to out. An error from out is in the chain of its error.
	// It keeps the context's progress.Tracker, if there is one, up to date.
	Run(ctx context.Context, statement string, out Output) error
	// Follow runs a stream until it ends, or active does.
	Follow(active context.Context, d stream.Definition, checkpoint string, out Output, warnings io.Writer) error
	// Close ends the session.
	Close() error
}

// Output is where rows go, and how they look.
type Output struct {
	io.Writer
	// Format is one of Formats, and Width the window that a table must fit in, or 0.
	Format string
	Width  int
	// Acknowledge, if set, hears of a statement that gives no rows, with the number that it wrote.
	Acknowledge func(written int64)
}

// Formats are the ways to print rows. The first is the default.
var Formats = []string{"table", "record", "csv", "json", "jsonl"}

// Script is a source of statements.
type Script struct {
	// Name is what errors call it. It is empty for what was typed a moment ago.
	Name string
	open func() (io.ReadCloser, error)
}

// TextScript is SQL from the command line.
func TextScript(text string) Script { return ReaderScript("<command>", strings.NewReader(text)) }

// ReaderScript runs each statement as soon as r has given all of it.
func ReaderScript(name string, r io.Reader) Script {
	return Script{Name: name, open: func() (io.ReadCloser, error) { return io.NopCloser(r), nil }}
}

// FileScript is the SQL in a file, which may be UTF-16 if it starts with a byte-order mark.
func FileScript(path string) Script {
	return Script{Name: path, open: func() (io.ReadCloser, error) {
		file, err := os.Open(path)
		return struct {
			io.Reader
			io.Closer
		}{transform.NewReader(file, unicode.BOMOverride(transform.Nop)), file}, err
	}}
}

// Each runs the script's statements in order, up to the first that fails. Its error is for Report.
func (s Script) Each(ctx context.Context, run func(statement string) error) error {
	in, err := Await(ctx, s.open)
	if err != nil {
		return err
	}
	defer func() { _ = in.Close() }() // nothing was written
	splitter := sql.NewSplitter(in)
	for {
		source, err := Await(ctx, splitter.Next)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = run(source.Text)
		}
		if err != nil {
			return &scriptError{script: s.Name, source: source, err: err}
		}
	}
}

// Await makes a blocking call that ctx can end. The call itself is then left behind, with whatever it uses.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, zero T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return zero, fmt.Errorf("canceled: %w", context.Cause(ctx))
	}
}

// cancelableWriter gives up on a full pipe when ctx ends, and must not be used after that.
type cancelableWriter struct {
	ctx context.Context
	w   io.Writer
	// pending is a copy, because an abandoned write outlives the call.
	pending []byte
}

func (w *cancelableWriter) Write(p []byte) (int, error) {
	w.pending = append(w.pending[:0], p...)
	n, err := Await(w.ctx, func() (int, error) { return w.w.Write(w.pending) })
	if err != nil {
		return n, sqlerr.New(sqlerr.IO, "cannot write the result: %w", err)
	}
	return n, nil
}
