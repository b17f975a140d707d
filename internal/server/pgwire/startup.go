package pgwire

import (
	"bufio"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
)

// What a first message has in place of a protocol's version.
const (
	cancelRequest = 1234<<16 + 5678 + iota
	tlsRequest
	gssRequest
)

const (
	maxStartupBytes = 10_000
	// connectionBytes covers a connection's buffers, stack and session, and tlsBytes the records of TLS.
	connectionBytes, tlsBytes = 80 << 10, 48 << 10
)

// errNoSession ends a connection that only carried a cancel request.
var errNoSession = errors.New("no session was asked for")

// start takes a connection from its first byte to where it is a session.
func (c *conn) start(loggedIn func()) error {
	ctx, cancel := context.WithTimeoutCause(c.ctx, c.server.limits.startTime, violation("the client did not log in in time"))
	defer cancel()
	parameters, err := c.negotiate(ctx)
	if err != nil {
		return err
	}
	cost := int64(connectionBytes)
	if _, secure := c.Conn.(*tls.Conn); secure {
		cost += tlsBytes
	} else if c.server.config.TLS != nil {
		return sqlerr.New(codeNotAuthorized, "this server takes only connections with TLS").WithHint("set sslmode to require or verify-full")
	}
	if err := c.authenticate(ctx); err != nil {
		return err
	}
	loggedIn()
	_, _ = rand.Read(c.secret[:]) // it cannot fail
	if err := c.server.enter(c); err != nil {
		return err
	}
	if err := c.own.Grow(ctx, cost); err != nil {
		return err
	}
	return c.openSession(parameters)
}

// negotiate answers requests for encryption, each once, and returns the parameters of the startup message.
func (c *conn) negotiate(ctx context.Context) (map[string]string, error) {
	for asked := map[uint32]bool{}; ; {
		body, err := c.firstMessage(ctx)
		if err != nil {
			return nil, err
		}
		switch code := binary.BigEndian.Uint32(body); {
		case code == cancelRequest:
			var request pgproto3.CancelRequest
			if request.Decode(body) == nil {
				c.server.cancel(request.ProcessID, request.SecretKey)
			}
			return nil, c.fail(errNoSession)
		case code != tlsRequest && code != gssRequest || asked[code]:
			return c.startupParameters(body)
		case code == tlsRequest && c.server.config.TLS != nil:
			if asked[code] = true; c.encrypt(ctx) != nil {
				return nil, c.err
			}
		default:
			asked[code], c.out = true, append(c.out, 'N')
			c.flush()
		}
	}
}

func (c *conn) firstMessage(ctx context.Context) ([]byte, error) {
	if err := c.await(ctx, lengthBytes); err != nil {
		return nil, err
	}
	length := binary.BigEndian.Uint32(c.take(lengthBytes))
	if length < 2*lengthBytes || length > maxStartupBytes {
		return nil, violation("this is not a PostgreSQL startup message")
	}
	c.unread = int(length) - lengthBytes
	return c.body(ctx)
}

func (c *conn) encrypt(ctx context.Context) error {
	if c.in.Buffered() > 0 { // it could have been put there by anyone on the way
		return c.abort(violation("received unencrypted data after the request for TLS"))
	}
	c.out = append(c.out, 'S')
	c.flush()
	secure := tls.Server(c.Conn, c.server.config.TLS)
	c.Conn, c.in = secure, bufio.NewReaderSize(secure, readBytes)
	return c.fail(secure.HandshakeContext(ctx))
}

// startupParameters turns down any version after 3.0, and any option of the protocol.
func (c *conn) startupParameters(body []byte) (map[string]string, error) {
	major, minor := binary.BigEndian.Uint16(body), binary.BigEndian.Uint16(body[2:])
	if major != 3 {
		return nil, sqlerr.New(sqlerr.Unsupported, "unsupported frontend protocol %d.%d: the server supports 3.0", major, minor)
	}
	binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersion30)
	var startup pgproto3.StartupMessage
	if err := startup.Decode(body); err != nil {
		return nil, violation("invalid startup message")
	}
	var options []byte
	count := len(startup.Parameters)
	maps.DeleteFunc(startup.Parameters, func(name, _ string) bool {
		isOption := strings.HasPrefix(name, "_pq_.")
		if isOption {
			options = append(append(options, name...), 0)
		}
		return isOption
	})
	if minor > 0 || options != nil {
		c.out = append(c.out, 'v')
		for _, word := range []int{3*lengthBytes + len(options), pgproto3.ProtocolVersion30, count - len(startup.Parameters)} {
			c.out = binary.BigEndian.AppendUint32(c.out, uint32(word))
		}
		c.out = append(c.out, options...)
	}
	return startup.Parameters, nil
}

