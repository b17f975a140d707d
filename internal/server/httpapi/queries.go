package httpapi

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/format/text"
	"github.com/weirdb/weir/internal/metrics"
	"github.com/weirdb/weir/internal/spool"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/types"
)

const (
	// Requests may take half of the pool, and sessions an eighth.
	requestShare, sessionShare = 2, 8
	// cancelWait is how long DELETE waits for a query to end, so that its answer can say so.
	cancelWait    = 2 * time.Second
	defaultListed = "1000"
)

var (
	errShuttingDown = sqlerr.New(codeShuttingDown, "the server is shutting down")
	errDeleted      = sqlerr.New(sqlerr.Canceled, "the query was canceled on request")
)

// queryAPI is the part of a server that only a coordinator has.
type queryAPI struct {
	limits    limits
	log       *slog.Logger
	history   *history
	sessions  *sessions
	requests  *account
	spool     *spool.Spool
	lender    spool.Lender
	downloads chan struct{}

	ended          map[state]*atomic.Int64
	observeLatency func(time.Duration)

	closing    chan struct{}
	background sync.WaitGroup
}

func newQueryAPI(config Config, limits limits, log *slog.Logger, registry *metrics.Registry) *queryAPI {
	pool := config.Worker.Pool()
	api := &queryAPI{
		limits: limits, log: log, history: newHistory(limits),
		sessions: &sessions{
			coordinator: config.Coordinator, limits: limits, byID: map[string]*session{},
			memory: newAccount("the views and settings of sessions", pool, sessionShare, limits.memoryWait),
		},
		requests: newAccount("requests", pool, requestShare, limits.memoryWait),
		spool:    spool.New(config.Worker.SpillDir()), lender: spool.Lender{Pool: pool, Patience: limits.memoryWait},
		downloads: make(chan struct{}, limits.downloads), closing: make(chan struct{}),
	}
	api.addMetrics(config, registry)
	api.background.Go(api.sweep)
	return api
}

func (api *queryAPI) addMetrics(config Config, registry *metrics.Registry) {
	for _, active := range []state{queued, running} {
		count := func() int64 { return int64(len(inState(api.history.list(false), active))) }
		registry.Gauge("weir_queries", "Queries that have not ended.", count, "state", string(active))
	}
	api.ended = map[state]*atomic.Int64{succeeded: {}, failed: {}, canceled: {}}
	for outcome, count := range api.ended {
		registry.Counter("weir_queries_total", "Queries that have ended.", count.Load, "state", string(outcome))
	}
	api.observeLatency = registry.Durations("weir_query_duration_seconds", "Time from accepting a query to its end.")
	retries := config.Retries
	if retries == nil {
		retries = func() int64 { return 0 }
	}
	registry.Counter("weir_query_retries_total", "Times that work was redone after a worker was lost.", retries)
	registry.Gauge("weir_sessions", "Open sessions.", api.sessions.count)
	registry.Gauge("weir_workers", "Live workers.", func() int64 { return int64(len(config.Workers())) })
}

func (api *queryAPI) sweep() {
	ticker := time.NewTicker(api.limits.sweepTime)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			api.history.expire(now)
			api.sessions.expire(now.Add(-api.limits.sessionIdleTime))
		case <-api.closing:
			return
		}
	}
}

// drain refuses new queries, lets the others run until ctx ends, and then cancels them.
func (api *queryAPI) drain(ctx context.Context) {
	drained := api.history.drain()
	select {
	case <-drained:
	case <-ctx.Done():
		for _, q := range api.history.list(false) {
			q.cancel(errShuttingDown)
		}
		<-drained
	}
}

// close frees everything, once the last handler has returned.
func (api *queryAPI) close() {
	close(api.closing)
	api.background.Wait()
	api.history.expire(time.Now().Add(api.limits.keepTime))
	api.sessions.expire(time.Now())
	api.sessions.memory.reservation.Close()
	api.requests.reservation.Close()
}

func (api *queryAPI) submit(w http.ResponseWriter, r *http.Request) error {
	j, err := api.accept(context.Background(), r)
	if err != nil {
		return err
	}
	status := j.encoded()
	api.background.Go(func() {
		kept, stream := &result{}, api.spool.NewStream()
		err := j.run(func(ctx context.Context, columns []types.Column) (text.Writer, error) {
			kept.rows = spool.NewRows(stream, columns, api.lender)
			return kept.rows.NewWriter(ctx), nil
		})
		if err != nil {
			stream.Close()
			kept = nil
		}
		_ = j.finish(err, &api.history.submitted, kept) // the status has it
	})
	w.Header().Set("Location", "/v1/queries/"+j.id)
	writeJSON(w, http.StatusAccepted, status)
	return nil
}

func (api *queryAPI) showQuery(w http.ResponseWriter, r *http.Request) error {
	q, err := api.history.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	writeJSON(w, http.StatusOK, q.encoded())
	return nil
}

func (api *queryAPI) cancelQuery(w http.ResponseWriter, r *http.Request) error {
	q, err := api.history.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	q.cancel(errDeleted)
	select {
	case <-q.done:
	case <-time.After(cancelWait):
	case <-r.Context().Done():
	}
	writeJSON(w, http.StatusOK, q.encoded())
	return nil
}

// listQueries writes one status at a time, and so needs no memory for the list's text.
func (api *queryAPI) listQueries(w http.ResponseWriter, r *http.Request) error {
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), defaultListed))
	if err != nil || limit < 1 {
		return badRequest("limit must be a number above zero")
	}
	queries := api.history.list(true)
	if wanted := state(r.URL.Query().Get("state")); slices.Contains(states, wanted) {
		queries = inState(queries, wanted)
	} else if wanted != "" {
		return badRequest("state must be one of %v", states)
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, "[") // only a client that has left can fail these writes
	for i, q := range queries[:min(limit, len(queries))] {
		if i > 0 {
			_, _ = io.WriteString(w, ",\n")
		}
		_, _ = w.Write(q.encoded())
	}
	_, _ = io.WriteString(w, "]\n")
	return nil
}

func inState(queries []*query, wanted state) []*query {
	return slices.DeleteFunc(queries, func(q *query) bool {
		state, _ := q.state()
		return state != wanted
	})
}
