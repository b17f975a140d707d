package httpapi

import (
	"cmp"
	"context"
	"io"
	"net/http"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/spool"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

type format struct{ name, contentType string }

var formats = []format{
	{"json", "application/json"},
	{"jsonl", "application/x-ndjson"},
	{"csv", "text/csv; charset=utf-8"},
	{"table", "text/plain; charset=utf-8"},
	{"arrow", "application/vnd.apache.arrow.stream"},
}

func formatOf(r *http.Request) (format, error) {
	name := cmp.Or(r.URL.Query().Get("format"), "json")
	for _, f := range formats {
		if f.name == name {
			return f, nil
		}
	}
	return format{}, refusal(http.StatusBadRequest, sqlerr.BadParameter, "unknown format %q", name).hint("use csv, json, jsonl, arrow or table")
}

// newWriter returns a writer whose waits for memory end with ctx.
func (f format) newWriter(ctx context.Context, w io.Writer, columns []types.Column, lender spool.Lender) (text.Writer, error) {
	if f.name != "arrow" {
		return text.NewWriter(w, f.name, columns, text.Options{Header: true})
	}
	schema := frame.ArrowSchema(columns)
	return &arrowWriter{ctx: ctx, lender: lender, schema: schema, stream: ipc.NewWriter(w, ipc.WithSchema(schema))}, nil
}

// An arrowWriter writes Arrow's IPC stream format. It keeps nothing between frames.
type arrowWriter struct {
	ctx    context.Context
	lender spool.Lender
	schema *arrow.Schema
	stream *ipc.Writer
}

func (w *arrowWriter) Write(f *frame.Frame) error {
	if err := f.Load(); err != nil {
		return err
	}
	take := func(r *memory.Reservation) error { return r.Grow(f.ArrowBytes()) }
	return w.lender.With(w.ctx, take, func() error {
		for start := 0; start < f.Len; {
			batch, err := f.ToArrow(w.schema, start)
			if err != nil {
				return err
			}
			if err := w.stream.Write(batch); err != nil {
				return err
			}
			start += int(batch.NumRows())
		}
		return nil
	})
}

func (w *arrowWriter) Close() error { return w.stream.Close() }