// authenticate compares digests, so that its time does not depend on the token's length either.
func (c *conn) authenticate(ctx context.Context) error {
	if c.server.config.Token == "" {
		return nil
	}
	c.send(&pgproto3.AuthenticationCleartextPassword{})
	c.flush()
	kind, err := c.next(ctx)
	if err != nil {
		return err
	} else if kind != 'p' || c.unread > maxStartupBytes {
		return violation("expected a password")
	}
	password, err := c.body(ctx)
	if err != nil {
		return err
	}
	given, wanted := sha256.Sum256(password), sha256.Sum256([]byte(c.server.config.Token+"\x00"))
	if subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
		return sqlerr.New(codeBadPassword, "password authentication failed").WithHint("the password is the server's --token")
	}
	return nil
}

func (c *conn) openSession(parameters map[string]string) error {
	user, database := parameters["user"], parameters["database"]
	if database == "" {
		database = user
	}
	settings, err := startupSettings(parameters)
	if err != nil {
		return err
	}
	c.session = c.server.config.Coordinator.NewSession()
	c.send(&pgproto3.AuthenticationOk{})
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		// Drivers send their machine's zone unasked, and read the offset that each timestamp carries.
		if err := c.session.Configure(map[string]string{name: settings[name]}); err != nil && name == "timezone" {
			c.warn(sqlerr.New(codeWarning, "the time zone %q is not supported, so the session's is UTC", settings[name]))
		} else if err != nil {
			return err
		}
	}
	c.session.Attach(coordinator.Client{Input: c.copyInput, Connection: func() syscatalog.Connection { return c.introduce(user, database) }})
	c.send(&pgproto3.ParameterStatus{Name: "session_authorization", Value: sendable(user)})
	c.reportSettings()
	c.send(&pgproto3.BackendKeyData{ProcessID: c.id, SecretKey: c.secret[:]})
	return nil
}

func (c *conn) introduce(user, database string) syscatalog.Connection {
	known := syscatalog.Connection{User: sendable(user), Database: sendable(database), ProcessID: int32(c.id), Prepared: map[string]string{}}
	known.Cursors = slices.DeleteFunc(slices.Sorted(maps.Keys(c.portals)), func(name string) bool { return name == "" })
	for name, st := range c.statements {
		if name != "" {
			known.Prepared[name] = st.text
		}
	}
	return known
}

// startupSettings gathers the parameters that are settings, and those that options gives as -c name=value or --name=value.
func startupSettings(parameters map[string]string) (map[string]string, error) {
	settings := map[string]string{}
	for _, word := range strings.Fields(strings.NewReplacer(`\\`, `\`, `\ `, "\x00").Replace(parameters["options"])) {
		name, value, ok := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(word, "--"), "-c"), "=")
		if ok {
			settings[strings.ToLower(strings.ReplaceAll(name, "-", "_"))] = strings.ReplaceAll(value, "\x00", " ")
		} else if word != "-c" {
			return nil, sqlerr.New(sqlerr.BadParameter, "options has %q, which is not -c name=value", word)
		}
	}
	for name, value := range parameters {
		if name == "replication" && !slices.Contains([]string{"false", "off", "no", "0"}, value) {
			return nil, sqlerr.New(sqlerr.Unsupported, "replication is not supported")
		} else if !slices.Contains([]string{"user", "database", "options", "replication"}, name) {
			settings[strings.ToLower(name)] = value
		}
	}
	return settings, nil
}

// reported are the settings whose values a client is told, at first and whenever they change.
var reported = []string{
	"application_name", "client_encoding", "DateStyle", "default_transaction_read_only", "in_hot_standby", "integer_datetimes",
	"IntervalStyle", "is_superuser", "server_encoding", "server_version", "standard_conforming_strings", "TimeZone",
}

func (c *conn) reportSettings() {
	for _, name := range reported {
		value, err := c.session.Setting(strings.ToLower(name))
		if told, ok := c.told[name]; err == nil && (!ok || told != value) {
			c.told[name] = value
			c.send(&pgproto3.ParameterStatus{Name: name, Value: sendable(value)})
		}
	}
}
