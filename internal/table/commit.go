package table

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
)

// unanswered is the error of a swap that may have happened, or may still.
type unanswered struct{ error }

func (u unanswered) Unwrap() error { return u.error }

func isUnanswered(err error) bool {
	_, is := errors.AsType[unanswered](err)
	return is
}

// Commit publishes what is staged, durably. It may be called once.
//
// If the error is ErrConflict, the caller runs its statements again in a new Change. The table is as it was after any
// error but sqlerr.OutcomeUnknown, which says that the catalog answered neither the commit nor the search for it.
func (c *Change) Commit(ctx context.Context) error {
	if c.ended {
		return sqlerr.New(sqlerr.Internal, "a change of table %q was committed twice", c.base.name)
	}
	c.ended = true
	if err := c.checkRequired(); err != nil {
		return err
	}
	if isRemote(c.base.folder()) && time.Since(c.began) > gracePeriod-time.Hour {
		return sqlerr.New(sqlerr.LimitExceeded, "the write to table %q took so long that a vacuum may have removed its files", c.base.name).
			WithHint("write it in parts")
	}
	base, next := c.base, c.next
	next.UpdatedMillis = max(time.Now().UnixMilli(), base.UpdatedMillis)
	var writes batch
	added, err := c.writeSnapshot(ctx, &writes)
	if err == nil && added == nil && base.file != "" && next.SchemaID == base.SchemaID && maps.Equal(next.Properties, base.Properties) {
		c.keepFiles = true // Close need not search for any
		return nil
	}
	expired := 0
	if next.Properties[formatProperty] != "" && len(next.Snapshots) >= keptSnapshots+expiryBatch {
		expired = len(next.expire(keptSnapshots))
	}
	if err == nil {
		next.Properties[commitProperty] = c.id
		err = c.catalog.registry.prepare(ctx, base, next)
	}
	if next.file != base.file {
		c.written = append(c.written, next.actual(next.file))
	}
	if err := cmp.Or(err, writes.wait()); err != nil {
		return err
	}
	current, err := c.catalog.publish(ctx, base, next)
	if c.keepFiles = err == nil || hasCode(err, sqlerr.OutcomeUnknown); err != nil {
		return err
	}
	if added != nil {
		added.keep(ctx, &c.catalog.store, current)
	}
	if base.file == "" {
		c.catalog.forgetLoose(ctx, base.folder())
	}
	if expired > 0 {
		c.catalog.sweepLater(current)
	}
	return nil
}

// publish swaps next in for base, and settles an outcome that the catalog leaves open. A cancel gives it a moment to end.
func (c *Catalog) publish(ctx context.Context, base, next *metadata) (*metadata, error) {
	if err := context.Cause(ctx); err != nil {
		return nil, err
	}
	ctx, cancel := outlast(ctx)
	defer cancel()
	current, err := c.registry.swap(ctx, base, next)
	if isUnanswered(err) {
		current, err = c.settle(ctx, base, next, err)
	}
	if err == nil {
		c.remember(base.name, current)
	}
	return current, err
}

// settle looks for a commit that got no answer. Not finding it proves nothing, since it may be on its way.
// So it is sent once more: of the two at most one can succeed.
func (c *Catalog) settle(ctx context.Context, base, next *metadata, cause error) (*metadata, error) {
	current, err := c.lookup(ctx, base.name)
	if err == nil && current.includes(base, next) {
		return current, nil
	}
	current, refusal := c.registry.swap(ctx, base, next)
	if refusal == nil {
		return current, nil
	}
	if current, err = c.lookup(ctx, base.name); err == nil && current.includes(base, next) {
		return current, nil
	}
	if err == nil && (errors.Is(refusal, ErrConflict) || hasCode(refusal, sqlerr.Duplicate)) && !current.hasForgotten(base) {
		return nil, refusal
	}
	return nil, sqlerr.New(sqlerr.OutcomeUnknown, "the change of table %q may or may not have been committed: %w", base.name, cause).
		WithHint("look at the table before running it again")
}

// includes reports whether m, which may be nil, is or follows the commit that made next of base.
func (m *metadata) includes(base, next *metadata) bool {
	switch {
	case m == nil || m.UUID != next.UUID:
		return false
	case base.file == "":
		return true
	case next.currentID() != base.currentID():
		return m.snapshot(next.currentID()) != nil
	default:
		return m.Properties[commitProperty] == next.Properties[commitProperty]
	}
}

// hasForgotten reports whether the snapshot that followed base has expired, so that nobody can tell whose it was.
func (m *metadata) hasForgotten(base *metadata) bool {
	if m == nil || m.UUID != base.UUID || m.LastSequence == base.LastSequence {
		return false
	}
	for _, s := range m.Snapshots {
		if s.Sequence == base.LastSequence+1 {
			return false
		}
	}
	return true
}
