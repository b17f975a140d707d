package stream

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/sqlerr"
)

// MaxStreams bounds a server's streams, in any state.
const MaxStreams = 64

// maxGrace bounds how long a stream can hold up a server that drains.
const maxGrace = 10 * time.Minute

// ErrNoStream is in the chain of the error for a name that is not a stream's.
var ErrNoStream = errors.New("there is no stream")

var errShuttingDown = sqlerr.New("57P01", "the server is shutting down")

// A Manager runs a server's streams, and keeps them in a folder. It is safe for concurrent use.
type Manager struct {
	host        Host
	coordinator *coordinator.Coordinator
	store       store
	log         *slog.Logger
	// serving ends when the server drains.
	serving context.Context
	drain   context.CancelFunc
	running sync.WaitGroup

	mu     sync.Mutex
	byName map[string]*entry
	// ended adds up the runs that have ended.
	ended Counts
}

// An entry is one run of a stream. The manager's lock guards it.
type entry struct {
	name string
	record
	// stored says that the store has this record, and not an older one or one that cannot be read.
	stored bool
	// stream is nil until it is open.
	stream *Stream
	err    error
	stop   context.CancelFunc
	ended  chan struct{}
}

// NewManager resumes the streams in dir that were not stopped. Each gets host, with a session and a log of its own.
// With an empty dir it refuses all streams. It must be closed before the coordinator's worker is.
func NewManager(c *coordinator.Coordinator, host Host, dir string, log *slog.Logger) *Manager {
	m := &Manager{host: host, coordinator: c, store: store{dir}, log: log, byName: map[string]*entry{}}
	m.serving, m.drain = context.WithCancel(context.Background())
	names, err := m.store.names()
	if err != nil {
		log.Error("no stream is resumed", "cause", err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range names {
		e := &entry{name: name, stop: func() {}, ended: make(chan struct{})}
		if e.record, e.err = m.store.load(name); e.err != nil {
			e.State = Failed
			log.Error("a stream cannot be resumed", "stream", name, "cause", e.err)
		}
		if m.byName[name], e.stored = e, e.err == nil; e.State == Running {
			m.launch(e, func(error) {})
		} else {
			close(e.ended)
		}
	}
	return m
}

// Start runs a stream, under a new name if that is empty. One that is there and not running gets the new definition,
// and keeps its checkpoint. If it cannot start, all is as it was.
func (m *Manager) Start(name string, d Definition) (Info, error) {
	if name == "" {
		name = randomName()
	}
	if err := m.store.check(name); err != nil {
		return Info{}, err
	} else if d.grace() > maxGrace {
		return Info{}, refusal("on a server the grace period may be %s at most", maxGrace)
	}
	e, opened := &entry{name: name, record: record{State: Running, Definition: d}, ended: make(chan struct{})}, make(chan error, 1)
	m.mu.Lock()
	old := m.byName[name]
	err := m.admit(old)
	if err == nil {
		m.byName[name] = e
		m.launch(e, func(err error) {
			if opened <- err; err != nil {
				m.restore(name, old)
			}
		})
	}
	m.mu.Unlock()
	if err == nil {
		err = <-opened
	}
	if err != nil {
		return Info{}, err
	}
	return m.describe(e), nil
}

func (m *Manager) admit(old *entry) error {
	switch {
	case m.serving.Err() != nil:
		return errShuttingDown
	case old == nil && len(m.byName) >= MaxStreams:
		return sqlerr.New(sqlerr.LimitExceeded, "a server may have %d streams", MaxStreams).WithHint("delete one that has ended")
	case old != nil && old.State.IsActive():
		return sqlerr.New(CodeInUse, "stream %q has not ended", old.name).WithHint("stop it first")
	}
	return nil
}

// restore undoes a start that failed.
func (m *Manager) restore(name string, old *entry) {
	if m.byName[name] = old; old == nil {
		delete(m.byName, name)
	}
}

// launch opens and runs a stream on a goroutine. It is called, and calls opened, with the lock held.
func (m *Manager) launch(e *entry, opened func(error)) {
	active, stop := context.WithCancel(m.serving)
	e.stop = stop
	log, host, d := m.log.With("stream", e.name), m.host, e.Definition
	host.Session, host.Warn = m.coordinator.NewSession(), func(message string) { log.Warn(message) }
	e.Definition.Rebatch = false
	m.running.Go(func() {
		defer close(e.ended)
		defer stop()
		s, err := Open(active, host, d, m.store.folder(e.name))
		m.mu.Lock()
		if e.stream = s; err == nil {
			if err = m.store.save(e.name, e.record); err != nil {
				s.ledger.close()
			} else {
				e.stored = true
			}
		}
		opened(err)
		m.mu.Unlock()
		if err == nil {
			log.Info("stream started", "source", d.Source)
			err = s.Run(active)
		}
		host.Session.Close()
		m.conclude(e, active.Err() != nil, err, log)
	})
}

func (m *Manager) conclude(e *entry, stopped bool, err error, log *slog.Logger) {
	m.mu.Lock()
	defer m.mu.Unlock()
	status := e.info().Status
	m.ended.add(status.Counts)
	e.LastBatch = status.LastBatch
	switch {
	case m.byName[e.name] != e: // whoever started it has been told
		e.State = Failed
		return
	case e.State == Stopping:
		e.State = Stopped
	case stopped: // by the server, so its record must go on saying that it runs
		e.State = Stopped
		return
	case err != nil:
		e.State, e.err = Failed, err
		log.Error("stream failed", "cause", err)
		return
	default:
		e.State = Finished
	}
	log.Info("stream " + string(e.State))
	if e.stored {
		e.err = m.store.save(e.name, e.record)
	}
}

// Stop stops a stream for good, and waits until it has ended, ctx has, or the time for a stop is over.
func (m *Manager) Stop(ctx context.Context, name string) (Info, error) {
	e, err := m.stop(ctx, name)
	if err != nil {
		return Info{}, err
	}
	return m.describe(e), nil
}

func (m *Manager) stop(ctx context.Context, name string) (*entry, error) {
	m.mu.Lock()
	e, err := m.find(name)
	if err == nil {
		err = m.deactivate(e)
	}
	m.mu.Unlock()
	if err != nil {
		return nil, err
	}
	select {
	case <-e.ended:
	case <-ctx.Done():
	case <-time.After(e.Definition.StopTime()):
	}
	return e, nil
}

// deactivate stops a stream even if that cannot be stored.
func (m *Manager) deactivate(e *entry) error {
	e.stop()
	if e.State == Running {
		e.State = Stopping
	} else if e.State == Failed && e.stored {
		e.State = Stopped
	}
	if !e.stored {
		return nil
	}
	return m.store.save(e.name, e.record)
}

// Delete stops a stream, and removes its definition and its checkpoint.
func (m *Manager) Delete(name string) (Info, error) {
	e, err := m.stop(context.Background(), name)
	if err != nil {
		return Info{}, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName[name] != e || e.State == Stopping {
		return Info{}, sqlerr.New(CodeInUse, "stream %q has not ended", name).WithHint("try again")
	}
	if err := m.store.remove(name); err != nil {
		return Info{}, err
	}
	delete(m.byName, name)
	return e.info(), nil
}

func (m *Manager) find(name string) (*entry, error) {
	if e := m.byName[name]; e != nil {
		return e, nil
	}
	return nil, sqlerr.New(sqlerr.UndefinedObject, "%w %q", ErrNoStream, name)
}

// Inspect describes one stream.
func (m *Manager) Inspect(name string) (Info, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	e, err := m.find(name)
	if err != nil {
		return Info{}, err
	}
	return e.info(), nil
}

// List describes the streams by name. It also adds up what they, and those before them, have done.
func (m *Manager) List() (all []Info, total Counts) {
	m.mu.Lock()
	defer m.mu.Unlock()
	total = m.ended
	for i, name := range slices.Sorted(maps.Keys(m.byName)) {
		if all = append(all, m.byName[name].info()); all[i].State.IsActive() {
			total.add(all[i].Counts)
		}
	}
	return all, total
}

func (m *Manager) describe(e *entry) Info {
	m.mu.Lock()
	defer m.mu.Unlock()
	return e.info()
}

func (e *entry) info() Info {
	info := Info{Name: e.name, State: e.State, Definition: e.Definition, Status: Status{LastBatch: e.LastBatch}, Err: e.err}
	if e.stream != nil {
		info.Status = e.stream.Status()
	}
	return info
}

// Close stops all streams, so that they resume with the server, and waits for them.
func (m *Manager) Close() {
	m.mu.Lock()
	m.drain()
	m.mu.Unlock()
	m.running.Wait()
}
