package remote_test

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/remote"
	"github.com/weirdb/weir/internal/row"
	"github.com/weirdb/weir/internal/transport"
	"github.com/weirdb/weir/memory"
)

func blockOf(size int) row.Block {
	page := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(page)
	return row.NewBlock(page).Extend(size-row.HeaderSize, 1, 0)
}

// flood sends one block for ever, counts it, and reports its own end.
func flood(block row.Block, sent *atomic.Int64, ended chan<- error) host {
	return host{serve: func(_ context.Context, _ protocol.Pull, send func(remote.Parcel) error) (protocol.Summary, error) {
		for {
			if err := send(remote.Parcel{Block: block}); err != nil {
				ended <- err
				return protocol.Summary{}, err
			}
			sent.Add(1)
		}
	}}
}

func TestBlocksOfAnySizePassAnyWindow(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		var parcels atomic.Pointer[[]remote.Parcel]
		r := start(host{serve: func(_ context.Context, _ protocol.Pull, send func(remote.Parcel) error) (summary protocol.Summary, err error) {
			for _, parcel := range *parcels.Load() {
				err = errors.Join(err, send(parcel))
				summary.Rows++
			}
			return summary, err
		}})
		rapid.Check(t, func(t *rapid.T) {
			window := rapid.SampledFrom([]int{0, 1, 5001, 64 << 10, 100_000, 256 << 10, 4 << 20}).Draw(t, "window")
			near := min(max(window, 1<<10), 300<<10)
			sizes := rapid.OneOf(rapid.IntRange(row.HeaderSize, 2*near), rapid.IntRange(near-2, near+2), rapid.IntRange(near/2-2, near/2+2))
			var want []remote.Parcel
			for i, size := range rapid.SliceOfN(sizes, 0, 8).Draw(t, "sizes") {
				want = append(want, remote.Parcel{Part: i - 1, Morsel: int64(i-2) << 40, Block: blockOf(size)})
			}
			if near > 64<<10 && rapid.IntRange(0, 9).Draw(t, "huge") == 5 {
				want = append(want, remote.Parcel{Block: blockOf(2*transport.MaxMessageBytes + 1)})
			}
			parcels.Store(&want)
			var got []remote.Parcel
			summary, err := r.Pull(t.Context(), r.address, protocol.Pull{Window: window}, r.owner, func(p remote.Parcel) error {
				defer r.owner.Free(p.Block)
				got = append(got, remote.Parcel{Part: p.Part, Morsel: p.Morsel, Block: slices.Clone(p.Block)})
				return nil
			})
			same := func(a, b remote.Parcel) bool {
				return a.Part == b.Part && a.Morsel == b.Morsel && bytes.Equal(a.Block, b.Block)
			}
			if err != nil || summary.Rows != int64(len(want)) || !slices.EqualFunc(got, want, same) {
				t.Fatalf("got %d of %d parcels, or changed ones, with %+v and %v", len(got), len(want), summary, err)
			}
		})
	})
}

func TestASlowConsumerHoldsItsProducerAtTheWindowAndIsNotLost(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		const blocksInWindow = 4
		var sent atomic.Int64
		var taken int64
		ended := make(chan error, 1)
		r := start(flood(blockOf(10_000), &sent, ended))
		_, err := r.Pull(t.Context(), r.address, protocol.Pull{Window: blocksInWindow * 10_000}, r.owner, func(p remote.Parcel) error {
			r.owner.Free(p.Block)
			if taken == 0 {
				time.Sleep(2 * quick.HostPatience)
				if sent.Load() != blocksInWindow {
					t.Errorf("%d blocks were sent into a window for %d", sent.Load(), blocksInWindow)
				}
			}
			if ahead := sent.Load() - taken; ahead > blocksInWindow {
				t.Errorf("the producer is %d blocks ahead", ahead)
			}
			if taken++; taken == 100 {
				return errOfQuery
			}
			return nil
		})
		wantErrorOfQuery(t, err)
		_ = await(t, "the producer's end", ended)
	})
}

func TestNeitherAnIdleProducerNorOneThatFinishedLongAgoIsLost(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		r := start(host{serve: func(_ context.Context, _ protocol.Pull, send func(remote.Parcel) error) (summary protocol.Summary, err error) {
			time.Sleep(2 * quick.CallerPatience)
			for range 9 {
				err = errors.Join(err, send(remote.Parcel{Block: blockOf(64 << 10)}))
			}
			return protocol.Summary{Rows: 9}, err
		}})
		var taken int64
		summary, err := r.Pull(t.Context(), r.address, protocol.Pull{Window: 1 << 20}, r.owner, func(p remote.Parcel) error {
			r.owner.Free(p.Block)
			if taken++; taken == 1 {
				time.Sleep(2 * quick.CallerPatience)
			}
			return nil
		})
		if err != nil || taken != summary.Rows || taken != 9 {
			t.Fatalf("took %d blocks, with %+v and %v", taken, summary, err)
		}
	})
}

