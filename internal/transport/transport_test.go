package transport

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func serveLoopback(t testing.TB, security Security, handler Handler) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(ServeFlight(listener, security, handler))
	return listener.Addr().String()
}

func newDialer(t testing.TB, security Security) *FlightDialer {
	dialer := NewFlightDialer(security)
	t.Cleanup(dialer.Close)
	return dialer
}

func mustDial(ctx context.Context, t testing.TB, dialer Dialer, address string) Conn {
	t.Helper()
	conn, err := dialer.Dial(ctx, address)
	must(t, err)
	t.Cleanup(conn.Close)
	return conn
}

// onBoth runs a test on each transport. dial opens a stream to handler.
func onBoth(t *testing.T, handler Handler, test func(t *testing.T, dial func(context.Context) Conn)) {
	t.Run("memory", func(t *testing.T) {
		network := NewMemory()
		t.Cleanup(network.Listen("b", handler))
		test(t, func(ctx context.Context) Conn { return mustDial(ctx, t, network.Dialer("a"), "b") })
	})
	t.Run("flight", func(t *testing.T) {
		security := Security{Secret: "shared"}
		address, dialer := serveLoopback(t, security, handler), newDialer(t, security)
		test(t, func(ctx context.Context) Conn { return mustDial(ctx, t, dialer, address) })
	})
}

// echo returns each message, but for those whose header tells it to do something else.
func echo(_ context.Context, conn Conn) error {
	for {
		header, body, err := conn.Recv()
		if err != nil {
			return err
		}
		switch string(header) {
		case "finish":
			return nil
		case "fail":
			return errors.New("told to fail")
		case "close":
			_ = conn.Send([]byte("last"), nil)
			conn.Close()
			_, _, err := conn.Recv()
			return err
		}
		if err := conn.Send(header, body); err != nil {
			return err
		}
	}
}

func roundTrip(t *testing.T, conn Conn, header, body []byte) {
	t.Helper()
	must(t, conn.Send(header, body))
	gotHeader, gotBody, err := conn.Recv()
	must(t, err)
	if !bytes.Equal(gotHeader, header) || !bytes.Equal(gotBody, body) {
		t.Fatalf("a message of %d and %d bytes came back changed", len(header), len(body))
	}
}

func TestMessagesOfEverySizeArriveIntact(t *testing.T) {
	data := bytes.Repeat([]byte("0123456"), MaxMessageBytes/7+1)
	onBoth(t, echo, func(t *testing.T, dial func(context.Context) Conn) {
		conn := dial(t.Context())
		for _, size := range []int{0, 1, 127, 128, 1000, 1024, 16 << 10, 64 << 10, 64<<10 + 129, MaxMessageBytes} {
			roundTrip(t, conn, data[1:1+size/3], data[:size-size/3])
			roundTrip(t, conn, nil, data[:size])
		}
		wantError(t, conn.Send([]byte{1}, data[:MaxMessageBytes]), "larger than")
		roundTrip(t, conn, []byte("still"), []byte("works"))
	})
}

func TestTheCallerLearnsHowTheHandlerEnded(t *testing.T) {
	onBoth(t, echo, func(t *testing.T, dial func(context.Context) Conn) {
		after := func(order string) (Conn, string, error) {
			conn := dial(t.Context())
			must(t, conn.Send([]byte(order), nil))
			header, _, err := conn.Recv()
			return conn, string(header), err
		}
		if _, _, err := after("finish"); !errors.Is(err, io.EOF) {
			t.Errorf("got %v, want io.EOF", err)
		}
		_, _, err := after("fail")
		wantError(t, err, "told to fail")
		conn, header, err := after("close")
		if err != nil || header != "last" {
			t.Fatalf("got %q and %v, want the message sent before closing", header, err)
		}
		_, _, err = conn.Recv()
		wantError(t, err, "closed")
	})
}

