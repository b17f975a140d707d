package pgwire

import (
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/syscatalog"
	"github.com/weirdb/weir/internal/types"
)

func (c *conn) extended(kind byte) error {
	switch kind {
	case 'P':
		return receive(c, c.parse)
	case 'B':
		return receive(c, c.bind)
	case 'D':
		return receive(c, c.describe)
	case 'E':
		return receive(c, c.executeMessage)
	default:
		return receive(c, c.closeMessage)
	}
}

func (c *conn) parse(message *pgproto3.Parse) error {
	if message.Name == "" {
		c.deallocate("")
	}
	message.Query = suited(message.Query)
	splitter := sql.NewSplitter(strings.NewReader(message.Query))
	source, err := splitter.Next()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	} else if _, err := splitter.Next(); !errors.Is(err, io.EOF) {
		return sqlerr.New(sqlerr.Syntax, "cannot insert multiple commands into a prepared statement")
	}
	if err := c.prepare(message.Name, message.Query, source.Offset, source.Offset+len(source.Text), message.ParameterOIDs); err != nil {
		return err
	}
	c.send(&pgproto3.ParseComplete{})
	return nil
}

func (c *conn) describe(message *pgproto3.Describe) error {
	if message.ObjectType == 'P' {
		return c.describePortal(message.Name)
	} else if message.ObjectType != 'S' {
		return violation("invalid DESCRIBE message subtype %d", message.ObjectType)
	}
	st, err := c.findStatement(message.Name)
	if err != nil {
		return err
	}
	d, err := c.describeStatement(st)
	if err != nil {
		return err
	}
	oids := make([]syscatalog.OID, len(st.declared))
	st.inferred = make([]types.Type, len(st.declared))
	for i, oid := range st.declared {
		if st.inferred[i], oids[i] = d.Params[paramName(i)].Type, oid; oid == 0 {
			shown, _ := syscatalog.TypeOf(st.inferred[i])
			oids[i] = shown.OID
		}
	}
	c.send(&pgproto3.ParameterDescription{ParameterOIDs: oids})
	return c.sendDescription(st, d.HasRows, d.Columns, nil)
}

func (c *conn) describePortal(name string) error {
	p, err := c.findPortal(name)
	switch {
	case err != nil:
		return err
	case p.rows != nil:
		return c.sendDescription(p.statement, true, p.rows.columns, p.formats)
	case !p.finished && c.executeFollows(name):
		c.describing = p // so the statement is bound only once
		return nil
	}
	d, err := c.description(p.statement, p.params)
	if err != nil {
		return err
	}
	return c.sendDescription(p.statement, d.HasRows, d.Columns, p.formats)
}

func (c *conn) sendDescription(st *statement, hasRows bool, columns []types.Column, formats formats) error {
	if !hasRows {
		c.send(&pgproto3.NoData{})
		return nil
	} else if err := formats.check(len(columns), "columns"); err != nil {
		return err
	}
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, column := range columns {
		shown, modifier := syscatalog.TypeOf(column.Type)
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(sendable(column.Name)), DataTypeOID: shown.OID, DataTypeSize: shown.Length, TypeModifier: modifier, Format: formats.of(i),
		}
	}
	st.shape = shapeOf(columns)
	c.send(&pgproto3.RowDescription{Fields: fields})
	return nil
}

func shapeOf(columns []types.Column) []syscatalog.OID {
	shape := make([]syscatalog.OID, len(columns))
	for i, column := range columns {
		shown, _ := syscatalog.TypeOf(column.Type)
		shape[i] = shown.OID
	}
	return shape
}

// formats say which values are binary: none says it of none, and one of all.
type formats []int16

func (f formats) of(i int) int16 {
	if len(f) == 0 {
		return pgproto3.TextFormat
	}
	return f[min(i, len(f)-1)]
}

func (f formats) check(count int, what string) error {
	if len(f) > 1 && len(f) != count {
		return violation("bind message has %d formats for %d %s", len(f), count, what)
	}
	for _, format := range f {
		if format != pgproto3.TextFormat && format != pgproto3.BinaryFormat {
			return sqlerr.New(sqlerr.BadParameter, "unsupported format code: %d", format)
		}
	}
	return nil
}

func (c *conn) bind(message *pgproto3.Bind) error {
	st, err := c.findStatement(message.PreparedStatement)
	if err != nil {
		return err
	}
	if len(message.Parameters) != len(st.declared) {
		return violation("bind message supplies %d parameters, but prepared statement %q requires %d",
			len(message.Parameters), message.PreparedStatement, len(st.declared))
	}
	params, err := c.decodeParams(st, message.Parameters, message.ParameterFormatCodes)
	if err != nil {
		return err
	}
	if message.DestinationPortal == "" {
		c.closePortal("")
	}
	if err := c.keepPortal(message.DestinationPortal, c.newPortal(st, params, message.ResultFormatCodes)); err != nil {
		return err
	}
	c.send(&pgproto3.BindComplete{})
	return nil
}

// decodeParams leaves text of no stated type for the statement to read, as it would a quoted literal.
func (c *conn) decodeParams(st *statement, values [][]byte, formats formats) (map[string]sql.Param, error) {
	if err := formats.check(len(values), "parameters"); err != nil {
		return nil, err
	}
	decode := c.newDecoder(c.ctx)
	defer decode.lists.Release()
	params, inferred := make(map[string]sql.Param, len(values)), sync.OnceValues(func() (coordinator.Description, error) { return c.describeStatement(st) })
	for i, data := range values {
		oid, t, binary := st.declared[i], types.Unknown, formats.of(i) == pgproto3.BinaryFormat
		switch known, ok := syscatalog.TypeByOID(oid); {
		case ok:
			t = known.Held
		case oid != 0 && binary && data != nil:
			return nil, sqlerr.New(sqlerr.Unsupported, "parameter $%d: binary values of the type with OID %d are not supported", i+1, oid)
		case st.inferred != nil:
			t = st.inferred[i]
		case binary && data != nil || len(data) > 0 && data[0] == '{': // an array, which is not quite a list's text
			d, err := inferred()
			if err != nil && binary {
				return nil, err
			}
			t = d.Params[paramName(i)].Type
		}
		param, err := decode.param(oid, t, binary, data)
		if err != nil {
			return nil, within(err, "parameter $%d", i+1)
		}
		params[paramName(i)] = param
	}
	return params, nil
}

func (c *conn) executeMessage(message *pgproto3.Execute) error {
	p, err := c.findPortal(message.Portal)
	if err != nil {
		return err
	}
	limit, describe := int64(int32(message.MaxRows)), c.describing == p
	if c.describing = nil; limit <= 0 {
		limit = allRows
	}
	if err = c.execute(p, limit, describe); err != nil {
		c.closePortal(message.Portal)
	}
	return p.place(err)
}

func (c *conn) closeMessage(message *pgproto3.Close) error {
	switch message.ObjectType {
	case 'S':
		c.deallocate(message.Name)
	case 'P':
		c.closePortal(message.Name)
	default:
		return violation("invalid CLOSE message subtype %d", message.ObjectType)
	}
	c.send(&pgproto3.CloseComplete{})
	return nil
}
