package coordinator

import (
	"context"
	"sync"
	"time"

	"github.com/weirdb/weir/internal/catalog"
	"github.com/weirdb/weir/internal/plan"
	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

var errSessionClosed = sqlerr.New(sqlerr.Canceled, "the session is closed")

// Session runs statements that share views, registered tables and settings. It is safe for concurrent
// use: a statement sees them as they were when it started. Its errors are *sqlerr.Error values.
type Session struct {
	coordinator *Coordinator
	ctx         context.Context
	cancel      context.CancelCauseFunc
	running     sync.WaitGroup

	mu       sync.Mutex
	settings settings
	// The maps are replaced and never changed, so that statements can read them without the lock.
	views     map[string]*sql.View
	tables    map[string]*catalog.Table
	functions map[string]*plan.Function
	// viewBytes is what each view counts against maxViewBytes.
	viewBytes map[string]int
	// client is nil unless the session serves a PostgreSQL connection.
	client *Client
}

// NewSession returns a session with the default settings. It must be closed before the worker is.
func (c *Coordinator) NewSession() *Session {
	s := &Session{
		coordinator: c,
		settings:    c.defaultSettings(),
		views:       map[string]*sql.View{},
		tables:      map[string]*catalog.Table{},
		viewBytes:   map[string]int{},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s
}

// Close cancels the running statements, waits until they hold nothing, and drops the registered tables.
func (s *Session) Close() {
	s.mu.Lock()
	s.cancel(errSessionClosed)
	s.mu.Unlock()
	s.running.Wait()
	s.mu.Lock()
	tables := s.tables
	s.tables = nil
	s.mu.Unlock()
	for _, table := range tables {
		s.coordinator.worker.DropTable(table.Stored)
	}
}

// Run starts one statement, and waits until its rows can be read. A statement without rows has finished when Run returns.
func (s *Session) Run(ctx context.Context, text string, params map[string]sql.Param) (*Result, error) {
	return s.runListed(ctx, text, params, (*statement).run)
}

func (s *Session) run(ctx context.Context, text string, params map[string]sql.Param, do func(*statement) error) (*Result, error) {
	ctx, cancel, leave, err := s.enter(ctx)
	if err != nil {
		return nil, err
	}
	result := &Result{ctx: ctx, cancel: cancel, held: holdings{coordinator: s.coordinator}}
	st, releaseTables := s.newStatement(text, params, result)
	defer releaseTables()
	stopClock := st.settings.startClock(cancel)
	result.onEnd = func() {
		stopClock()
		leave()
	}
	if err := result.read(func() error { return do(st) }); err != nil {
		return nil, err
	}
	if result.HasRows {
		if running, ok := result.source.(*execution); ok {
			result.leaveQueue = running.leaveQueue
		}
		context.AfterFunc(ctx, result.Close)
	} else {
		result.end(errNoMoreRows)
	}
	return result, nil
}

// enter starts work that Close cancels and then waits for, until it calls leave.
func (s *Session) enter(parent context.Context) (ctx context.Context, cancel context.CancelCauseFunc, leave func(), err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return nil, nil, nil, errSessionClosed
	}
	s.running.Add(1)
	ctx, cancel = context.WithCancelCause(parent)
	stop := context.AfterFunc(s.ctx, func() { cancel(errSessionClosed) })
	return ctx, cancel, func() {
		stop()
		cancel(nil)
		s.running.Done()
	}, nil
}

// newStatement keeps the registered tables until releaseTables, by when an execution holds those that it reads.
func (s *Session) newStatement(text string, params map[string]sql.Param, result *Result) (st *statement, releaseTables func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var tables []int64
	for _, table := range s.tables {
		tables = append(tables, table.Stored)
	}
	env := sql.Env{Views: s.views, Tables: s.tables, Files: result.held.describe, Params: params, Now: time.Now(), Zone: s.settings.zone}
	env.Functions, env.Grace = s.functions, s.settings.grace
	env.HasClient, env.Engine = s.client != nil, &introspection{s.coordinator, s.client, s.settings}
	if result.tables.Catalog = s.coordinator.cluster.Tables; result.tables.Catalog != nil {
		env.Warehouse = &result.tables
	}
	st = &statement{session: s, text: text, env: env, settings: s.settings, result: result}
	return st, s.coordinator.worker.HoldTables(tables)
}

func (s *Session) changeSettings(change func(*settings) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return change(&s.settings)
}