func TestAStalledStreamIsBoundedStallsNoOtherAndEndsOnCancel(t *testing.T) {
	var sent, ended atomic.Int64
	flood := func(ctx context.Context, conn Conn) error {
		if header, _, _ := conn.Recv(); string(header) != "flood" {
			return echo(ctx, conn)
		}
		for body := make([]byte, 64<<10); conn.Send(nil, body) == nil; {
			sent.Add(int64(len(body)))
		}
		<-ctx.Done()
		ended.Add(1)
		return nil
	}
	onBoth(t, flood, func(t *testing.T, dial func(context.Context) Conn) {
		const stalled = 2 * connectionWindowBytes / streamWindowBytes
		sent.Store(0)
		ended.Store(0)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for range stalled {
			must(t, dial(ctx).Send([]byte("flood"), nil))
		}
		eventually(t, "the windows are full", func() bool { return sent.Load() >= stalled*streamWindowBytes })
		conn := dial(t.Context())
		must(t, conn.Send(nil, nil))
		for range 50 {
			roundTrip(t, conn, nil, make([]byte, 256<<10))
		}
		if each := sent.Load() / stalled; each > streamWindowBytes+128<<10 {
			t.Errorf("a stream took %d bytes that nobody read", each)
		}
		cancel()
		eventually(t, "the handlers end", func() bool { return ended.Load() == stalled })
	})
}

func TestCloseEndsBlockedCalls(t *testing.T) {
	deaf := func(ctx context.Context, _ Conn) error { <-ctx.Done(); return nil }
	onBoth(t, deaf, func(t *testing.T, dial func(context.Context) Conn) {
		conn := dial(t.Context())
		received := make(chan error)
		go func() { _, _, err := conn.Recv(); received <- err }()
		time.AfterFunc(50*time.Millisecond, conn.Close)
		for body := make([]byte, 64<<10); conn.Send(nil, body) == nil; {
			continue
		}
		if <-received == nil {
			t.Error("Recv gave a message that nobody sent")
		}
	})
}

func TestMemoryFaults(t *testing.T) {
	network := NewMemory()
	defer network.Listen("b", echo)()
	dialer := network.Dialer("a")
	silenced := func(fault func(string), node string) error {
		conn := mustDial(t.Context(), t, dialer, "b")
		fault(node)
		must(t, conn.Send([]byte("held"), nil))
		received := make(chan error)
		go func() { _, _, err := conn.Recv(); received <- err }()
		select {
		case err := <-received:
			t.Fatalf("a silent stream gave %v", err)
		case <-time.After(30 * time.Millisecond):
		}
		network.Heal(node)
		return <-received
	}
	for _, node := range []string{"a", "b", Link("b", "a")} {
		must(t, silenced(network.Freeze, node))
		wantError(t, silenced(network.CutOff, node), "reset")

		conn := mustDial(t.Context(), t, dialer, "b")
		network.Kill(node)
		_, _, err := conn.Recv()
		wantError(t, err, "reset")
		_, err = dialer.Dial(t.Context(), "b")
		wantError(t, err, "refused")
		network.Heal(node)
		roundTrip(t, mustDial(t.Context(), t, dialer, "b"), []byte("back"), nil)
	}
}

func TestMemoryDelaysMessagesAndClosing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network, hungUp := NewMemory(), make(chan time.Time)
		defer network.Listen("b", func(ctx context.Context, conn Conn) error {
			defer func() { hungUp <- time.Now() }()
			return echo(ctx, conn)
		})()
		network.Delay("b", time.Second)
		network.Delay(Link("a", "b"), 2*time.Second)
		began, conn := time.Now(), mustDial(t.Context(), t, network.Dialer("a"), "b")
		roundTrip(t, conn, []byte("slow"), nil)
		conn.Close()
		if took := (<-hungUp).Sub(began); took != 9*time.Second {
			t.Errorf("there, back and the closing took %v", took)
		}
	})
}
