package coordinator

import (
	"context"
	"errors"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/table"
)

// storedTables is one statement's view of the warehouse. It keeps the files of the tables that it has given out until close.
type storedTables struct {
	*table.Catalog
	// current has the state in which the statement sees each table.
	current map[string]*table.Table
	held    []*table.Table
}

// Find implements sql.Warehouse.
func (s *storedTables) Find(ctx context.Context, name string) (*catalog.Table, string, error) {
	if s.current[name] == nil {
		t, err := s.Load(ctx, name)
		if err != nil {
			return nil, "", err
		} else if t == nil {
			query, _, err := s.View(ctx, name)
			return nil, query, err
		}
		s.held = append(s.held, t)
		s.see(name, t)
	}
	return s.current[name].Table, "", nil
}

// see makes the statement find a table in the given state from now on.
func (s *storedTables) see(name string, t *table.Table) {
	if s.current == nil {
		s.current = map[string]*table.Table{}
	}
	s.current[name] = t
}

// TableAt implements sql.Warehouse.
func (s *storedTables) TableAt(ctx context.Context, name string, at catalog.At) (*catalog.Table, error) {
	t, err := s.LoadAt(ctx, name, at)
	if err != nil {
		return nil, err
	}
	s.held = append(s.held, t)
	return t.Table, nil
}

func (s *storedTables) close() {
	for _, t := range s.held {
		t.Release()
	}
	s.held, s.current = nil, nil
}

func hasCode(err error, code sqlerr.Code) bool {
	known, ok := errors.AsType[*sqlerr.Error](err)
	return ok && known.Code == code
}

func (st *statement) drop(drop *sql.Drop) error {
	ctx, tables := st.result.ctx, st.result.tables.Catalog
	st.result.tables.close() // the states that were bound must not keep files alive
	excused := func(err error) bool { return err == nil || drop.MissingOK && hasCode(err, sqlerr.UndefinedTable) }
	for _, name := range drop.Tables {
		if err := st.alone(name, func() error { return tables.Drop(ctx, name) }); !excused(err) {
			return err
		}
	}
	for _, name := range drop.StoredViews {
		if err := tables.DropView(ctx, name); !excused(err) {
			return err
		}
	}
	st.session.dropViews(drop.Views)
	return nil
}

func (st *statement) vacuum(vacuum *sql.Vacuum) error {
	ctx, c := st.result.ctx, st.session.coordinator
	st.result.tables.close()     // the state that was bound must not keep files alive
	if len(vacuum.Tables) == 0 { // there may still be files of dropped tables
		return c.cluster.Tables.Vacuum(ctx, "")
	}
	for _, name := range vacuum.Tables {
		if err := st.alone(name, func() error {
			if vacuum.Full {
				return c.compactFully(ctx, name, st.settings)
			}
			return c.cluster.Tables.Vacuum(ctx, name)
		}); err != nil {
			return err
		}
	}
	return nil
}
