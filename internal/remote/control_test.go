package remote_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/sqlerr"
)

// attempt is a worker's control that a test plays.
type attempt struct {
	commands chan protocol.Command
	statuses chan protocol.Status
	failure  chan error
	closed   chan struct{}
	once     sync.Once
}

func (a *attempt) Send(command protocol.Command) error { a.commands <- command; return nil }
func (a *attempt) Close()                              { a.once.Do(func() { close(a.closed) }) }

func (a *attempt) Recv() (protocol.Status, error) {
	select {
	case status := <-a.statuses:
		return status, nil
	case err := <-a.failure:
		return protocol.Status{}, err
	case <-a.closed:
		return protocol.Status{}, errors.New("closed")
	}
}

func openAttempt(ctx context.Context, t *testing.T, start func(host) rig) (rig, remote.Control, *attempt) {
	a := &attempt{commands: make(chan protocol.Command, 100), statuses: make(chan protocol.Status), failure: make(chan error), closed: make(chan struct{})}
	name := protocol.Attempt{Query: "q", Number: 3}
	r := start(host{open: func(got protocol.Attempt) (remote.Control, error) {
		if got != name {
			t.Errorf("opened %v, want %v", got, name)
		}
		return a, nil
	}})
	control, err := r.Open(ctx, r.address, name)
	must(t, err)
	t.Cleanup(control.Close)
	return r, control, a
}

func TestCommandsAndStatusesArriveInOrderWhateverTheirSize(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		_, control, a := openAttempt(t.Context(), t, start)
		for i := range 20 {
			must(t, control.Send(protocol.Command{Order: &protocol.Order{Number: i, Phase: &protocol.Phase{}}}))
		}
		for i := range 20 {
			if got := await(t, "a command", a.commands); got.Order.Number != i || got.Order.Phase == nil {
				t.Fatalf("command %d is %+v", i, got.Order)
			}
		}
		for i, size := range []int{0, 64 << 10, 3 << 20, 10} {
			text := strings.Repeat("x", size)
			a.statuses <- protocol.Status{Order: i, Err: &sqlerr.Error{Code: sqlerr.IO, Message: text}}
			got, err := control.Recv()
			must(t, err)
			if got.Order != i || got.Err.Message != text {
				t.Fatalf("status %d came changed", i)
			}
		}
	})
}

func TestAValuePastTheBoundIsAnErrorOfTheQuery(t *testing.T) {
	_, control, a := openAttempt(t.Context(), t, func(h host) rig { return memoryRig(t, h) })
	a.statuses <- protocol.Status{Err: &sqlerr.Error{Message: strings.Repeat("x", remote.MaxValueBytes)}}
	_, err := control.Recv()
	if sqlerr.From(err, sqlerr.Internal).Code != sqlerr.LimitExceeded || errors.Is(err, remote.ErrLost) {
		t.Fatalf("got %v", err)
	}
}

func TestAQuietControlLivesUntilItIsClosedOrCancelled(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		ctx, cancel := context.WithCancel(t.Context())
		_, closed, first := openAttempt(t.Context(), t, start)
		_, cancelled, second := openAttempt(ctx, t, start)
		time.Sleep(2 * quick.HostPatience)
		must(t, closed.Send(protocol.Command{Start: true}))
		await(t, "the command", first.commands)

		time.AfterFunc(10*time.Millisecond, closed.Close)
		if _, err := closed.Recv(); err == nil || errors.Is(err, remote.ErrLost) {
			t.Errorf("Recv on a closed control gave %v", err)
		}
		time.AfterFunc(10*time.Millisecond, cancel)
		if _, err := cancelled.Recv(); !errors.Is(err, context.Canceled) {
			t.Errorf("Recv on a cancelled control gave %v", err)
		}
		if closed.Send(protocol.Command{}) == nil {
			t.Error("Send on a closed control did not fail")
		}
		await(t, "the closed attempt's end", first.closed)
		await(t, "the cancelled attempt's end", second.closed)
	})
}

func TestBothEndsOfAControlNoticeAFault(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		for _, fault := range []func(rig){func(r rig) { r.freeze() }, func(r rig) { r.kill() }} {
			r, control, a := openAttempt(t.Context(), t, start)
			fault(r)
			_, err := control.Recv()
			wantLost(t, err, r.address)
			wantLost(t, control.Send(protocol.Command{}), r.address)
			await(t, "the attempt's end", a.closed)
			_, err = r.Open(t.Context(), r.address, protocol.Attempt{})
			wantLost(t, err, r.address)
		}
	})
}

func TestAHostsErrorsKeepTheirMeaning(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		everyWay := func(failure error) (errs [3]error) {
			r := start(host{
				open: func(protocol.Attempt) (remote.Control, error) { return nil, failure },
				serve: func(context.Context, protocol.Pull, func(remote.Parcel) error) (protocol.Summary, error) {
					return protocol.Summary{}, failure
				},
			})
			_, errs[0] = r.Open(t.Context(), r.address, protocol.Attempt{})
			_, errs[1] = r.Pull(t.Context(), r.address, protocol.Pull{}, r.owner, nil)
			_, control, a := openAttempt(t.Context(), t, start)
			a.statuses <- protocol.Status{Order: 1}
			a.failure <- failure
			await(t, "the attempt's end", a.closed)
			if status, err := control.Recv(); err != nil || status.Order != 1 {
				t.Errorf("got %v and %v, want the status before the failure", status, err)
			}
			_, errs[2] = control.Recv()
			return errs
		}
		for _, err := range everyWay(fmt.Errorf("stage 2: %w", errOfQuery)) {
			wantErrorOfQuery(t, err)
		}
		for _, err := range everyWay(sqlerr.New(sqlerr.IO, "%w: draining", remote.ErrLost)) {
			wantLost(t, err, "draining")
		}
	})
}
