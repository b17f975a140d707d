package external

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/format/arrow"
	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// An encoder writes weir's side of the protocol to an outbox.
type encoder struct {
	outbox
	spec    Spec
	greeted bool
	// One of arrow and lines is set. keyBytes is what lines adds to each row.
	arrow    *arrow.Writer
	lines    text.Writer
	keyBytes int64
}

func (e *encoder) prepare(b *frame.Bundle, reserve func(memory.Spec) *memory.Reservation) (err error) {
	if e.spec.Protocol == JSONL {
		for _, column := range e.spec.Input {
			e.keyBytes += int64(len(column.Name) + len(`"":,`))
		}
		b.Charge(text.BufferBytes)
		e.lines, err = text.NewWriter(&e.outbox, "jsonl", e.spec.Input, text.Options{})
		return err
	}
	e.arrow, err = arrow.NewWriter(&e.outbox, e.spec.Input, true, "", func(spec memory.Spec) *memory.Reservation {
		spec.Minimum /= 3 // it never holds more than one frame
		return reserve(spec)
	})
	return err
}

// fits reports whether a loaded frame is about as small as an outbox, or cannot be cut.
func (e *encoder) fits(f *frame.Frame) bool {
	return f.Len == 1 || f.ArrowBytes()+e.keyBytes*int64(f.Len) <= int64(e.size)
}

func (e *encoder) begin(ctx context.Context, id int64) error {
	if e.ctx = ctx; !e.greeted {
		e.greeted = true
		settings := map[string]any{"protocol": e.spec.Protocol, "input": described(e.spec.Input), "output": described(e.spec.Output)}
		if err := json.NewEncoder(&e.outbox).Encode([]any{"weir", version, settings}); err != nil {
			return err
		}
	}
	if _, err := fmt.Fprintf(&e.outbox, "[\"begin\",%d]\n", id); err != nil || e.arrow == nil {
		return err
	}
	return e.arrow.Reset(&e.outbox)
}

func described(columns []types.Column) []map[string]string {
	all := make([]map[string]string, len(columns))
	for i, name := range types.UniqueNames(columns) {
		all[i] = map[string]string{"name": name, "type": columns[i].Type.String()}
	}
	return all
}

func (e *encoder) rows(ctx context.Context, f *frame.Frame) error {
	if e.ctx = ctx; e.arrow == nil {
		return e.lines.Write(f)
	}
	if err := e.arrow.Write(ctx, f); err != nil {
		return err
	}
	return e.arrow.Flush(ctx)
}

func (e *encoder) end(ctx context.Context, id int64) error {
	if e.ctx = ctx; e.arrow != nil {
		if err := e.arrow.Finish(ctx); err != nil {
			return err
		}
	}
	_, err := fmt.Fprintf(&e.outbox, "[\"end\",%d]\n", id)
	return err
}
