package dedupjoin

import (
	"cmp"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
	"github.com/weirdb/weir/memory"
)

const (
	// thinBytes keeps a thinner's table in the cache.
	thinBytes = 1 << 20
	// A thinner that filled its table without halving its input lets restRows pass before it tries again.
	restRows = 1 << 19
)

// Thin drops, on one thread, rows that lose to another that came shortly before or after. So hot keys are not stored whole.
func Thin(env driver.Env, op *protocol.Thin, columns []types.Type, input driver.Stream) driver.Stream {
	b, r := env.Bundle, newRules(op.Join, row.NewLayout(columns, true))
	t := &thinner{
		table:  newTable(r, env.Reserve(memory.Spec{Name: name, Budget: memory.Sort, Minimum: ownPages * memory.PageSize})),
		hasher: newHasher(b, r), decoder: row.NewDecoder(b, r.layout, nil),
		writer: exchange.NewWriter(b, env.Reserve(memory.Spec{Name: name, Budget: memory.Bundles, Minimum: memory.PageSize})),
	}
	t.writer.Start(r.layout, row.Partitioning{}, t.absorb)
	return work.Transform(input, t)
}

type thinner struct {
	table   *table
	hasher  *hasher
	writer  *exchange.Writer
	decoder *row.Decoder

	// passing is a frame that goes on as it is. Any of its rows that the table took come twice, which changes nothing.
	passing *frame.Frame
	full    bool
	// Of taken rows the table is made, and given of its own are out.
	taken, given, resting int
}

func (t *thinner) Push(f *frame.Frame) error {
	if t.resting > 0 {
		t.passing, t.resting = f, t.resting-f.Len
		return nil
	}
	t.table.budget = thinBytes
	t.taken += f.Len
	err := cmp.Or(t.writer.Append(f, nil), t.writer.Flush())
	if t.full {
		t.passing = f
	}
	return err
}

func (t *thinner) absorb(_ int, block row.Block, owner *memory.Reservation) (err error) {
	defer owner.Free(block)
	if !t.full {
		_, err = t.hasher.fill(t.table, block)
	}
	if isFull(err) {
		t.full, err = true, nil
	}
	return err
}

func (t *thinner) Pull(_ *work.Turn, ended bool) (driver.Step, error) {
	if f := t.passing; f != nil {
		t.passing = nil
		return work.Emit(f), nil
	}
	if !t.full && !ended {
		return work.More[*frame.Frame](), nil
	}
	if left := t.table.rows[t.given:]; len(left) > 0 {
		left = left[:min(len(left), len(t.hasher.refs))]
		t.given += len(left)
		return work.Emit(t.decoder.Frame(left, t.table.nulls)), nil
	}
	if t.taken < 2*t.given+len(t.hasher.refs) {
		t.resting = restRows
	}
	t.table.free()
	t.full, t.taken, t.given = false, 0, 0
	return work.More[*frame.Frame](), nil
}

func (t *thinner) Close() { t.table.memory.Close() }
