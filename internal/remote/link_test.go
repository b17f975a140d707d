package remote

import (
	"context"
	"errors"
	"testing"

	"github.com/weirdb/weir/internal/transport"
)

// lateConn gives a message that was on its way when the link ended.
type lateConn struct{ transport.Conn }

func (lateConn) Recv() (header, body []byte, err error) { return []byte{byte(kindCredit)}, nil, nil }

func TestAMessageThatArrivesAsTheLinkEndsIsDropped(t *testing.T) {
	l := &link{conn: lateConn{}}
	l.ctx, l.fail = context.WithCancelCause(t.Context())
	l.fail(errClosed)
	if _, _, _, err := l.recv(); !errors.Is(err, errClosed) {
		t.Errorf("got %v", err)
	}
}
