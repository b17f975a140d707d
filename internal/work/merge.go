package work

import (
	"math"
	"math/bits"
)

// A Code says how an item differs from one that sorts no later. Keys are read as sequences of digits,
// and the code holds the offset and the value of the first digit that differs. Of two items coded
// against the same one, that with the lower code comes first. The zero Code says that the keys are equal.
type Code struct{ high, low uint64 }

// Differs returns the code of an item whose first differing digit has the given value and an offset below 1<<63.
func Differs(offset, digit uint64) Code { return Code{high: 1<<63 - offset, low: digit} }

// exhausted stands for the item of a source that has ended, and loses every match.
var exhausted = Code{high: math.MaxUint64}

// Coded is an item with its code against the item before it in its batch. A batch's first needs no code.
type Coded[T any] struct {
	Code Code
	Item T
}

// MergeSorted merges sources of sorted, non-empty batches into batches that lie in out. An item is
// given out before its source is pulled again, so it may point into what the source owns.
//
// compare says whether a sorts no later than b, and codes the later against the earlier. Codes decide
// most matches without it, however long the prefixes that keys share.
func MergeSorted[T any](sources []Processor[[]Coded[T]], compare func(a, b T) (aFirst bool, later Code), out []T) Processor[[]T] {
	n := len(sources)
	return &merger[T]{sources: sources, compare: compare, out: out, cursors: make([]mergeCursor[T], n), losers: make([]contender, n)}
}

// A merger is a tree of losers. Source i is leaf len(sources)+i, and node n has the parent n/2.
type merger[T any] struct {
	sources []Processor[[]Coded[T]]
	compare func(a, b T) (bool, Code)
	out     []T
	cursors []mergeCursor[T]
	// losers holds the loser of each node's match, coded against its winner.
	losers []contender
	winner int
	// started counts the sources that have been pulled once.
	started int
	// dry says that the winner's batch is used up.
	dry bool
}

// A mergeCursor has no batch once its source has ended.
type mergeCursor[T any] struct {
	batch []Coded[T]
	next  int
}

type contender struct {
	code   Code
	source int
}

func (m *merger[T]) Next(turn *Turn) (Step[[]T], error) {
	for m.started < len(m.sources) {
		if step, err := m.pull(turn, m.started); err != nil || step.Outcome != Result {
			return step, err
		}
		if m.started++; m.started == len(m.sources) {
			m.winner = m.build(1)
		} else if turn.Over() {
			return Pause[[]T](), nil
		}
	}
	if m.dry {
		if step, err := m.pull(turn, m.winner); err != nil || step.Outcome != Result {
			return step, err
		}
		for node := (len(m.sources) + m.winner) / 2; node > 0; node /= 2 {
			m.winner, m.losers[node] = m.match(m.winner, m.losers[node].source)
		}
		m.dry = false
	}
	if len(m.sources) == 0 || m.cursors[m.winner].batch == nil {
		return Done[[]T](), nil
	}
	return Emit(m.fill()), nil
}

// pull answers Result once the source's cursor has a new batch or has ended.
func (m *merger[T]) pull(turn *Turn, source int) (Step[[]T], error) {
	step, err := m.sources[source].Next(turn)
	if err != nil || step.Outcome != Result && step.Outcome != Finished {
		return Forward[[]T](step), err
	}
	m.cursors[source] = mergeCursor[T]{batch: step.Value}
	return Step[[]T]{Outcome: Result}, nil
}

// build plays the matches under a node and returns their winner.
func (m *merger[T]) build(node int) (winner int) {
	if node >= len(m.sources) {
		return node - len(m.sources)
	}
	winner, m.losers[node] = m.match(m.build(2*node), m.build(2*node+1))
	return winner
}

// match compares the current items of two sources without the help of codes.
func (m *merger[T]) match(a, b int) (winner int, loser contender) {
	x, y := &m.cursors[a], &m.cursors[b]
	if y.batch == nil {
		return a, contender{exhausted, b}
	}
	if x.batch == nil {
		return b, contender{exhausted, a}
	}
	aFirst, later := m.compare(x.batch[x.next].Item, y.batch[y.next].Item)
	if aFirst {
		return a, contender{later, b}
	}
	return b, contender{later, a}
}

// fill takes winners until out is full or a batch is used up.
func (m *merger[T]) fill() []T {
	for n := range m.out {
		c := &m.cursors[m.winner]
		m.out[n] = c.batch[c.next].Item
		if c.next++; c.next == len(c.batch) {
			m.dry = true
			return m.out[:n+1]
		}
		if code := c.batch[c.next].Code; code != (Code{}) {
			m.winner = m.replay(code, m.winner)
		}
	}
	return m.out
}

// replay takes the last winner's successor up the tree. It and all that it meets are coded against that winner.
func (m *merger[T]) replay(code Code, source int) int {
	losers := m.losers
	for node := uint(len(losers)+source) / 2; node > 0; node /= 2 {
		held := &losers[node]
		high, low := held.code.high^code.high, held.code.low^code.low
		if high|low == 0 && code.high != 0 {
			source, *held = m.match(source, held.source)
			continue
		}
		// The outcome is as good as random, so the two change places under a mask instead of a branch.
		_, borrow := bits.Sub64(held.code.low, code.low, 0)
		_, borrow = bits.Sub64(held.code.high, code.high, borrow)
		swap := -borrow
		high, low = high&swap, low&swap
		sources := (held.source ^ source) & int(swap)
		*held = contender{Code{held.code.high ^ high, held.code.low ^ low}, held.source ^ sources}
		code, source = Code{code.high ^ high, code.low ^ low}, source^sources
	}
	return source
}

func (m *merger[T]) Close() {
	for _, source := range m.sources {
		source.Close()
	}
}
