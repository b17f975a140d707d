package membership

import (
	"testing"

	"github.com/weirdb/weir/internal/protocol"
)

// FuzzCard checks that any metadata is refused, or is a card that survives being written again.
func FuzzCard(f *testing.F) {
	f.Add(card{Member: protocol.Member{ID: "w", RPC: "127.0.0.1:1", Threads: 2, PoolBytes: 1 << 27}, issued: 1}.encode(protocol.Version))
	f.Add(card{}.encode(protocol.Version + 1))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := decodeCard(data, protocol.Version)
		if err != nil {
			return
		}
		if again, err := decodeCard(c.encode(protocol.Version), protocol.Version); again != c {
			t.Fatalf("%+v came back as %+v, %v", c, again, err)
		}
	})
}
