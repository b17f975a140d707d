package pgwire

import (
	"context"
	"strings"

	"github.com/weirdb/weir/frame"
	"github.com/weirdb/weir/internal/nested"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

// runCommand carries out a portal's command, if it has one, and returns its tag.
func (c *conn) runCommand(p *portal) (tag string, err error) {
	switch command := p.command.(type) {
	case *sql.Transaction:
		return c.control(command, p.Tag)
	case *sql.SetLocal:
		return p.Tag, c.setLocal(command)
	case *sql.ClientCopy:
		if command.In {
			return p.Tag, c.copyIn(p, command)
		}
		return p.Tag, c.copyOut(p, command)
	case *sql.Prepare:
		declared := make([]syscatalog.OID, len(command.Types))
		for i, t := range command.Types {
			shown, _ := syscatalog.TypeOf(t)
			declared[i] = shown.OID
		}
		return p.Tag, c.prepare(command.Name, strings.Clone(p.text), command.Offset, len(p.text), declared)
	case *sql.Deallocate:
		if command.Name == "" {
			c.deallocateAll()
			return "DEALLOCATE ALL", nil
		}
		_, err = c.findStatement(command.Name)
		c.deallocate(command.Name)
	case *sql.Discard:
		return "DISCARD " + command.What, c.discard(command.What)
	case *sql.Declare:
		return "DECLARE CURSOR", c.declare(p, command)
	case *sql.CloseCursor:
		if command.Name == "" {
			c.closePortals(true)
			return "CLOSE CURSOR ALL", nil
		}
		if c.portals[command.Name] == nil { // one that Bind made may not have started
			_, err = c.findCursor(command.Name)
		}
		c.closePortal(command.Name)
		return "CLOSE CURSOR", err
	}
	return p.Tag, err
}

func (c *conn) discard(what string) error {
	if what == "ALL" {
		if c.inTransaction() {
			return sqlerr.New(codeInTransaction, "DISCARD ALL cannot run inside a transaction block")
		}
		c.transaction = nil
		c.closePortals(true)
		c.deallocateAll()
		if err := c.session.Reset("all"); err != nil {
			return err
		}
	}
	if what == "ALL" || what == "TEMP" {
		c.session.DropTemporary()
	}
	return c.countSession()
}

func (c *conn) findExecuted(name string) (*statement, error) {
	st, err := c.findStatement(name)
	if err == nil && st.command != nil {
		err = sqlerr.New(sqlerr.Unsupported, "EXECUTE of a prepared %s is not supported", st.Tag)
	}
	return st, err
}

// substitute makes a portal that of the statement which its EXECUTE names.
func (c *conn) substitute(p *portal, command *sql.Execute) error {
	target, err := c.findExecuted(command.Name)
	if err != nil {
		return err
	}
	args, err := c.evaluate(command.Args, p.params)
	if err != nil {
		return unplaced(err)
	} else if len(args) != len(target.declared) {
		return sqlerr.New(sqlerr.Syntax, "prepared statement %q takes %d parameters, not %d", command.Name, len(target.declared), len(args))
	}
	texts := make([][]byte, len(args))
	for i, arg := range args {
		if !arg.Value.Null {
			texts[i] = append([]byte{}, nested.Text(arg.Type, arg.Value)...)
		}
	}
	if p.params, err = c.decodeParams(target, texts, nil); err != nil {
		return err
	}
	for i, arg := range args {
		if target.declared[i] == 0 && arg.Type != types.Text {
			p.params[paramName(i)] = arg
		}
	}
	p.statement = &statement{text: target.text, Outline: target.Outline, shape: p.shape, foreign: true}
	return nil
}

// evaluate returns the one row of a query, which may be empty.
func (c *conn) evaluate(query string, params map[string]sql.Param) (row []sql.Param, err error) {
	if query == "" {
		return nil, nil
	}
	err = c.briefly(func(ctx context.Context) error {
		result, err := c.session.Run(ctx, query, params)
		if err != nil {
			return err
		}
		defer result.Close()
		return result.Each(func(f *frame.Frame) error {
			if f.Len > 1 || f.Len == 1 && row != nil {
				return sqlerr.New(sqlerr.Cardinality, "an argument of EXECUTE has more than one row")
			}
			err := f.Load()
			for i := 0; err == nil && f.Len == 1 && i < len(f.Columns); i++ {
				row = append(row, sql.Param{Value: f.Columns[i].Value(0), Type: f.Columns[i].Type})
			}
			return err
		})
	})
	return row, err
}

func (c *conn) declare(p *portal, command *sql.Declare) error {
	if c.transaction == nil && !command.Hold {
		return sqlerr.New(codeNoTransaction, "DECLARE CURSOR can only be used in transaction blocks").WithHint("run BEGIN first, or add WITH HOLD")
	}
	query := &statement{text: strings.Clone(p.text[command.Offset:]), Outline: sql.Outline{Tag: "SELECT"}}
	cursor := c.newPortal(query, p.params, nil)
	if cursor.hold = command.Hold; command.Binary {
		cursor.formats = formats{1}
	}
	if err := c.keepPortal(command.Name, cursor); err != nil {
		return err
	}
	if err := c.cancelable(cursor.cancel, func() error { return c.open(cursor) }); err != nil {
		c.closePortal(command.Name)
		return shifted(err, command.Offset)
	}
	cursor.rows.result.StepAside()
	cursor.rows.hurry(cursor.formats)
	return nil
}

func (c *conn) findCursor(name string) (*portal, error) {
	if p := c.portals[name]; p != nil && p.rows != nil {
		return p, nil
	}
	return nil, sqlerr.New(codeNoPortal, "cursor %q does not exist", name)
}

func (c *conn) fetch(p *portal, command *sql.Fetch, describe bool) error {
	cursor, err := c.findCursor(command.Name)
	if err != nil {
		return err
	}
	formats := p.formats
	if p.finished = true; p.simple {
		formats = cursor.formats
	}
	if command.Move {
		cursor.rows.choose(formats)
		if describe && !p.simple {
			err = c.sendDescription(p.statement, false, nil, nil)
		}
	} else if err = c.agree(p, cursor.rows, formats, describe); err == nil {
		err = cursor.rows.encodeAs(formats)
	}
	if err != nil {
		return err
	}
	return c.cancelable(cursor.cancel, func() error {
		sent, err := cursor.rows.send(command.Count, !command.Move)
		if err == nil {
			c.complete(p.Tag, sent)
		}
		return unplaced(err)
	})
}
