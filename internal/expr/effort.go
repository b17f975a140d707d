package expr

import (
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

// A step is about a byte that is read, a few nanoseconds. Work that can take more than linear time counts them.
const (
	// stepsPerLook is how often it looks for a cancel.
	stepsPerLook = 1 << 20
	// One call of a function on one row may take stepsPerValue, and stepsPerByte for each byte of its arguments.
	stepsPerValue, stepsPerByte = 1 << 29, 32
	// stepsForConstant is the budget where there is no query to cancel, as in folding.
	stepsForConstant = 1 << 27
)

// effort is the account of the steps that are taken on one frame.
type effort struct {
	// current is the row that is being worked on, and spent what has gone into the one that was at the last look.
	current, looked rowOfCall
	steps, spent    int
	// stopped is why the work must end, or nil. From then on results are wrong, and must not be used.
	stopped error
}

type rowOfCall struct {
	call *invocation
	row  int
}

// allowance returns the steps that the row may take.
func (r rowOfCall) allowance() int {
	steps := stepsPerValue
	for k, arg := range r.call.args {
		if arg.Type.Physical() == types.PhysView && r.row < r.call.n && arg.Valid.Has(r.row) {
			steps += stepsPerByte * len(r.call.text(k, r.row))
		}
	}
	return steps
}

// proceed hears of work that may take long, and reports whether to go on.
func (e *entry) proceed(steps int) bool {
	switch e.steps += steps; {
	case e.steps < stepsPerLook || e.stopped != nil:
	case e.bundle.Interrupted != nil:
		e.stopped = e.look()
	case e.steps > stepsForConstant:
		e.stopped = sqlerr.New(sqlerr.LimitExceeded, "a constant takes too long to compute here")
	}
	return e.stopped == nil
}

func (e *entry) look() error {
	if e.current != e.looked {
		e.looked, e.spent = e.current, 0
	}
	if e.spent, e.steps = e.spent+e.steps, 0; e.spent > stepsPerValue && e.spent > e.current.allowance() {
		return sqlerr.New(sqlerr.LimitExceeded, "a function takes too long on one value: the limit is about %d million steps", stepsPerValue>>20).
			WithHint("simplify the pattern, split the value, or unnest the lists and join them")
	}
	return e.bundle.Interrupted()
}
