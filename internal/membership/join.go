package membership

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"
)

// keepJoined swaps member lists with address, and returns the time until the next swap. It goes on after
// a success, since only that tells a restarted coordinator, or one beyond a healed partition, of this node.
func (l *List) keepJoined(ctx context.Context, address string) time.Duration {
	if err := l.join(ctx, address); err != nil && ctx.Err() == nil {
		l.log.warn("cannot join "+address+"; trying again", strings.Join(strings.Fields(err.Error()), " "))
		return l.tick
	}
	if !l.HasCoordinator() {
		return l.tick
	}
	workers, _ := l.Workers()
	return l.tick * time.Duration(max(4, len(workers)/4)) // at most eight swaps a second for the coordinator
}

func (l *List) join(ctx context.Context, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return err
	}
	targets, err := l.resolve(ctx, host)
	l.mu.Lock()
	gossip := l.gossip
	l.mu.Unlock()
	if gossip == nil {
		return errors.New("gossip is not listening")
	}
	for _, target := range targets {
		_, failure := gossip.Join([]string{net.JoinHostPort(target.String(), port)})
		if failure == nil || ctx.Err() != nil {
			return nil
		}
		if cause := errors.Unwrap(failure); cause != nil {
			failure = cause // without the heading of a list of one
		}
		err = errors.Join(err, failure)
	}
	return err
}

// resolve returns at least one address, IPv4 first.
func (l *List) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*l.tick)
	defer cancel()
	addresses, err := l.lookup(ctx, "ip", host)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortStableFunc(addresses, func(a, b netip.Addr) int { return a.BitLen() - b.BitLen() })
	return addresses, err
}

// followAddress starts gossip anew if the advertised name has moved, as a container's may when it returns to its network.
func (l *List) followAddress(ctx context.Context) {
	addresses, err := l.resolve(ctx, l.config.Advertise)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil || ctx.Err() != nil || l.gossip != nil && slices.Contains(addresses, l.advertised) {
		return
	}
	l.log.Info("the advertised host has a new address", "host", l.config.Advertise, "address", addresses[0])
	l.stopGossip()
	l.roster.forgetAll()
	if err := l.listen(addresses[0]); err != nil {
		l.log.warn("cannot move gossip; trying again", err.Error())
	}
}
