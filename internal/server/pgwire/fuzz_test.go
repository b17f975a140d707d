package pgwire

import (
	"bytes"
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/worker"
)

// A monologue is a client that says its piece and hangs up.
type monologue struct {
	net.Conn
	said  io.Reader
	heard bytes.Buffer
}

func (m *monologue) Read(p []byte) (int, error)     { return m.said.Read(p) }
func (m *monologue) Write(p []byte) (int, error)    { return m.heard.Write(p) }
func (*monologue) Close() error                     { return nil }
func (*monologue) RemoteAddr() net.Addr             { return &net.TCPAddr{} }
func (*monologue) SetReadDeadline(time.Time) error  { return nil }
func (*monologue) SetWriteDeadline(time.Time) error { return nil }

func encoded(messages ...pgproto3.FrontendMessage) (data []byte) {
	for _, message := range messages {
		data, _ = message.Encode(data) // only a vast one fails
	}
	return data
}

// converse returns what a server answers, and fails if it keeps anything of the connection.
func converse(t testing.TB, s *Server, said []byte) *bytes.Buffer {
	client := &monologue{said: bytes.NewReader(said)}
	newConn(s, client).serve(func() {})
	if counted := s.kept.Total() + s.transit.Total(); counted != 0 || bytes.Contains(client.heard.Bytes(), []byte("\x00C"+sqlerr.Internal+"\x00")) {
		t.Fatalf("%d bytes are still counted after %q", counted, client.heard.Bytes())
	}
	return &client.heard
}

var paramTypes = slices.Concat(frametest.Types, []types.Type{
	types.Time, types.JSONB, types.List(types.Int32), types.List(types.Text), types.List(types.Decimal(9, 2)),
})

// checkParam wants a parameter that is accepted to be a value whose text reads back.
func checkParam(t *testing.T, s *Server, typ types.Type, isBinary bool, data []byte) {
	d := decoder{ctx: t.Context(), lists: new(s.transit.Hold())}
	defer d.lists.Release()
	param, err := d.param(0, typ, isBinary, data)
	if err != nil || param.Value.Null {
		return
	}
	printed := nested.Text(param.Type, param.Value)
	if again, err := nested.Parse(param.Type, printed); err != nil || types.Compare(param.Type, again, param.Value) != 0 {
		t.Fatalf("the %s %q reads back as %q, %v", param.Type, printed, nested.Text(param.Type, again), err)
	}
}

// FuzzWire sends any bytes from a connection's start, after its login, or as a parameter in binary or in text.
func FuzzWire(f *testing.F) {
	const atStart, afterLogin, asParam = 0, 1, 2
	folder := f.TempDir()
	files, err := storage.Confine(storage.Local{}, []string{folder})
	if err != nil {
		f.Fatal(err)
	}
	cluster := testcluster.At(f, embedded.Warehouse{Folder: folder}, 0, worker.Config{MemoryLimit: 192 << 20, Threads: 1, SpillDir: folder, FS: files})
	s := New(Config{Worker: cluster.Home, Coordinator: cluster.Coordinator})
	f.Cleanup(func() { s.Shutdown(f.Context()) })
	login := encoded(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": "ann"}})
	// A COPY that leaves out the last column is read, and then fails: the table stays empty.
	converse(f, s, slices.Concat(login, encoded(&pgproto3.Query{String: "CREATE TABLE t (a int, b text[], c int NOT NULL)"})))

	f.Add(uint8(atStart), encoded(&pgproto3.SSLRequest{}, &pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "a", "options": `-c timezone=UTC --x=a\ b`, "_pq_.x": "y"},
	}))
	f.Add(uint8(atStart), encoded(&pgproto3.CancelRequest{ProcessID: 1, SecretKey: []byte("1234")}))
	f.Add(uint8(afterLogin), encoded(
		&pgproto3.Parse{Name: "s", Query: "SELECT $1, $2::text[]", ParameterOIDs: []uint32{23}}, &pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{PreparedStatement: "s", ParameterFormatCodes: []int16{1, 0}, Parameters: [][]byte{{0, 0, 0, 7}, []byte("{a}")}, ResultFormatCodes: []int16{1}},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{MaxRows: 1}, &pgproto3.Flush{}, &pgproto3.Close{ObjectType: 'S', Name: "s"}, &pgproto3.Sync{},
	))
	f.Add(uint8(afterLogin), encoded(&pgproto3.Query{String: "BEGIN; DECLARE c CURSOR FOR SELECT 1; FETCH c; END"}, &pgproto3.FunctionCall{}, &pgproto3.Terminate{}))
	for format, data := range map[string]string{
		"text": "1\t{a\\x41\\101}\n\\N\t\\N\r\n\\.\n", "csv": "1,\"{\"\"a\"\"}\"\n,\n",
		"binary": "PGCOPY\n\xff\r\n\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x02\x00\x00\x00\x04\x00\x00\x00\x01\xff\xff\xff\xff\xff\xff",
	} {
		f.Add(uint8(afterLogin), encoded(&pgproto3.Query{String: "COPY t (a, b) FROM STDIN (FORMAT " + format + ")"}, &pgproto3.CopyData{Data: []byte(data)}, &pgproto3.CopyDone{}))
	}
	for i, typ := range paramTypes {
		binary, text := []byte("\x00\x00\x00\x01\x00\x00\x00\x00\x00\x00\x00\x17\x00\x00\x00\x01\x00\x00\x00\x01\x00\x00\x00\x04\x00\x00\x00\x07"), `{{1.5,NULL},{"2",\3}}`
		if !typ.IsNested() {
			binary, text = appendBinary(nil, typ, types.IntValue(12_345)), string(types.AppendValue(nil, typ, types.IntValue(1)))
		}
		f.Add(uint8(asParam+2*i), binary)
		f.Add(uint8(asParam+2*i+1), []byte(text))
	}
	f.Fuzz(func(t *testing.T, place uint8, data []byte) {
		switch place := int(place) % (asParam + 2*len(paramTypes)); place {
		case atStart:
			converse(t, s, data)
		case afterLogin:
			heard := converse(t, s, slices.Concat(login, data))
			client := pgproto3.NewFrontend(heard, io.Discard)
			var err error
			for err == nil {
				_, err = client.Receive()
			}
			if !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Fatalf("the answer is not messages: %v", err)
			}
		default:
			checkParam(t, s, paramTypes[(place-asParam)/2], place%2 == 0, data)
		}
	})
}
