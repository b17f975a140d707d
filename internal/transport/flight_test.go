package transport

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/flight/gen/flight"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/weirdb/weir/internal/lobby"
	"github.com/weirdb/weir/internal/protocol"
)

func neverCalled(t *testing.T) Handler {
	return func(context.Context, Conn) error {
		t.Error("a refused stream reached the handler")
		return nil
	}
}

// callAsStranger sends messages to a method of Flight, and returns the sizes of the answers and how the call ended.
func callAsStranger(t *testing.T, address, method string, messages ...*flight.FlightData) (answers []int, _ error) {
	client, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy())
	must(t, err)
	defer func() { _ = client.Close() }()
	stream, err := client.NewStream(t.Context(), &grpc.StreamDesc{ClientStreams: true, ServerStreams: true},
		"/"+flight.FlightService_ServiceDesc.ServiceName+"/"+method)
	must(t, err)
	for _, m := range messages {
		_ = stream.SendMsg(m) // RecvMsg says why it failed
	}
	for _ = stream.CloseSend(); ; {
		var answer flight.FlightData
		if err := stream.RecvMsg(&answer); err != nil {
			return answers, err
		}
		answers = append(answers, len(answer.AppMetadata)+len(answer.DataBody))
	}
}

func TestEveryMethodOfFlightRefusesAStranger(t *testing.T) {
	address := serveLoopback(t, Security{Secret: "right"}, neverCalled(t))
	var methods []string
	for _, method := range flight.FlightService_ServiceDesc.Methods {
		methods = append(methods, method.MethodName)
	}
	for _, method := range flight.FlightService_ServiceDesc.Streams {
		methods = append(methods, method.StreamName)
	}
	hello := &flight.FlightData{AppMetadata: []byte(strconv.Itoa(protocol.Version)), DataBody: make([]byte, nonceBytes)}
	for _, method := range methods {
		for _, messages := range [][]*flight.FlightData{
			nil, {{}}, {{AppMetadata: hello.AppMetadata}}, {hello}, {hello, {}}, {hello, {DataBody: []byte("right")}, {AppMetadata: []byte("work")}},
		} {
			answers, err := callAsStranger(t, address, method, messages...)
			if onlyANonce := method == "DoExchange" && slices.Equal(answers, []int{nonceBytes}); errors.Is(err, io.EOF) || answers != nil && !onlyANonce {
				t.Errorf("%s answered %v with %v bytes, and %v", method, messages, answers, err)
			}
		}
	}
}

func TestAStrangersLongMessageIsNotReadToItsEnd(t *testing.T) {
	address := serveLoopback(t, Security{Secret: "right"}, neverCalled(t))
	if _, err := callAsStranger(t, address, "DoExchange", &flight.FlightData{DataBody: make([]byte, 2*lobby.MaxGuestBytes)}); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v, want a broken connection", err)
	}
}

func TestOnlyTheSameSecretAndVersionAreAdmitted(t *testing.T) {
	unreached := neverCalled(t)
	for _, secrets := range [][2]string{{"right", "wrong"}, {"right", ""}, {"", "right"}} {
		address := serveLoopback(t, Security{Secret: secrets[0]}, unreached)
		_, err := newDialer(t, Security{Secret: secrets[1]}).Dial(t.Context(), address)
		wantError(t, err, "the same --secret")
	}
	dialer := newDialer(t, Security{})
	dialer.version = 9999
	_, err := dialer.Dial(t.Context(), serveLoopback(t, Security{}, unreached))
	wantError(t, err, "protocol version 9999 and the node called speaks "+strconv.Itoa(protocol.Version))
}

// recorder keeps the messages that its end sends.
type recorder struct {
	Conn
	sent []message
}

func (r *recorder) Send(header, body []byte) error {
	r.sent = append(r.sent, message{header: bytes.Clone(header), body: bytes.Clone(body)})
	return r.Conn.Send(header, body)
}

func TestAProofHidesTheSecretAndServesOnce(t *testing.T) {
	const secret = "correct horse"
	network := NewMemory()
	defer network.Listen("true", func(_ context.Context, conn Conn) error { return admit(conn, 1, secret, func() {}) })()
	defer network.Listen("mirror", echo)()
	dial := func(address string) Conn { return mustDial(t.Context(), t, network.Dialer("a"), address) }

	first := &recorder{Conn: dial("true")}
	must(t, greet(first, 1, secret))
	again := dial("true")
	var err error
	for _, m := range first.sent {
		if bytes.Contains(m.header, []byte(secret)) || bytes.Contains(m.body, []byte(secret)) {
			t.Error("the secret was sent")
		}
		must(t, again.Send(m.header, m.body))
		_, _, err = again.Recv()
	}
	wantError(t, err, "the same --secret")
	wantError(t, greet(dial("mirror"), 1, secret), "the same --secret")
}

func TestTLS(t *testing.T) {
	source := httptest.NewTLSServer(nil) // for its certificate, which names 127.0.0.1
	source.Close()
	roots := x509.NewCertPool()
	roots.AddCert(source.Certificate())
	security := Security{TLS: &tls.Config{Certificates: source.TLS.Certificates, RootCAs: roots}}
	address := serveLoopback(t, security, echo)
	roundTrip(t, mustDial(t.Context(), t, newDialer(t, security), address), []byte("private"), make([]byte, 100<<10))

	_, err := newDialer(t, Security{TLS: &tls.Config{RootCAs: x509.NewCertPool()}}).Dial(t.Context(), address)
	wantError(t, err, "certificate")
	if _, err := newDialer(t, Security{}).Dial(t.Context(), address); err == nil {
		t.Error("a caller without TLS was served")
	}
}

