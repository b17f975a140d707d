package external

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/format/arrow"
	jsonformat "github.com/weirdb/weir/internal/format/json"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

// The first byte of a message says what it is.
const controlMark, rowMark, arrowMark = '[', '{', 0xff

// maxControlBytes bounds an acknowledgement or an error reply.
const maxControlBytes = 64 << 10

type rowDecoder interface {
	Push(ctx context.Context, message []byte) error
	Next(turn *work.Turn) (work.Step[*frame.Frame], error)
	Close()
}

// replies parses a child's standard output, and trusts none of it.
type replies struct {
	inbox
	source io.Reader
	// rows is nil for a sink. Under Arrow it is arrow.
	rows     rowDecoder
	arrow    *arrow.Decoder
	decoding bool
	// searched is how many of the unread bytes are known to have no line break.
	searched int

	// batch is the id of the last one begun, which is owed until it is acknowledged.
	batch int64
	owed  bool
}

func (r *replies) prepare(spec Spec, b *frame.Bundle, reserve func(memory.Spec) *memory.Reservation) {
	switch {
	case len(spec.Output) == 0:
	case spec.Protocol == Arrow:
		r.arrow = arrow.NewDecoder(b, "its output", spec.Output, reserve)
		r.rows = r.arrow
	default:
		r.rows = jsonformat.NewLineDecoder(b, "its output", spec.Output, reserve)
	}
}

// step gives a loaded frame, a Yield, or NeedsMore while a read is under way. At the end of the output it gives Finished.
func (r *replies) step(turn *work.Turn) (work.Step[*frame.Frame], error) {
	for !r.isBusy() {
		if r.decoding {
			step, err := r.rows.Next(turn)
			if err == nil && step.Outcome == work.Result {
				err = step.Value.Load()
			}
			if err != nil || step.Outcome != work.Finished {
				return step, badRows(err)
			}
			r.decoding = false
		}
		need, err := r.takeMessage(turn.Context())
		switch {
		case err != nil:
			return work.Step[*frame.Frame]{}, err
		case need == 0 && turn.Over():
			return work.Pause[*frame.Frame](), nil
		case need == 0:
		case r.err != nil:
			return work.Done[*frame.Frame](), nil
		default:
			if err := r.fill(turn.Context(), r.source, need); err != nil {
				return work.Step[*frame.Frame]{}, err
			}
		}
	}
	return work.More[*frame.Frame](), nil
}

// takeMessage acts on the next message, or returns how many unread bytes it needs first.
func (r *replies) takeMessage(ctx context.Context) (need int, err error) {
	if len(r.unread) == 0 {
		return 1, nil
	}
	var length int
	switch mark := r.unread[0]; {
	case mark == '\n' || mark == '\r':
		r.take(1)
		return 0, nil
	case mark == controlMark:
		if length, err = r.line(maxControlBytes); err != nil || length > len(r.unread) {
			return length, err
		}
		return 0, r.obey(r.take(length))
	case r.owed && mark == arrowMark && r.arrow != nil:
		n, err := r.arrow.MessageBytes(r.unread)
		if length = int(n); err != nil || length > len(r.unread) {
			return length, badRows(err)
		}
	case r.owed && mark == rowMark && r.arrow == nil && r.rows != nil:
		if length, err = r.line(jsonformat.MaxLineBytes); err != nil || length > len(r.unread) {
			return length, err
		}
		length = endOfRows(r.unread, length)
	default:
		return 0, stray(r.unread)
	}
	r.decoding = true
	return 0, badRows(r.rows.Push(ctx, r.take(length)))
}

// line returns the length of the first unread line, or one more than there is.
func (r *replies) line(most int) (length int, err error) {
	if i := bytes.IndexByte(r.unread[r.searched:], '\n'); i >= 0 {
		length, r.searched = r.searched+i+1, 0
	} else {
		length, r.searched = len(r.unread)+1, len(r.unread)
	}
	if length > most {
		return 0, sqlerr.New(sqlerr.LimitExceeded, "it wrote a line of more than %s, which begins %s", bytesize.Format(int64(most)), excerpt(r.unread))
	}
	return length, nil
}

// endOfRows passes the whole lines from end on that are rows.
func endOfRows(text []byte, end int) int {
	for end < len(text) && text[end] == rowMark {
		i := bytes.IndexByte(text[end:], '\n')
		if i < 0 {
			break
		}
		end += i + 1
	}
	return end
}

// obey takes ["ack", ID] or ["error", ID, MESSAGE].
func (r *replies) obey(line []byte) error {
	var kind, message string
	var id int64
	parts := []any{&kind, &id, &message}
	switch err := json.Unmarshal(line, &parts); {
	case err == nil && kind == "error" && len(parts) == 3:
		return fmt.Errorf("it reported an error in batch %d: %s", r.batch, strings.ReplaceAll(message, "\x00", ""))
	case err != nil || kind != "ack" || len(parts) != 2 || parts[1] == nil:
		return stray(line)
	case !r.owed:
		return fmt.Errorf("it acknowledged batch %d when none was due", id)
	case id != r.batch:
		return fmt.Errorf("it acknowledged batch %d in place of %d", id, r.batch)
	case r.arrow != nil && r.arrow.InStream():
		return fmt.Errorf("it acknowledged batch %d before it ended its Arrow stream", id)
	}
	r.owed = false
	return nil
}

const strayHint = "standard output is for the protocol alone, so print to standard error"

func stray(output []byte) error {
	return sqlerr.New(sqlerr.ProgramFailed, "it wrote %s to standard output, where the protocol has no place for it", excerpt(output)).WithHint(strayHint)
}

// badRows replaces a decoder's hint, which is about files and their options.
func badRows(err error) error {
	if err == nil || memory.WorthWaiting(err) != nil {
		return err
	}
	switch cause := sqlerr.From(err, sqlerr.BadData); cause.Code {
	case sqlerr.OutOfMemory:
		return cause
	case sqlerr.TypeMismatch:
		return cause.WithHint("make it write the columns that are declared")
	default:
		return cause.WithHint("make it write the columns that are declared; %s", strayHint)
	}
}

func excerpt(output []byte) string {
	line, _, _ := bytes.Cut(output[:min(len(output), 80)], []byte{'\n'})
	return fmt.Sprintf("%q", line)
}
