package pgwire

import (
	"context"
	"math"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/server/quota"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

const allRows = math.MaxInt64

// A portal is a statement with its parameters, and once it has started, its rows. A cursor is one too.
type portal struct {
	*statement
	params  map[string]sql.Param
	formats formats
	// simple says that it is a simple query's, and hold that it outlasts its transaction.
	simple, hold bool

	ctx    context.Context
	cancel context.CancelCauseFunc
	bytes  quota.Hold
	rows   *rows
	// finished is set once a statement without rows has run. written is the count that a write reports.
	finished bool
	written  int64
}

func (c *conn) newPortal(st *statement, params map[string]sql.Param, formats formats) *portal {
	p := &portal{statement: st, params: params, formats: formats, bytes: c.server.transit.Hold()}
	p.ctx, p.cancel = context.WithCancelCause(c.ctx)
	return p
}

func (p *portal) close() {
	if p.cancel(errPortalClosed); p.rows != nil {
		p.rows.close()
	}
	p.bytes.Release()
}

// keepPortal names a portal, or on error closes it.
func (c *conn) keepPortal(name string, p *portal) (err error) {
	size := recordBytes + len(name) + len(p.text) + 2*len(p.formats)
	for _, param := range p.params {
		size += itemBytes + len(param.Value.Text)
	}
	if c.portals[name] != nil {
		err = sqlerr.New(codeDuplicatePortal, "cursor %q already exists", name)
	} else if limit := c.server.limits.portals; len(c.portals) >= limit && name != "" {
		err = sqlerr.New(sqlerr.LimitExceeded, "a connection may have %d open cursors", limit).WithHint("close some, or end the transaction")
	} else if err = p.bytes.Grow(c.ctx, int64(size)); err == nil {
		c.portals[name] = p
		return nil
	}
	p.close()
	return err
}

func (c *conn) findPortal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(codeNoPortal, "portal %q does not exist", name)
}

func (c *conn) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *conn) closePortals(heldToo bool) {
	for name, p := range c.portals {
		if heldToo || !p.hold {
			c.closePortal(name)
		}
	}
}

// execute starts a portal or goes on with it, and sends up to limit rows, after their description if describe is set.
func (c *conn) execute(p *portal, limit int64, describe bool) error {
	if p.finished && p.text != "" {
		return sqlerr.New(codeWrongState, "the portal has already been run")
	}
	if command, ok := p.command.(*sql.Execute); ok {
		if err := c.substitute(p, command); err != nil {
			return err
		}
	}
	if fetch, ok := p.command.(*sql.Fetch); ok {
		return c.fetch(p, fetch, describe)
	}
	return c.cancelable(p.cancel, func() error {
		if p.rows == nil && p.command == nil && p.text != "" {
			if err := c.open(p); err != nil {
				return err
			}
		}
		if p.rows != nil {
			return c.deliver(p, limit, describe)
		}
		if p.finished = true; describe && !p.simple {
			c.send(&pgproto3.NoData{})
		}
		if p.text == "" {
			c.send(&pgproto3.EmptyQueryResponse{})
			return nil
		}
		tag, err := c.runCommand(p)
		if err == nil {
			c.complete(tag, p.written)
		}
		return err
	})
}

// open runs a portal's statement, up to where any rows can be read.
func (c *conn) open(p *portal) error {
	result, err := c.session.Run(p.ctx, p.text, p.params)
	if err == nil && result.Changed || hasCode(err, sqlerr.OutcomeUnknown) {
		c.noteWrite()
	}
	if err != nil {
		return err
	}
	if p.written = result.Written; !result.HasRows {
		return c.countSession()
	}
	return c.takeRows(p, result)
}

func (c *conn) takeRows(p *portal, result *coordinator.Result) error {
	if err := p.bytes.Grow(p.ctx, rowsBytes+itemBytes*int64(len(result.Columns))); err != nil {
		result.Close()
		return err
	}
	p.rows = c.newRows(p.ctx, result)
	return nil
}

// countSession ends a connection whose views and settings, which it has by now, do not fit.
func (c *conn) countSession() error {
	size := c.session.KeptBytes()
	if c.transaction != nil {
		size += recordBytes * int64(len(c.transaction.marks))
	}
	if err := c.sessionBytes.Resize(c.ctx, size); err != nil {
		return c.abort(err)
	}
	return nil
}

// agree describes a portal's rows, or makes sure that they are still as the client was told.
func (c *conn) agree(p *portal, r *rows, formats formats, describe bool) error {
	if describe {
		return c.sendDescription(p.statement, true, r.columns, formats)
	} else if p.shape != nil && !slices.Equal(p.shape, shapeOf(r.columns)) {
		return errStalePlan
	}
	return formats.check(len(r.columns), "columns")
}

func (c *conn) deliver(p *portal, limit int64, describe bool) error {
	if err := c.agree(p, p.rows, p.formats, describe); err != nil {
		return err
	}
	if err := p.rows.encodeAs(p.formats); err != nil {
		return err
	}
	sent, err := p.rows.send(limit, true)
	switch {
	case err != nil:
		return err
	case sent == limit:
		c.send(&pgproto3.PortalSuspended{})
		return nil
	case p.Tag == "SELECT":
		c.complete(p.Tag, sent)
	default:
		c.complete(p.Tag, p.written)
	}
	p.bytes.ShrinkTo(p.bytes.Bytes() - p.rows.free())
	return nil
}

// complete adds the count of rows to the tags that have one.
func (c *conn) complete(tag string, count int64) {
	switch tag {
	case "INSERT":
		tag += " 0"
		fallthrough
	case "SELECT", "UPDATE", "DELETE", "MERGE", "COPY", "FETCH", "MOVE":
		tag += " " + strconv.FormatInt(count, 10)
	}
	c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
}