// countingListener counts the connections that it has accepted, and those still open.
type countingListener struct {
	net.Listener
	accepted, open atomic.Int64
}

type countedConn struct {
	net.Conn
	closed func()
}

func (l *countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	l.accepted.Add(1)
	l.open.Add(1)
	return countedConn{conn, sync.OnceFunc(func() { l.open.Add(-1) })}, nil
}

func (c countedConn) Close() error { c.closed(); return c.Conn.Close() }

func serveCounted(t *testing.T, address string) (*countingListener, func()) {
	inner, err := net.Listen("tcp", address)
	must(t, err)
	listener := &countingListener{Listener: inner}
	stop := ServeFlight(listener, Security{}, echo)
	t.Cleanup(stop)
	return listener, stop
}

func TestStreamsShareAConnectionThatIsDroppedWhenIdle(t *testing.T) {
	listener, _ := serveCounted(t, "127.0.0.1:0")
	dialer := newDialer(t, Security{})
	dialer.idleTimeout = 20 * time.Millisecond
	ctx, cancel := context.WithCancel(t.Context())
	first := mustDial(ctx, t, dialer, listener.Addr().String())
	for range 10 {
		mustDial(ctx, t, dialer, listener.Addr().String()).Close()
	}
	time.Sleep(3 * dialer.idleTimeout)
	roundTrip(t, first, []byte("in use"), nil)
	if accepted := listener.accepted.Load(); accepted != 1 {
		t.Errorf("%d connections were made", accepted)
	}
	cancel()
	eventually(t, "the connection is closed", func() bool { return listener.open.Load() == 0 })
	roundTrip(t, mustDial(t.Context(), t, dialer, listener.Addr().String()), []byte("again"), nil)
}

func TestAnErrorTooLongForATrailerArrivesCut(t *testing.T) {
	address := serveLoopback(t, Security{}, func(context.Context, Conn) error { return errors.New("why: " + strings.Repeat("é", maxMetadataBytes)) })
	_, _, err := mustDial(t.Context(), t, newDialer(t, Security{}), address).Recv()
	wantError(t, err, "why: éé")
}

func TestARestartedPeerIsReachedAtTheFirstTry(t *testing.T) {
	listener, stop := serveCounted(t, "127.0.0.1:0")
	address, dialer := listener.Addr().String(), newDialer(t, Security{})
	for round := range 10 {
		roundTrip(t, mustDial(t.Context(), t, dialer, address), []byte("up"), nil)
		stop()
		if round%2 == 0 {
			_, err := dialer.Dial(t.Context(), address)
			wantError(t, err, "refused")
		}
		_, stop = serveCounted(t, address)
	}
}

func TestStreamsPastTheBoundAreRefused(t *testing.T) {
	address, dialer := serveLoopback(t, Security{}, echo), newDialer(t, Security{})
	for range MaxStreams {
		mustDial(t.Context(), t, dialer, address)
	}
	_, err := dialer.Dial(t.Context(), address)
	wantError(t, err, "already serves")
}

// stockConn is a stream of Arrow's own client and codec.
type stockConn struct {
	flight.FlightService_DoExchangeClient
}

func (stockConn) Close() {}

func (c stockConn) Send(header, body []byte) error {
	return c.FlightService_DoExchangeClient.Send(&flight.FlightData{AppMetadata: header, DataBody: body, DataHeader: []byte("ignored")})
}

func (c stockConn) Recv() (header, body []byte, err error) {
	data, err := c.FlightService_DoExchangeClient.Recv()
	return data.GetAppMetadata(), data.GetDataBody(), err
}

func dialStock(t testing.TB, address string) Conn {
	client, err := grpc.NewClient(address, grpc.WithTransportCredentials(insecure.NewCredentials()), grpc.WithNoProxy(),
		grpc.WithStaticStreamWindowSize(streamWindowBytes), grpc.WithStaticConnWindowSize(connectionWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes), grpc.WithWriteBufferSize(socketBufferBytes))
	must(t, err)
	t.Cleanup(func() { _ = client.Close() })
	stream, err := flight.NewFlightServiceClient(client).DoExchange(t.Context())
	must(t, err)
	must(t, greet(stockConn{stream}, protocol.Version, ""))
	return stockConn{stream}
}

func TestTheWireFormIsFlights(t *testing.T) {
	conn := dialStock(t, serveLoopback(t, Security{}, echo))
	roundTrip(t, conn, nil, nil)
	roundTrip(t, conn, []byte("header"), bytes.Repeat([]byte("body"), 50_000))
}

// BenchmarkEcho sends 64 KiB bodies there and back, from a caller with each codec.
func BenchmarkEcho(b *testing.B) {
	address := serveLoopback(b, Security{}, echo)
	run := func(b *testing.B, conn Conn) {
		header, body := make([]byte, 33), make([]byte, 64<<10)
		b.SetBytes(2 * int64(len(body)))
		b.ReportAllocs()
		var sender sync.WaitGroup
		defer sender.Wait()
		sender.Go(func() {
			for range b.N {
				_ = conn.Send(header, body) // Recv fails too
			}
		})
		for range b.N {
			_, _, err := conn.Recv()
			must(b, err)
		}
	}
	b.Run("own", func(b *testing.B) { run(b, mustDial(b.Context(), b, newDialer(b, Security{}), address)) })
	b.Run("generated", func(b *testing.B) { run(b, dialStock(b, address)) })
}
