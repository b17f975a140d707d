package dedupjoin

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// captures has a thread for each list of stored rows, which it probes against the keys 0 to 199.
// It returns the join, before any thread has sent what it found.
func (r *rig) captures(stored ...[]tuple) (*Join, []*thread) {
	j := r.join(&protocol.DedupJoin{}, rowsOf(200, func(i int) tuple { return incomingRow(i, i, "") }), 0, len(stored))
	var threads []*thread
	for _, rows := range stored {
		th := j.newThread(r.env())
		r.drain(j.before.Work(th))
		r.drain(driver.Consume(frametest.Stream(storedTypes, rows, 64), th.probeShared))
		threads = append(threads, th)
	}
	return j, threads
}

// merged sends every capture from a goroutine of its own, and returns the pairs that have a stored row.
func (r *rig) merged(j *Join, threads []*thread) (matched []tuple) {
	var senders sync.WaitGroup
	for _, th := range threads {
		senders.Go(func() { r.check(th.handOver(j.merger)) })
	}
	r.check(j.merger.receive(r.t.Context()))
	senders.Wait()
	r.drain(threads[0].merge(j.merger, j.index))
	for _, task := range outputTasks(j.merger, j.index) {
		stream, err := task(threads[0])
		r.check(err)
		matched = append(matched, r.drain(stream)...)
	}
	return inOrder(slices.DeleteFunc(matched, func(pair tuple) bool { return pair[positionAt].Null }))
}

func expectPairs(t *testing.T, got []tuple, want ...tuple) {
	t.Helper()
	if !slices.EqualFunc(got, inOrder(want), slices.Equal) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func pairOf(stored tuple, surplus bool) tuple {
	key := int(stored[0].Int())
	return slices.Concat(incomingRow(key, key, ""), stored, tuple{types.BoolValue(surplus)})
}

func TestDisjointBucketsGiveTheUnion(t *testing.T) {
	r, a, b, c := newRig(t, roomy), storedRow(1, 10), storedRow(64, 11), storedRow(199, 12)
	expectPairs(t, r.merged(r.captures([]tuple{a, storedRow(500, 13)}, []tuple{b, c})), pairOf(a, false), pairOf(b, false), pairOf(c, false))
}

func TestAConflictKeepsTheFirst(t *testing.T) {
	first, second, third := storedRow(7, 10), storedRow(7, 20), storedRow(7, 1<<protocol.PositionBits)
	for _, stored := range [][][]tuple{{{first}, {third}, {second}}, {{third}, {second, first}}, {{second, third, first}}} {
		r := newRig(t, roomy)
		expectPairs(t, r.merged(r.captures(stored...)), pairOf(first, false), pairOf(second, true), pairOf(third, true))
	}
}

func TestAnEmptyMessageChangesNothing(t *testing.T) {
	r, a := newRig(t, roomy), storedRow(3, 1)
	expectPairs(t, r.merged(r.captures(nil, []tuple{a}, []tuple{storedRow(900, 2)})), pairOf(a, false))
}

func TestTheMergerFreesWhatItWasSent(t *testing.T) {
	for _, folded := range []bool{true, false} {
		r := newRig(t, roomy)
		j, threads := r.captures([]tuple{storedRow(1, 1)}, []tuple{storedRow(2, 2)})
		for _, th := range threads {
			r.check(th.handOver(j.merger))
			if th.capture.matched != nil || th.capture.captured != nil || th.buffers.Used() == 0 {
				t.Fatal("a thread kept its capture, or never had one")
			}
		}
		if folded {
			r.check(j.merger.receive(t.Context()))
		}
		j.merger.close()
		if held := threads[0].buffers.Used() + threads[1].buffers.Used() + r.stats.Memory.Used() - j.memory.Used(); held != 0 {
			t.Errorf("folded %v: %d bytes are left", folded, held)
		}
	}
}

func TestAReceiveEndsOnCancel(t *testing.T) {
	m, cause := newMerger(2, nil), errors.New("enough")
	ctx, cancel := context.WithCancelCause(t.Context())
	m.send(&capture{})
	go cancel(cause)
	if err := m.receive(ctx); !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}

func TestAClosedChannelIsNoResult(t *testing.T) {
	m := newMerger(2, nil)
	m.send(&capture{})
	go close(m.messages)
	if err := m.receive(t.Context()); err == nil || m.awaited != 1 {
		t.Errorf("got %v with %d messages missing", err, m.awaited)
	}
}