func TestBothEndsOfAPullStopOnAFaultOrACancel(t *testing.T) {
	onBoth(t, func(t *testing.T, start func(host) rig) {
		for _, fault := range []string{"freeze", "kill", "cancel"} {
			ended := make(chan error, 1)
			r := start(flood(blockOf(300<<10), new(atomic.Int64), ended))
			ctx, cancel := context.WithCancel(t.Context())
			_, err := r.Pull(ctx, r.address, protocol.Pull{}, r.owner, func(p remote.Parcel) error {
				r.owner.Free(p.Block)
				map[string]func(){"freeze": r.freeze, "kill": r.kill, "cancel": cancel}[fault]()
				return nil
			})
			if fault != "cancel" {
				wantLost(t, err, r.address)
			} else if !errors.Is(err, context.Canceled) || errors.Is(err, remote.ErrLost) {
				t.Errorf("a cancelled pull gave %v", err)
			}
			_ = await(t, "the producer's end after a "+fault, ended)
			cancel()
		}
	})
}

func TestAPullWithoutMemoryFailsAsThePoolSays(t *testing.T) {
	r := memoryRig(t, flood(blockOf(17<<20), new(atomic.Int64), make(chan error, 1)))
	if _, err := r.Pull(t.Context(), r.address, protocol.Pull{}, r.owner, nil); !errors.Is(err, memory.ErrShort) || errors.Is(err, remote.ErrLost) {
		t.Fatalf("got %v", err)
	}
}

// flippingConn damages one byte of those that it sends, heartbeats aside.
type flippingConn struct {
	transport.Conn
	countdown int
}

func (c *flippingConn) Send(header, body []byte) error {
	whole := slices.Concat(header, body)
	if len(body) > 0 {
		if c.countdown >= 0 && c.countdown < len(whole) {
			whole[c.countdown] ^= 0x10
		}
		c.countdown -= len(whole)
	}
	return c.Conn.Send(whole[:len(header)], whole[len(header):])
}

func TestADamagedBlockNeverReachesTake(t *testing.T) {
	owner := newOwner(t)
	pull := func(block row.Block, flipAt int) error {
		network := transport.NewMemory()
		handler := quick.NewHandler(flood(block, new(atomic.Int64), make(chan error, 1)))
		defer network.Listen("worker", func(ctx context.Context, conn transport.Conn) error {
			return handler(ctx, &flippingConn{conn, flipAt})
		})()
		_, err := quick.NewNetwork(network.Dialer("caller")).Pull(t.Context(), "worker", protocol.Pull{Window: 1 << 10}, owner, func(remote.Parcel) error {
			t.Fatalf("took a block with byte %d damaged", flipAt)
			return nil
		})
		return err
	}
	for at := range 700 {
		if err := pull(blockOf(700), at); !errors.Is(err, remote.ErrLost) {
			t.Fatalf("byte %d: got %v", at, err)
		}
	}
	wantLost(t, pull(blockOf(700)[:600], -1), "damaged")
	wantLost(t, pull(blockOf(700)[:8], -1), "claims to have 8 bytes")
}

// meddlingConn changes what becomes of the second message that it sends, heartbeats aside.
type meddlingConn struct {
	transport.Conn
	sent   int
	meddle func(conn transport.Conn, header, body []byte) error
}

func (c *meddlingConn) Send(header, body []byte) error {
	if c.sent += min(len(body), 1); c.sent == 2 && len(body) > 0 {
		return c.meddle(c.Conn, header, body)
	}
	return c.Conn.Send(header, body)
}

func TestAMessageThatIsDroppedRepeatedOrChangedLosesTheLink(t *testing.T) {
	owner := newOwner(t)
	for name, meddle := range map[string]func(transport.Conn, []byte, []byte) error{
		"dropped": func(transport.Conn, []byte, []byte) error { return nil },
		"repeated": func(conn transport.Conn, header, body []byte) error {
			return errors.Join(conn.Send(header, body), conn.Send(header, body))
		},
		"changed": func(conn transport.Conn, header, body []byte) error { return conn.Send(header, bytes.ToUpper(body)) },
	} {
		network := transport.NewMemory()
		handler := quick.NewHandler(flood(blockOf(100), new(atomic.Int64), make(chan error, 1)))
		stop := network.Listen("worker", func(ctx context.Context, conn transport.Conn) error {
			return handler(ctx, &meddlingConn{Conn: conn, meddle: meddle})
		})
		taken := 0
		_, err := quick.NewNetwork(network.Dialer("caller")).Pull(t.Context(), "worker", protocol.Pull{}, owner, func(p remote.Parcel) error {
			if owner.Free(p.Block); taken == 2 {
				return errOfQuery
			}
			taken++
			return nil
		})
		if stop(); !errors.Is(err, remote.ErrLost) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func BenchmarkPull(b *testing.B) {
	block := blockOf(64 << 10)
	r := flightRig(b, flood(block, new(atomic.Int64), make(chan error, 1)))
	b.SetBytes(int64(len(block)))
	b.ReportAllocs()
	left := b.N
	_, err := r.Pull(b.Context(), r.address, protocol.Pull{}, r.owner, func(p remote.Parcel) error {
		r.owner.Free(p.Block)
		if left--; left == 0 {
			return errOfQuery
		}
		return nil
	})
	if left != 0 {
		b.Fatal(err)
	}
}
