package join

import (
	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/kernel"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

// What is known of a probe row.
const (
	unmatched uint8 = iota
	matched
	deferred
	// flagging is a row that was first to reach its key in a join that gives build rows.
	flagging
)

// fewPairs is where walking stops for rows that one match settles: enough to be worth a batch.
const fewPairs = 64

// A prober turns a matcher's pairs into the output of the join's kind.
type prober struct {
	*matcher
	shape shape
	build *row.Layout
	fates []uint8
	mark  *frame.Vector
	out   frame.Frame
}

func newProber(b *frame.Bundle, op *protocol.Join, s shape, build *row.Layout) (*prober, error) {
	m, err := newMatcher(b, op, s, build)
	p := &prober{matcher: m, shape: s, build: build, fates: frame.Scratch[uint8](b, b.Rows())}
	if givesProbeRows(op.Kind) {
		for _, t := range s.probe {
			p.out.Columns = append(p.out.Columns, &frame.Vector{Type: t}) // stays so if nobody reads it
		}
	}
	if op.Kind == protocol.MarkJoin {
		p.mark = frame.NewVector(b, types.Bool)
		p.out.Columns = append(p.out.Columns, p.mark)
	} else if !testsExistence(op.Kind) {
		p.out.Columns = append(p.out.Columns, make([]*frame.Vector, len(build.Types))...)
	}
	return p, err
}

func (p *prober) start(in *frame.Frame) error {
	clear(p.fates[:in.Len])
	return p.loadKeys(in, p.shape.keys)
}

// pull gives the current frame's pairs, and NeedsMore once its chains are walked.
func (p *prober) pull(turn *work.Turn) (driver.Step, error) {
	kind, enough := p.op.Kind, len(p.pairRows)
	if testsExistence(kind) || !givesProbeRows(kind) && p.residual == nil {
		enough = fewPairs
	}
	for p.active > 0 {
		rows, refs, err := p.nextPairs(enough)
		if err != nil {
			return driver.Step{}, err
		}
		p.flag(rows, refs)
		if givesPairs(kind) && len(rows) > 0 {
			return work.Emit(p.assemble(len(rows), p.probeColumns(rows), p.decoder.Frame(refs, p.table.nulls).Columns)), nil
		}
		if !givesPairs(kind) && p.active > 0 {
			p.retain(func(r int32) bool { return p.fates[r] != matched })
		}
		if p.active > 0 && turn.Over() {
			return work.Pause[*frame.Frame](), nil
		}
	}
	return work.More[*frame.Frame](), nil
}

func (p *prober) flag(rows []int32, refs []row.Ref) {
	kind := p.op.Kind
	if flagsProbeRows(kind) {
		for _, r := range rows {
			p.fates[r] = matched
		}
	}
	switch {
	case !givesProbeRows(kind) && p.residual == nil:
		// Whoever flags a key's first row goes on to flag all of its rows, so the next to come can stop there.
		for i, r := range refs {
			if fate := &p.fates[rows[i]]; *fate == unmatched {
				*fate = [...]uint8{flagging, matched}[kernel.Bit(isMatched(r))]
			}
			setMatched(r)
		}
	case kind.KeepsBuildRows():
		for _, r := range refs {
			setMatched(r)
		}
	}
}

// verdicts returns what the current frame's rows give for having a match or none, or nil.
func (p *prober) verdicts() *frame.Frame {
	kind := p.op.Kind
	if !flagsProbeRows(kind) {
		return nil
	}
	low, high := unmatched, unmatched
	if kind == protocol.SemiJoin {
		low = matched
	}
	if kind == protocol.SemiJoin || kind == protocol.MarkJoin {
		high = matched
	}
	n := 0
	for i, fate := range p.fates[:p.in.Len] {
		*kernel.At(p.pairRows, n) = int32(i)
		n += kernel.Bit(fate-low <= high-low)
	}
	if n == 0 {
		return nil
	}
	rows := p.pairRows[:n]
	if kind == protocol.MarkJoin {
		kernel.Gather(frame.Write[uint8](p.mark, n), p.fates, rows)
	}
	if testsExistence(kind) {
		return p.assemble(n, p.probeColumns(rows), nil)
	}
	return p.assemble(n, p.probeColumns(rows), allNull(p.decoder.Frame(p.pairRefs[:n], 0)))
}

// leftovers streams what build rows give for having had a match or none, once all probing is done.
func (p *prober) leftovers(blocks []row.Block) driver.Stream {
	w, wanted := walk{layout: p.build, blocks: blocks}, p.op.Kind == protocol.RightSemiJoin
	return work.Func[*frame.Frame]{OnNext: func(turn *work.Turn) (driver.Step, error) {
		for {
			refs, n := w.next(p.pairRefs), 0
			if len(refs) == 0 {
				return work.Done[*frame.Frame](), nil
			}
			for _, r := range refs {
				refs[n] = r
				n += kernel.Bit(isMatched(r) == wanted)
			}
			if n > 0 {
				probe := allNull(p.selector.Select(p.out.Columns[:0], frame.Range(0, n)))
				return work.Emit(p.assemble(n, probe, p.decoder.Frame(refs[:n], w.nulls).Columns)), nil
			}
			if turn.Over() {
				return work.Pause[*frame.Frame](), nil
			}
		}
	}}
}

// allNull overwrites the columns of a frame that the prober owns.
func allNull(f *frame.Frame) []*frame.Vector {
	for _, v := range f.Columns {
		v.SetConstant(types.Null, f.Len)
	}
	return f.Columns
}

func (p *prober) assemble(n int, carried, build []*frame.Vector) *frame.Frame {
	p.out.Len = n
	if givesProbeRows(p.op.Kind) {
		for i, c := range p.shape.carried {
			p.out.Columns[c] = carried[i]
		}
	}
	copy(p.out.Columns[len(p.out.Columns)-len(build):], build)
	return &p.out
}

// A probing is a prober as a transformation of frames. begin looks a frame's rows up; end is called when
// their chains are walked, and says whether their fates are final.
type probing struct {
	*prober
	begin func(in *frame.Frame) error
	end   func() bool
	busy  bool
}

func (p *probing) Push(in *frame.Frame) error {
	p.busy = true
	return p.begin(in)
}

func (p *probing) Pull(turn *work.Turn, _ bool) (driver.Step, error) {
	if !p.busy {
		return work.More[*frame.Frame](), nil
	}
	step, err := p.pull(turn)
	if err != nil || step.Outcome != work.NeedsMore {
		return step, err
	}
	p.busy = false
	if p.end() {
		if out := p.verdicts(); out != nil {
			return work.Emit(out), nil
		}
	}
	return step, nil
}

func (*probing) Close() {}
