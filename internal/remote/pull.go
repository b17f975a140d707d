package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/memory"
)

// A pull's producer starts with a window of credit, and spends it on each piece of a block. The consumer
// gives a block's credit back when take returns. Of a block larger than the window it holds back only a
// window's worth, since the rest could not arrive otherwise.
const (
	defaultWindow = 4 * memory.PageSize
	minWindow     = 1 << 10
)

func windowOf(pull protocol.Pull) int {
	if pull.Window <= 0 {
		return defaultWindow
	}
	return max(pull.Window, minWindow)
}

// blockHeader is three little-endian uint64: the part, the morsel and the block's size.
type blockHeader []byte

const blockHeaderBytes = 24

func (h blockHeader) field(i int) int64 { return int64(binary.LittleEndian.Uint64(h[8*i:])) }

func (h blockHeader) describe(p Parcel) {
	binary.LittleEndian.PutUint64(h, uint64(p.Part))
	binary.LittleEndian.PutUint64(h[8:], uint64(p.Morsel))
	binary.LittleEndian.PutUint64(h[16:], uint64(len(p.Block)))
}

type producer struct {
	link *link
	// piece is at most half the window, and the consumer never sits on as much as the other half.
	piece    int
	credit   atomic.Int64
	credited chan struct{}

	mu     sync.Mutex // keeps a block's pieces together
	header [1 + blockHeaderBytes]byte
}

func startProducer(l *link, pull protocol.Pull) *producer {
	window := windowOf(pull)
	p := &producer{link: l, piece: min(pieceBytes, window/2), credited: make(chan struct{}, 1)}
	p.credit.Store(int64(window))
	l.running.Go(p.readCredits)
	return p
}

func (p *producer) readCredits() {
	for {
		k, header, _, err := p.link.recv()
		if err != nil {
			return
		} else if k != kindCredit || len(header) != 8 {
			_ = p.link.unexpected(k)
			return
		}
		p.credit.Add(int64(binary.LittleEndian.Uint64(header)))
		select {
		case p.credited <- struct{}{}:
		default:
		}
	}
}

func (p *producer) send(parcel Parcel) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	header, rest := p.header[:], []byte(parcel.Block)
	header[0] = byte(kindBlock)
	blockHeader(header[1:]).describe(parcel)
	for {
		size := min(len(rest), p.piece)
		for p.credit.Load() < int64(size) {
			select {
			case <-p.credited:
			case <-p.link.ctx.Done():
				return context.Cause(p.link.ctx)
			}
		}
		p.credit.Add(-int64(size))
		if err := p.link.send(header, rest[:size]); err != nil || size == len(rest) {
			return err
		}
		header, rest = append(header[:0], byte(kindRest)), rest[size:]
	}
}

type consumer struct {
	link   *link
	owner  *memory.Reservation
	window int
	// owed is credit that is due, and waits to be worth a message.
	owed   int
	header [blockHeaderBytes]byte
	credit [1 + 8]byte
}

func (n *network) Pull(ctx context.Context, address string, pull protocol.Pull, owner *memory.Reservation, take func(Parcel) error) (protocol.Summary, error) {
	l, err := n.call(ctx, address, kindPull, pull)
	if err != nil {
		return protocol.Summary{}, err
	}
	defer l.close()
	c := &consumer{link: l, owner: owner, window: windowOf(pull)}
	for {
		k, header, body, err := l.recvWhole()
		switch {
		case err != nil:
		case k == kindEnd:
			return l.decodeOutcome(body)
		case k != kindBlock || len(header) != blockHeaderBytes:
			err = l.unexpected(k)
		default:
			copy(c.header[:], header)
			err = c.deliver(body, take)
		}
		if err != nil {
			return protocol.Summary{}, err
		}
	}
}

// deliver hands take the block that starts with first.
func (c *consumer) deliver(first []byte, take func(Parcel) error) error {
	header := blockHeader(c.header[:])
	size := header.field(2)
	if size < row.HeaderSize || size > row.HeaderSize+row.MaxSize {
		return c.link.broken(fmt.Errorf("a block claims to have %d bytes", size))
	}
	page, err := c.owner.Alloc(int(size))
	if err != nil {
		return err
	}
	block := page[:size]
	err = c.fill(block, first)
	if err == nil && int64(binary.LittleEndian.Uint32(block)) != size {
		err = c.link.broken(errors.New("a block arrived damaged"))
	}
	if err != nil {
		c.owner.Free(page)
		return err
	}
	if err := take(Parcel{Part: int(header.field(0)), Morsel: header.field(1), Block: block}); err != nil {
		return err
	}
	if c.owed += min(len(block), c.window); c.owed >= c.window/2 {
		c.repay()
	}
	return nil
}

func (c *consumer) fill(block, piece []byte) error {
	beyondWindow := max(0, len(block)-c.window)
	tight := c.owed+len(block) > c.window
	for {
		if len(piece) > len(block) {
			return c.link.broken(errors.New("a block is longer than it claims"))
		}
		block = block[copy(block, piece):]
		early := min(beyondWindow, len(piece))
		beyondWindow -= early
		if c.owed += early; tight && c.owed > 0 {
			c.repay()
		}
		if len(block) == 0 {
			return nil
		}
		k, _, next, err := c.link.recv()
		if err != nil {
			return err
		} else if k != kindRest {
			return c.link.unexpected(k)
		}
		piece = next
	}
}

func (c *consumer) repay() {
	c.credit[0] = byte(kindCredit)
	binary.LittleEndian.PutUint64(c.credit[1:], uint64(c.owed))
	c.owed = 0
	_ = c.link.send(c.credit[:], nil) // the producer may be done, and a real failure shows in the next recv
}
