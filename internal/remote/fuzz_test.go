package remote

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/frametest"
	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/internal/types"
	"github.com/weirdb/weir/memory"
)

// A script is a peer that says what it is told to, with true seals, and then hangs up. Each of its
// messages is the header's length in a byte, the body's in two, the header and the body.
type script struct {
	rest []byte
	said uint64
}

func line(k kind, header, body []byte) []byte {
	return slices.Concat([]byte{byte(1 + len(header)), byte(len(body)), byte(len(body) >> 8), byte(k)}, header, body)
}

func (s *script) Recv() (header, body []byte, err error) {
	if len(s.rest) < 3 {
		return nil, nil, io.EOF
	}
	lengths, rest := s.rest[:3], s.rest[3:]
	header = rest[:min(len(rest), int(lengths[0]))]
	rest = rest[len(header):]
	body = rest[:min(len(rest), int(binary.LittleEndian.Uint16(lengths[1:])))]
	s.rest, s.said = rest[len(body):], s.said+1
	return binary.LittleEndian.AppendUint64(slices.Clip(header), sealOf(s.said-1, header, body)), body, nil
}

func (*script) Send(_, _ []byte) error                                 { return nil }
func (*script) Close()                                                 {}
func (s *script) Dial(context.Context, string) (transport.Conn, error) { return s, nil }

// idleHost takes any command, and has one block for every pull.
type idleHost chan struct{}

func (h idleHost) Open(protocol.Attempt) (Control, error) { return h, nil }
func (idleHost) Report(time.Time) protocol.Report         { return protocol.Report{} }
func (idleHost) Send(protocol.Command) error              { return nil }
func (h idleHost) Close()                                 { close(h) }

func (h idleHost) Recv() (protocol.Status, error) {
	<-h
	return protocol.Status{}, errClosed
}

func (idleHost) Serve(_ context.Context, _ protocol.Pull, send func(Parcel) error) (protocol.Summary, error) {
	return protocol.Summary{}, send(Parcel{Block: make([]byte, 3*minWindow)})
}

var layouts = []*row.Layout{
	row.NewLayout([]types.Type{types.Int64, types.Decimal(38, 0)}, false),
	row.NewLayout([]types.Type{types.Text, types.Int32, types.Bytes}, false),
	row.NewLayout([]types.Type{types.Bool, types.Text}, true),
}

func sampleBlock(l *row.Layout, page []byte) row.Block {
	var rows [][]types.Value
	for _, value := range []types.Value{{Text: "short"}, types.Null, {Text: strings.Repeat("long ", 5)}} {
		rows = append(rows, slices.Repeat([]types.Value{value}, len(l.Types)))
	}
	columns, sizes, block := frametest.Frame(l.Types, rows).Columns, make([]int, len(rows)), row.NewBlock(page)
	l.Sizes(columns, sizes)
	for i, size := range sizes {
		block = block.Extend(size, 1, l.Encode(columns, i, []row.Ref{block.End()}))
	}
	return block
}

// checkInside decodes a block, and fails if a row or a string reaches out of it.
func checkInside(t *testing.T, l *row.Layout, block row.Block) {
	inside := func(data []byte) {
		if start := row.Ref(uintptr(unsafe.Pointer(unsafe.SliceData(data)))); start < row.RefOf(block) || start+row.Ref(len(data)) > block.End() {
			t.Fatalf("%d bytes lie outside the block", len(data))
		}
	}
	decoder, refs := row.NewDecoder(frame.NewBundle(nil, 8), l, nil), make([]row.Ref, 8)
	for cursor := block.Cursor(); cursor.Left() > 0; {
		some := cursor.Next(l, refs)
		for _, r := range some {
			inside(l.Bytes(r))
			for c, typ := range l.Types {
				if field := l.Field(c); typ.Physical() == types.PhysView {
					inside(field.Bytes(r))
				}
			}
		}
		if _, err := frametest.Rows(decoder.Frame(some, block.Nulls())); err != nil {
			t.Fatal(err)
		}
	}
}

// FuzzMessages plays any messages to a host, to a coordinator's control, and to a consumer of each of layouts.
// All must end, free their memory, and accept only blocks that can be followed safely.
func FuzzMessages(f *testing.F) {
	const toHost, toControl, toConsumer = 0, 1, 2
	pool, err := memory.NewPool(4 << 20)
	if err != nil {
		f.Fatal(err)
	}
	owner := pool.Reserve(memory.Spec{Name: "pull"})
	value := func(k kind, value any) []byte {
		data, err := protocol.Marshal(value)
		if err != nil {
			f.Fatal(err)
		}
		return slices.Concat(line(kindMore, nil, data[:2]), line(kindHeartbeat, nil, nil), line(k, nil, data[2:]))
	}
	f.Add(uint8(toHost), slices.Concat(value(kindOpen, protocol.Attempt{Query: "q"}), value(kindCommand, protocol.Command{Start: true})))
	f.Add(uint8(toHost), slices.Concat(value(kindPull, protocol.Pull{Window: 1}), line(kindCredit, binary.LittleEndian.AppendUint64(nil, 1<<20), nil)))
	f.Add(uint8(toHost), value(kindReport, time.Unix(1, 0).UTC()))
	f.Add(uint8(toControl), slices.Concat(line(kindOpened, nil, nil), value(kindStatus, protocol.Status{Order: 1}), value(kindEnd, outcome{Lost: "x"})))
	for i, l := range layouts {
		page, err := owner.Alloc(memory.PageSize)
		if err != nil {
			f.Fatal(err)
		}
		block, header := sampleBlock(l, page), make(blockHeader, blockHeaderBytes)
		if header.describe(Parcel{Block: block}); !l.Holds(block) {
			f.Fatal("a sound block is refused")
		}
		f.Add(uint8(toConsumer+i), line(kindBlock, header, block))
		f.Add(uint8(toConsumer+i), slices.Concat(line(kindBlock, header, block[:20]), line(kindRest, nil, block[20:]), value(kindEnd, outcome{})))
		owner.Free(page)
	}
	f.Fuzz(func(t *testing.T, to uint8, messages []byte) {
		peer := &script{rest: messages}
		switch to := int(to) % (toConsumer + len(layouts)); to {
		case toHost:
			_ = NewHandler(make(idleHost))(t.Context(), peer)
		case toControl:
			if control, err := NewNetwork(peer).Open(t.Context(), "peer", protocol.Attempt{}); err == nil {
				for err == nil {
					_, err = control.Recv()
				}
				control.Close()
			}
		default:
			_, _ = NewNetwork(peer).Pull(t.Context(), "peer", protocol.Pull{}, owner, func(p Parcel) error {
				defer owner.Free(p.Block)
				if !layouts[to-toConsumer].Holds(p.Block) {
					return errors.New("not rows")
				}
				checkInside(t, layouts[to-toConsumer], p.Block)
				return nil
			})
		}
		if owner.Used() != 0 {
			t.Fatalf("%d bytes were not freed", owner.Used())
		}
	})
}
