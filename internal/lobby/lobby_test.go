package lobby

import (
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"
)

// endless is a caller that never stops sending.
type endless struct {
	net.Conn
	closed bool
}

func (*endless) Read(into []byte) (int, error) { return len(into), nil }

func (e *endless) Close() error {
	e.closed = true
	return nil
}

func TestOnlyAnAdmittedGuestIsReadWithoutBound(t *testing.T) {
	g := New().Enter(&endless{})
	if n, err := io.Copy(io.Discard, g); n != MaxGuestBytes || !errors.Is(err, errTooMuch) {
		t.Errorf("read %d bytes, and then %v", n, err)
	}
	g.Admit()
	if _, err := io.CopyN(io.Discard, g, 2*MaxGuestBytes); err != nil {
		t.Error(err)
	}
}

func TestAFullLobbyWaitsForAPlaceAndThenTakesTheEarliests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := New(), time.Now()
		var callers [maxGuests]endless
		var guests [maxGuests]*Guest
		for i := range callers {
			guests[i] = l.Enter(&callers[i])
		}
		time.AfterFunc(leastStay/4, guests[0].Admit)
		time.AfterFunc(leastStay/2, func() { _ = guests[5].Close() })
		for _, want := range []time.Duration{leastStay / 4, leastStay / 2, leastStay} {
			if l.Enter(&endless{}); time.Since(start) != want {
				t.Errorf("entered after %v, want %v", time.Since(start), want)
			}
		}
		synctest.Wait()
		for i, caller := range callers {
			if caller.closed != (i == 1 || i == 5) {
				t.Errorf("caller %d: closed is %t", i, caller.closed)
			}
		}
	})
}

func TestAGuestThatIsHeardKeepsItsPlaceForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := New(), time.Now()
		for range maxGuests {
			g := l.Enter(&endless{})
			go func() {
				for time.Since(start) < longestStay-leastStay/2 {
					time.Sleep(leastStay / 2)
					_, _ = g.Read(make([]byte, 1)) // it never fails
				}
			}()
		}
		if l.Enter(&endless{}); time.Since(start) != longestStay {
			t.Errorf("entered after %v, want %v", time.Since(start), longestStay)
		}
	})
}
