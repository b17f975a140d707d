package join

import (
	"bytes"
	"errors"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/expr"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/keyset"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
)

// A matcher finds the pairs of one probe frame's rows with a table's, a batch at a time.
type matcher struct {
	*scratch
	op       *protocol.Join
	residual *expr.Predicate
	selector *frame.Selector
	decoder  *row.Decoder

	table *table
	in    *frame.Frame
	keys  []*frame.Vector
	// The probe rows still on a chain are scratch.rows[:active], each at scratch.refs. All chains are
	// walked a step at a time, so that their cache misses overlap. In the current step the rows before
	// next have moved on, and those whose chains go on have been packed into the first kept places.
	active, next, kept int

	pairRows []int32
	pairRefs []row.Ref
	distinct []uint8
	pairs    frame.Frame
}

func newMatcher(b *frame.Bundle, op *protocol.Join, s shape, build *row.Layout) (*matcher, error) {
	n := b.Rows()
	m := &matcher{
		scratch: newScratch(b, op, build), op: op, keys: make([]*frame.Vector, len(s.keys)),
		selector: frame.NewSelector(b, s.layout.Types), decoder: row.NewDecoder(b, build, nil),
		pairRows: frame.Scratch[int32](b, n), pairRefs: frame.Scratch[row.Ref](b, n), distinct: frame.Scratch[uint8](b, n),
	}
	var err error
	if s.residual != nil {
		m.residual, err = expr.CompilePredicate(b, s.residual)
	}
	return m, err
}

// loadKeys starts on a frame of carried columns.
func (m *matcher) loadKeys(in *frame.Frame, keys []int) error {
	m.in, m.active, m.next, m.kept = in, 0, 0, 0
	for i, key := range keys {
		m.keys[i] = in.Columns[key]
		if err := m.keys[i].Load(); err != nil {
			return err
		}
	}
	return nil
}

func (m *matcher) hashKeys() []uint64 {
	hashes := m.hashes[:m.in.Len]
	row.Hash(m.keys, hashes)
	return hashes
}

// lookup finds each row's chain. Unless the table is dense it leaves the keys' hashes in scratch.
func (m *matcher) lookup(t *table) {
	m.table = t
	if t.dense != nil {
		m.active = t.dense.lookup(keyset.Integers(m.keys[0], m.integers), frame.Range(0, m.in.Len), m.hashes, m.rows, m.refs)
	} else {
		m.active = t.lookup(m.hashKeys(), m.rows, m.refs)
	}
	for i, key := range m.keys {
		if key.Valid != nil && !m.op.NullsMatch[i] {
			m.retain(func(r int32) bool { return key.Valid.Has(int(r)) })
		}
	}
}

// retain takes rows off their chains, and starts a new step with the others.
func (m *matcher) retain(keep func(r int32) bool) {
	copy(m.rows[m.kept:], m.rows[m.next:m.active])
	copy(m.refs[m.kept:], m.refs[m.next:m.active])
	n := 0
	for i, r := range m.rows[:m.kept+m.active-m.next] {
		m.rows[n], m.refs[n] = r, m.refs[i]
		n += kernel.Bit(keep(r))
	}
	m.active, m.next, m.kept = n, 0, 0
}

// nextPairs returns the next matches, which may be none, while there are active rows.
// It stops walking once it has enough candidates.
func (m *matcher) nextPairs(enough int) ([]int32, []row.Ref, error) {
	var rows []int32
	var refs []row.Ref
	if d := m.table.dense; d != nil && (!d.repeats.Load() || testsExistence(m.op.Kind) && m.residual == nil) {
		rows, refs, m.active = m.rows[:m.active], m.refs[:m.active], 0
	} else {
		n := m.walk(enough)
		rows, refs = m.pairRows[:n], m.pairRefs[:n]
	}
	if m.table.dense == nil && len(m.keys) > 0 {
		n := m.keepEqualKeys(rows, refs)
		rows, refs = rows[:n], refs[:n]
	}
	if m.residual == nil {
		return rows, refs, nil
	}
	n, err := m.keepResidual(rows, refs)
	return rows[:n], refs[:n], err
}

func (m *matcher) walk(enough int) int {
	n := 0
	for n < enough && m.active > 0 {
		count := min(len(m.pairRows)-n, m.active-m.next)
		rows, refs := m.pairRows[n:n+count], m.pairRefs[n:n+count]
		copy(rows, m.rows[m.next:])
		copy(refs, m.refs[m.next:])
		following := m.refs[m.next : m.next+count]
		for i, r := range refs {
			following[i] = nextInChain(r)
		}
		kept := m.kept
		for i, r := range following {
			*kernel.At(m.rows, kept), *kernel.At(m.refs, kept) = rows[i], r
			kept += kernel.Bit(r != 0)
		}
		n, m.next, m.kept = n+count, m.next+count, kept
		if m.next == m.active {
			m.active, m.next, m.kept = kept, 0, 0
		}
	}
	return n
}

func (m *matcher) keepEqualKeys(rows []int32, refs []row.Ref) int {
	distinct := m.distinct[:len(rows)]
	clear(distinct)
	m.decodeKeys(m.op.BuildKeys, m.table.layout, refs, m.table.nulls)
	for i, key := range m.keys {
		row.MarkDistinct(key, rows, m.buildKeys[i], distinct)
	}
	n := 0
	for i, differs := range distinct {
		*kernel.At(rows, n), *kernel.At(refs, n) = rows[i], refs[i]
		n += int(1 - differs)
	}
	return n
}

func (m *matcher) keepResidual(rows []int32, refs []row.Ref) (int, error) {
	n := 0
	for start, size := 0, len(rows); start < len(rows); {
		end := min(start+size, len(rows))
		m.pairs.Len = end - start
		m.pairs.Columns = append(append(m.pairs.Columns[:0], m.probeColumns(rows[start:end])...),
			m.decoder.Frame(refs[start:end], m.table.nulls).Columns...)
		passed, err := m.residual.Select(&m.pairs)
		if errors.Is(err, frame.ErrFull) && m.pairs.Len > 1 {
			size = m.pairs.Len / 2
			continue
		}
		if err != nil {
			return 0, err
		}
		kernel.Gather(rows[n:], rows[start:], passed)
		kernel.Gather(refs[n:], refs[start:], passed)
		n, start = n+len(passed), end
	}
	return n, nil
}

// probeColumns returns the carried columns at the given rows.
func (m *matcher) probeColumns(rows []int32) []*frame.Vector {
	if len(rows) == m.in.Len && bytes.Equal(kernel.Bytes(rows), kernel.Bytes(frame.Range(0, len(rows)))) {
		return m.in.Columns
	}
	return m.selector.Select(m.in.Columns, rows).Columns
}
