package sorter

import (
	"cmp"
	"slices"
	"sync"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/exchange"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/internal/work"
)

const (
	minFanIn = 2
	maxFanIn = 1024
	// A merge takes at most one part in mergeShare of what the pool can lend. It cannot give any back,
	// and the operators that it feeds need memory too.
	mergeShare = 4
)

// Merge is the second stage of a sort. No thread ever waits for another: one that finds nothing
// to do finishes, and the last one left makes the final merge.
type Merge struct {
	runs  *exchange.Store
	order order
	top   int64

	mu sync.Mutex
	// waiting is the runs that nobody is merging. It is read from the store at the first step.
	waiting []run
	listed  bool
	// threads counts the streams that have not finished, and merging those of them that are making a run.
	threads, merging int
}

// A run is a partition of the store.
type run struct {
	part, largestBlock int
	bytes              int64
}

// NewMerge merges the runs that are in the store when one of its streams is first pulled.
func NewMerge(op *protocol.Sort, _ []types.Type, runs *exchange.Store) *Merge {
	return &Merge{runs: runs, order: newOrder(op.Keys, runs.Layout), top: wantedRows(op)}
}

// Stream returns one thread's share of the work. Of all the streams one gives the rows, at most Top of
// them, and the others give none. Which one is not known beforehand.
func (m *Merge) Stream(env driver.Env) driver.Stream {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.threads++
	return &mergeStream{
		merge:   m,
		pass:    newPass(env, m),
		out:     newRunWriter(env, m.runs),
		decoder: row.NewDecoder(env.Bundle, m.runs.Layout, nil),
	}
}

// Close drops the runs that were not merged, once the streams are closed. The store stays open.
func (m *Merge) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, r := range m.waiting {
		m.runs.Drop(r.part)
	}
	m.waiting = nil
}

func (m *Merge) list(part int) {
	if size := m.runs.Size(part); size.Rows > 0 {
		m.waiting = append(m.waiting, run{part: part, bytes: size.Bytes, largestBlock: m.runs.LargestBlock(part)})
	}
}

// A job is what a thread is doing.
type job uint8

const (
	unassigned job = iota
	intermediate
	final
	retired
)

// assign chooses a thread's next job, and gives its pass the runs for it.
func (m *Merge) assign(p *pass) (job, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.listed {
		m.listed = true
		for part := range m.runs.Partitions() {
			m.list(part)
		}
	}
	slices.SortFunc(m.waiting, func(a, b run) int { return cmp.Compare(a.bytes, b.bytes) })
	// Only a thread that works alone has to make progress. Others leave it the memory for its large rows.
	budget, needed := max(minimumBytes, m.runs.Space().Pool.Lendable()/mergeShare), 0
	if m.merging == 0 {
		needed = minFanIn
	}
	if err := p.reserve(m.waiting[:min(len(m.waiting), maxFanIn)], budget, needed); err != nil {
		return retired, err
	}
	fanIn := len(p.readers)
	switch {
	case fanIn == 0, m.merging > 0 && (fanIn < minFanIn || fanIn == len(m.waiting)):
		p.keep(0)
		m.threads--
		return retired, nil
	case fanIn == len(m.waiting):
		m.waiting = nil
		return final, nil
	}
	// The smallest runs are merged, and no more of them than it takes for the rest to fit in one merge.
	excess, idle := len(m.waiting)+m.merging-fanIn, m.threads-m.merging
	p.keep(min(fanIn, (excess+idle-1)/idle+1))
	m.waiting = m.waiting[len(p.readers):]
	m.merging++
	return intermediate, nil
}

// submit hands in the run that an intermediate merge has made.
func (m *Merge) submit(part int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.merging--
	m.list(part)
}

type mergeStream struct {
	merge   *Merge
	job     job
	pass    *pass
	decoder *row.Decoder
	// An intermediate merge writes through out to part.
	out  *runWriter
	part int
}

func (s *mergeStream) Next(turn *work.Turn) (driver.Step, error) {
	for s.job != retired {
		if s.job == unassigned {
			if err := s.begin(); err != nil {
				return driver.Step{}, err
			}
			continue
		}
		step, err := s.pass.next(turn)
		switch {
		case err != nil:
		case step.Outcome == work.Finished:
			err = s.end()
		case step.Outcome != work.Result:
			return work.Forward[*frame.Frame](step), nil
		case s.job == final:
			return work.Emit(s.decoder.Frame(step.Value, s.pass.nulls)), nil
		default:
			err = s.out.AppendRows(step.Value, s.pass.nulls, nil)
		}
		if err != nil || turn.Over() {
			return work.Pause[*frame.Frame](), err
		}
	}
	return work.Done[*frame.Frame](), nil
}

func (s *mergeStream) begin() (err error) {
	if s.job, err = s.merge.assign(s.pass); s.job == retired {
		return err
	}
	if s.job == intermediate {
		s.part = s.merge.runs.AddPartition()
		s.out.start(s.part)
	}
	s.pass.start()
	return nil
}

func (s *mergeStream) end() error {
	s.pass.stop()
	if s.job == final {
		s.job = retired
		return nil
	}
	if err := s.out.Flush(); err != nil {
		return err
	}
	s.job = unassigned
	s.merge.submit(s.part)
	return nil
}

func (s *mergeStream) Close() {
	s.pass.stop()
	s.pass.memory.Close()
	s.out.memory.Close()
}
