package table

import (
	"context"
	"fmt"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sqlerr"
)

// Table is one state of a stored table.
type Table struct {
	*catalog.Table
	// Version changes with any change, staged ones too.
	Version string
	release func()
}

// Release lets the table's files go. It may be called again.
func (t *Table) Release() {
	if t.release != nil {
		t.release()
		t.release = nil
	}
}

// Load returns a table's latest state, or nil if there is no such table.
func (c *Catalog) Load(ctx context.Context, name string) (*Table, error) {
	return c.load(ctx, name, func(m *metadata) (*snapshot, *schema, error) { return m.current(), m.schema, nil })
}

// LoadAt is Load for an earlier snapshot, with the columns of that time. The code is sqlerr.UndefinedObject if there is none.
func (c *Catalog) LoadAt(ctx context.Context, name string, at catalog.At) (*Table, error) {
	return c.load(ctx, name, func(m *metadata) (*snapshot, *schema, error) {
		s, err := m.snapshotAt(at)
		if err != nil || s.SchemaID == nil {
			return s, m.schema, err
		}
		columns, err := m.schemaByID(*s.SchemaID)
		return s, columns, err
	})
}

// load starts again if the snapshot expires before it is pinned.
func (c *Catalog) load(ctx context.Context, name string, pick func(*metadata) (*snapshot, *schema, error)) (*Table, error) {
	var tried string
	var missing error
	for {
		m, err := c.lookup(ctx, name)
		if m == nil {
			return nil, err
		}
		if missing != nil && m.file == tried {
			return nil, missing
		}
		s, columns, err := pick(m)
		if err != nil {
			return nil, err
		}
		t, err := c.open(ctx, m, s, columns)
		if !hasCode(err, sqlerr.UndefinedFile) {
			return t, err
		}
		tried, missing = m.file, err
	}
}

func (c *Catalog) open(ctx context.Context, m *metadata, s *snapshot, columns *schema) (*Table, error) {
	var pinned lock
	if s != nil && s.List != "" {
		var err error
		if pinned, err = c.pin(ctx, m.actual(s.List)); err != nil {
			return nil, err
		}
	}
	found, err := c.contents(ctx, m, s)
	if err != nil {
		pinned.release()
		return nil, err
	}
	account := c.account(m.name)
	t := &Table{Version: m.version(s, columns), release: func() {
		account.Close()
		found.release()
		pinned.release()
	}}
	state := stateOf(found, s)
	if err = state.match(ctx, account); err == nil {
		t.Table, err = state.table(ctx, m, columns, account)
	}
	if err != nil {
		t.Release()
		return nil, err
	}
	return t, nil
}

func (m *metadata) version(s *snapshot, columns *schema) string {
	if s == nil {
		return fmt.Sprint(m.file, " ", columns.ID)
	}
	return fmt.Sprint(m.file, " ", columns.ID, " ", s.ID)
}
