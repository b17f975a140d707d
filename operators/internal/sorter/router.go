package sorter

import (
	"slices"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
)

// A Router finds the range of each row, for one thread. It reads the digits that the sort does, and
// a later digit only of the rows that tie with a boundary so far.
type Router struct {
	order order
	// root is nil if there is one range.
	root   *fork
	rows   []int32
	digits []uint64
}

// A fork tells apart boundaries that agree before one position.
type fork struct {
	at position
	// digits are those that the boundaries have there, ascending and each once. below[i] counts all the
	// boundaries before those with digits[i], and has one more entry for the end.
	digits []uint64
	below  []int32
	// ties has the fork for the rows that have digits[i], or nil if the key ends there.
	ties []*fork
}

// NewRouter routes frames of the given columns by boundaries from package ranges.
// What it takes from the bundle does not depend on them.
func NewRouter(b *frame.Bundle, op *protocol.Sort, columns []types.Type, boundaries [][]types.Value) *Router {
	r := &Router{
		order: newOrder(op.Keys, row.NewLayout(columns, false)),
		rows:  frame.Scratch[int32](b, b.Rows()), digits: frame.Scratch[uint64](b, b.Rows()),
	}
	if len(boundaries) == 0 {
		return r
	}
	constants := frame.NewBundle(nil, 1)
	key := make([]*frame.Vector, len(r.order))
	for i, t := range r.order {
		key[i] = frame.NewVector(constants, columns[t.column])
	}
	keys := make([][]uint64, len(boundaries))
	for i, boundary := range boundaries {
		keys[i] = r.order.valueDigits(key, boundary)
	}
	r.root = r.order.newFork(position{0, nullDepth}, keys, 0)
	return r
}

// valueDigits returns all the digits of a key, with the help of a vector for each term.
func (o order) valueDigits(vectors []*frame.Vector, key []types.Value) (digits []uint64) {
	for i, v := range vectors {
		v.SetConstant(key[i], 1)
	}
	digit := make([]uint64, 1)
	for at := (position{0, nullDepth}); at.term < len(o); at = o.after(at, digit[0]) {
		o[at.term].vectorDigits(digit, vectors[at.term], frame.Range(0, 1), at.depth)
		digits = append(digits, digit[0])
	}
	return digits
}

// newFork uses up keys, the sorted digits from at on of the boundaries from first on.
func (o order) newFork(at position, keys [][]uint64, first int) *fork {
	if at.term == len(o) {
		return nil
	}
	f := &fork{at: at}
	for start, end := 0, 0; start < len(keys); start = end {
		digit := keys[start][0]
		for ; end < len(keys) && keys[end][0] == digit; end++ {
			keys[end] = keys[end][1:]
		}
		f.digits, f.below = append(f.digits, digit), append(f.below, int32(first+start))
		f.ties = append(f.ties, o.newFork(o.after(at, digit), keys[start:end], first+start))
	}
	f.below = append(f.below, int32(first+len(keys)))
	return f
}

// Route sets parts[i] to the number of boundaries that sort no later than row i. The key columns are loaded.
func (r *Router) Route(f *frame.Frame, parts []int32) {
	if r.root == nil {
		clear(parts[:f.Len])
		return
	}
	r.route(r.root, f, append(r.rows[:0], frame.Range(0, f.Len)...), parts)
}

// route reorders rows.
func (r *Router) route(k *fork, f *frame.Frame, rows, parts []int32) {
	t := &r.order[k.at.term]
	v := f.Columns[t.column]
	if k.at.depth == nullDepth && v.Valid == nil {
		if i, found := slices.BinarySearch(k.digits, t.nullDigit(false)); found {
			r.route(k.ties[i], f, rows, parts)
			return
		}
	}
	t.vectorDigits(r.digits, v, rows, k.at.depth)
	tied := k.place(rows, r.digits, parts)
	for i := 0; len(tied) > 0; i++ {
		n := 0
		for j, row := range tied {
			if parts[row] == k.below[i] {
				tied[n], tied[j] = row, tied[n]
				n++
			}
		}
		if n > 0 {
			r.route(k.ties[i], f, tied[:n], parts)
		}
		tied = tied[n:]
	}
}

// place gives each row its range as far as one digit tells, and returns, in place, the rows that need another.
func (k *fork) place(rows []int32, digits []uint64, parts []int32) (tied []int32) {
	tied = rows[:0]
	for j, row := range rows {
		digit, i := digits[j], 0
		// This binary search has no branch that depends on the row.
		for n := len(k.digits); n > 1; n -= n / 2 {
			i += n / 2 & -kernel.Bit(k.digits[i+n/2] <= digit)
		}
		if digit == k.digits[i] && k.ties[i] != nil {
			parts[row], tied = k.below[i], append(tied, row)
		} else {
			parts[row] = k.below[i+kernel.Bit(digit >= k.digits[i])]
		}
	}
	return tied
}
