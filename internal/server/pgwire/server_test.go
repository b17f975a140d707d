package pgwire

import (
	"context"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/weirdb/weir/internal/server/quota"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

func TestTheTokenIsThePassword(t *testing.T) {
	n := start(t)
	for _, wrong := range []string{"''", "the-toke", token + "s"} {
		_, err := n.dial("password=" + wrong)
		_ = wantError(t, err, codeBadPassword, "password")
	}
	c, err := start(t, func(s *setup) { s.Token = "" }).dial("password='' user=bob dbname=sales")
	must(t, err)
	c.want("SELECT current_user, current_database(), pg_backend_pid()", fmt.Sprint("bob|sales|", c.PgConn().PID()))
}

func TestNothingButThePasswordIsTakenFirst(t *testing.T) {
	n := start(t)
	startup, err := (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann", "password": token}}).Encode(nil)
	must(t, err)
	query, err := (&pgproto3.Query{String: "CREATE TABLE t (n int)"}).Encode(nil)
	must(t, err)
	for kind := range 256 {
		query[0] = byte(kind)
		answer := pgproto3.NewFrontend(strings.NewReader(n.sendRaw(slices.Concat(startup, query))), nil)
		var got []string
		for message, err := answer.Receive(); err == nil; message, err = answer.Receive() {
			got = append(got, fmt.Sprintf("%T", message))
		}
		if !slices.Equal(got, []string{"*pgproto3.AuthenticationCleartextPassword", "*pgproto3.ErrorResponse"}) {
			t.Errorf("a message of type %q was answered with %v", rune(kind), got)
		}
	}
	_ = n.connect().refuses("TABLE t", sqlerr.UndefinedTable, "does not exist")
}

func TestStartupParametersAreSettings(t *testing.T) {
	n := start(t)
	c, err := n.dial("application_name=report client_encoding=SQL_ASCII options='-c statement_timeout=1h' max_protocol_version=3.2")
	must(t, err)
	c.want("SET statement_timeout = 0; RESET ALL; SHOW statement_timeout", "1h")
	c.run("SET application_name = 'later'")
	if got := c.PgConn().ParameterStatus("application_name"); got != "later" {
		t.Errorf("the client was told %q", got)
	}
	_, err = n.dial("client_encoding=LATIN1")
	_ = wantError(t, err, sqlerr.BadParameter, "client_encoding")
}

// sendRaw returns all that the server answers before it hangs up.
func (n *node) sendRaw(data []byte) string {
	socket, err := new(net.Dialer).DialContext(n.ctx, "tcp", net.JoinHostPort(n.host, n.port))
	must(n.t, err)
	defer context.AfterFunc(n.ctx, func() { _ = socket.Close() })()
	_, err = socket.Write(data)
	must(n.t, err)
	answer, err := io.ReadAll(socket)
	must(n.t, err)
	must(n.t, socket.Close())
	return string(answer)
}

func TestAnotherProtocolIsTurnedAway(t *testing.T) {
	if got := start(t).sendRaw([]byte("GET / HTTP/1.1\r\n\r\n")); !strings.Contains(got, "not a PostgreSQL startup message") {
		t.Errorf("got %q", got)
	}
}

// requestCancel returns once the server has acted on the request.
func (n *node) requestCancel(c *client, secret []byte) {
	data, err := (&pgproto3.CancelRequest{ProcessID: c.PgConn().PID(), SecretKey: secret}).Encode(nil)
	must(n.t, err)
	if answer := n.sendRaw(data); answer != "" {
		n.t.Errorf("a cancel request was answered with %q", answer)
	}
}

func TestACancelRequestStopsTheRestOfABatchAndNothingLater(t *testing.T) {
	n := start(t)
	c := n.connect()
	c.run("CREATE TABLE t (n int)")
	frontend := c.PgConn().Frontend()
	frontend.Send(&pgproto3.Parse{Query: "INSERT INTO t VALUES (1)"})
	frontend.Send(&pgproto3.Flush{})
	must(t, frontend.Flush())
	_, err := c.PgConn().ReceiveMessage(c.ctx)
	must(t, err)
	n.requestCancel(c, c.PgConn().SecretKey())
	c.exchange("BindComplete, 57014, I", &pgproto3.Bind{}, &pgproto3.Execute{})
	n.requestCancel(c, c.PgConn().SecretKey())
	c.want("SELECT count(*) FROM t", "0")
}

func TestACancelRequestNeedsTheSecretAndKeepsTheConnection(t *testing.T) {
	n := start(t)
	c := n.connect()
	ended := n.startEndless(c)
	wrong := append([]byte{}, c.PgConn().SecretKey()...)
	wrong[0]++
	for _, secret := range [][]byte{wrong, make([]byte, len(wrong)), []byte(token), append(slices.Clone(c.PgConn().SecretKey()), 0), n.connect().PgConn().SecretKey()} {
		n.requestCancel(c, secret)
	}
	n.connect().want("SELECT via FROM system.queries WHERE sql LIKE 'SELECT count%' AND state IN ('queued', 'running')", "postgres")
	n.requestCancel(c, c.PgConn().SecretKey())
	_ = wantError(t, <-ended, sqlerr.Canceled, "user request")
	c.want("SELECT 1", "1")
}

func TestAQueryEndsWithItsClient(t *testing.T) {
	n := start(t)
	c := n.connect()
	socket := c.PgConn().Conn()
	ended := n.startEndless(c)
	must(t, socket.Close())
	if <-ended == nil {
		t.Error("the endless query succeeded")
	}
	n.awaitNoQueries()
}

func TestShutdownTellsClientsWhy(t *testing.T) {
	n := start(t)
	idle, ended := n.connect(), n.startEndless(n.connect())
	ctx, timeIsUp := context.WithCancel(n.ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		n.Shutdown(ctx)
	}()
	_, err := idle.PgConn().ReceiveMessage(n.ctx)
	_ = wantError(t, err, codeShuttingDown, "shutting down")
	if len(n.cluster.Coordinator.Queries().Active()) != 1 {
		t.Error("the query was not left to finish")
	}
	timeIsUp()
	if <-ended == nil {
		t.Error("the query succeeded")
	}
	<-done
}

func TestConnectionsAreBoundedAndCounted(t *testing.T) {
	const most = 30
	n := start(t, func(s *setup) { s.sessions = most })
	var last *client
	for range most {
		last = n.connect()
	}
	if reserved := n.cluster.Home.Pool().Reserved(); reserved < most*connectionBytes-freeBytes {
		t.Errorf("the pool has %d bytes reserved", reserved)
	}
	_, err := n.dial("")
	_ = wantError(t, err, quota.Busy, "too many connections")
	last.close()
	n.await("there is room again", func() bool {
		_, err := n.dial("")
		return err == nil
	})
}

func TestWhatAConnectionKeepsIsBounded(t *testing.T) {
	c := start(t, func(s *setup) { s.statements, s.portals, s.savepoints, s.messageBytes = 2, 1, 1, 1<<20 }).connect()
	_ = c.refuses("PREPARE a AS SELECT 1; PREPARE b AS SELECT 1; PREPARE c AS SELECT 1", sqlerr.LimitExceeded, "2 prepared statements")
	_ = c.refuses("BEGIN; DECLARE a CURSOR FOR SELECT 1; DECLARE b CURSOR FOR SELECT 1", sqlerr.LimitExceeded, "1 open cursors")
	_ = c.refuses("SAVEPOINT a; SAVEPOINT b", sqlerr.LimitExceeded, "1 savepoints")
	_ = c.refuses("SELECT '"+strings.Repeat("x", 1<<20)+"'", sqlerr.LimitExceeded, "at most 1")
	c.want("FETCH a", "1")
}

func TestAnArrayIsCountedAtItsSizeAsAList(t *testing.T) {
	n := start(t)
	c := n.connect()
	count := func(elements int) *pgconn.Result {
		array := []byte("{" + strings.Repeat("1,", elements-1) + "1}")
		return c.PgConn().ExecParams(c.ctx, "SELECT cardinality($1)", [][]byte{array}, []uint32{pgtype.IntervalArrayOID}, nil, nil).Read()
	}
	if got := count(10_000); got.Err != nil || rowsText(got.Rows) != "10000" {
		t.Errorf("got %q, %v", got.Rows, got.Err)
	}
	_ = wantError(t, count(int(n.cluster.Home.Pool().Capacity()/50)).Err, sqlerr.OutOfMemory, "parameter $1")
}

func TestACatalogQueryWaitsForRoomToBePlanned(t *testing.T) {
	n := start(t)
	c, pool := n.connect(), n.cluster.Home.Pool()
	nearlyAll, err := pool.Admit(n.ctx, memory.Need{Bundles: pool.Capacity() - 3*memory.PageSize})
	must(t, err)
	ended := make(chan error, 1)
	go func() {
		_, err := c.try("SELECT * FROM information_schema.columns, pg_class, pg_attribute")
		ended <- err
	}()
	n.await("the query waits or ends", func() bool { return pool.Contended() || len(ended) > 0 })
	nearlyAll.Close()
	must(t, <-ended)
}

func TestAnUnreadResultGoesToDiskWhenOthersNeedItsMemory(t *testing.T) {
	n := start(t)
	c, home := n.connect(), n.cluster.Home
	const rows = 100_000
	c.want(fmt.Sprintf("BEGIN; DECLARE c CURSOR FOR SELECT n, repeat('x', 100) FROM generate_series(1, %d) t(n); MOVE 1 IN c", rows), "MOVE 1")
	if written := home.Load().SpillWrittenBytes; written != 0 {
		t.Errorf("%d bytes went to disk unasked", written)
	}
	whole, err := home.Pool().Admit(n.ctx, memory.Need{Bundles: home.Pool().Capacity()})
	must(t, err)
	whole.Close()
	if home.Load().SpillBytes == 0 {
		t.Error("the rows are not on disk")
	}
	got := strings.Split(c.run("FETCH ALL FROM c"), "\n")
	for i, line := range got {
		if len(got) != rows-1 || line != fmt.Sprint(i+2, "|", strings.Repeat("x", 100)) {
			t.Fatalf("row %d of %d is %q", i, len(got), line)
		}
	}
}
