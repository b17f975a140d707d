package membership

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"

	"github.com/weirdb/weir/internal/protocol"
)

// A card is what a node says of itself, in memberlist's metadata:
//
//	protocol version (4 bytes, the same place in every version) | cardNumbers | ID, RPC and HTTP, between NULs
type card struct {
	protocol.Member
	Role
	// issued, in Unix nanoseconds, tells which of two nodes at one address came later.
	issued int64
}

type cardNumbers struct {
	Role
	Draining                                           bool
	Issued, Threads, MemoryLimit, PoolBytes, FreeBytes int64
	Reserved                                           protocol.Budgets
}

var errNotACard = errors.New("refused: the peer is not a node of a weir cluster")

func (c card) encode(version uint32) []byte {
	data := binary.BigEndian.AppendUint32(nil, version)
	data, _ = binary.Append(data, binary.BigEndian, cardNumbers{ // fails only for a type without a fixed size
		c.Role, c.Draining, c.issued, int64(c.Threads), c.MemoryLimit, c.PoolBytes, c.FreeBytes, c.Reserved,
	})
	return append(data, c.ID+"\x00"+c.RPC+"\x00"+c.HTTP...)
}

func decodeCard(data []byte, version uint32) (card, error) {
	if len(data) < 4 {
		return card{}, errNotACard
	}
	if theirs := binary.BigEndian.Uint32(data); theirs != version {
		return card{}, fmt.Errorf("refused: the peer speaks protocol version %d and this node speaks %d; run the same weir on every node", theirs, version)
	}
	var n cardNumbers
	size, err := binary.Decode(data[4:], binary.BigEndian, &n)
	names := strings.Split(string(data[4+size:]), "\x00")
	if err != nil || len(names) != 3 {
		return card{}, errNotACard
	}
	return card{Role: n.Role, issued: n.Issued, Member: protocol.Member{
		ID: names[0], RPC: names[1], HTTP: names[2], Threads: int(n.Threads), Draining: n.Draining,
		MemoryLimit: n.MemoryLimit, PoolBytes: n.PoolBytes, FreeBytes: n.FreeBytes, Reserved: n.Reserved,
	}}, nil
}
