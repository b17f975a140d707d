package remote

import (
	"errors"
	"fmt"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/memory"
)

const (
	// MaxValueBytes bounds an encoded command, status, pull or summary.
	MaxValueBytes = 32 << 20
	// pieceBytes is the largest body of a message.
	pieceBytes = memory.PageSize
)

// sendValue fails with a *sqlerr.Error, and sends nothing, if the value is at fault.
func (l *link) sendValue(k kind, value any) error {
	data, err := protocol.Marshal(value)
	if err != nil {
		return sqlerr.New(sqlerr.Internal, "cannot encode a %T: %w", value, err)
	} else if len(data) > MaxValueBytes {
		return sqlerr.New(sqlerr.LimitExceeded, "the query needs a message of %s between nodes, and one may be %s",
			bytesize.Format(int64(len(data))), bytesize.Format(MaxValueBytes)).WithHint("read fewer files, or put long lists of values in a file")
	}
	l.sending.Lock()
	defer l.sending.Unlock()
	for ; len(data) > pieceBytes; data = data[pieceBytes:] {
		if err := l.sendLocked([]byte{byte(kindMore)}, data[:pieceBytes]); err != nil {
			return err
		}
	}
	return l.sendLocked([]byte{byte(k)}, data)
}

// recvWhole is recv with the pieces of a value put together.
func (l *link) recvWhole() (k kind, header, body []byte, err error) {
	var whole []byte
	for {
		if k, header, body, err = l.recv(); err != nil || k != kindMore && whole == nil {
			return k, header, body, err
		} else if len(whole)+len(body) > MaxValueBytes {
			return 0, nil, nil, l.broken(fmt.Errorf("a value is larger than %s", bytesize.Format(MaxValueBytes)))
		}
		if whole = append(whole, body...); k != kindMore {
			return k, header, whole, nil
		}
	}
}

func (l *link) decode(body []byte, into any) error {
	if err := protocol.Unmarshal(body, into); err != nil {
		return l.broken(fmt.Errorf("cannot decode a %T: %w", into, err))
	}
	return nil
}

// outcome is how a host's service ended.
type outcome struct {
	Summary protocol.Summary
	Err     *sqlerr.Error
	// Lost is the text of an error with ErrLost in its chain.
	Lost string
}

// sendOutcome is the last word on a link, unless the link itself has failed.
func (l *link) sendOutcome(summary protocol.Summary, err error) error {
	if l.ctx.Err() != nil {
		return l.ctx.Err()
	}
	var end outcome
	switch {
	case errors.Is(err, ErrLost):
		end.Lost = err.Error()
	case err != nil:
		end.Err = sqlerr.From(err, sqlerr.Internal)
	default:
		end.Summary = summary
	}
	err = l.sendValue(kindEnd, end)
	if refusal, ok := errors.AsType[*sqlerr.Error](err); ok {
		return l.sendValue(kindEnd, outcome{Err: refusal})
	}
	return err
}

func (l *link) decodeOutcome(body []byte) (protocol.Summary, error) {
	var end outcome
	switch err := l.decode(body, &end); {
	case err != nil:
		return protocol.Summary{}, err
	case end.Lost != "":
		return protocol.Summary{}, relayedLoss(l.peer + ": " + end.Lost)
	case end.Err != nil:
		return protocol.Summary{}, end.Err
	}
	return end.Summary, nil
}

// relayedLoss is an ErrLost that another node has already put into words.
type relayedLoss string

func (e relayedLoss) Error() string { return string(e) }
func (relayedLoss) Unwrap() error   { return ErrLost }
