package httpapi

import (
	_ "embed"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

//go:embed openapi.json
var openAPI string

// A handlerFunc either answers or returns what to refuse with.
type handlerFunc func(http.ResponseWriter, *http.Request) error

type route struct {
	method, path string
	handle       handlerFunc
}

func (r route) String() string { return r.method + " " + r.path }

// Routes lists what a coordinator or a worker serves, each as in "GET /v1/queries/{id}".
func Routes(coordinates bool) []string {
	s := &Server{}
	if coordinates {
		s.api = &queryAPI{}
	}
	return mapped(s.routes(), route.String)
}

func (s *Server) routes() []route {
	routes := []route{
		{"GET", "/healthz", s.health},
		{"GET", "/readyz", s.readiness},
		{"GET", "/metrics", s.showMetrics},
		{"GET", "/", s.showPage},
		{"GET", "/assets/{name}", showAsset},
		{"GET", "/v1/node", s.inTurn(s.showSelf)},
	}
	if s.api == nil {
		return routes
	}
	return append(routes, []route{
		{"GET", "/openapi.json", showOpenAPI},
		{"GET", "/v1/workers", s.listWorkers},
		{"GET", "/v1/nodes", s.inTurn(s.listNodes)},
		{"GET", "/v1/nodes/{id}", s.inTurn(s.showNode)},
		{"GET", "/v1/targets", s.listTargets},
		{"POST", "/v1/sql", s.api.answer},
		{"POST", "/v1/queries", s.api.submit},
		{"GET", "/v1/queries", s.api.listQueries},
		{"GET", "/v1/queries/{id}", s.api.showQuery},
		{"DELETE", "/v1/queries/{id}", s.api.cancelQuery},
		{"GET", "/v1/queries/{id}/results", s.api.download},
		{"GET", "/v1/queries/{id}/rows", s.api.showRows},
		{"DELETE", "/v1/queries/{id}/results", s.api.deleteResult},
		{"POST", "/v1/sessions", s.api.createSession},
		{"GET", "/v1/sessions/{id}", s.api.showSession},
		{"DELETE", "/v1/sessions/{id}", s.api.deleteSession},
		{"POST", "/v1/streams", s.createStream},
		{"GET", "/v1/streams", s.listStreams},
		{"GET", "/v1/streams/{name}", s.showStream},
		{"POST", "/v1/streams/{name}/stop", s.stopStream},
		{"POST", "/v1/streams/{name}/start", s.restartStream},
		{"DELETE", "/v1/streams/{name}", s.deleteStream},
	}...)
}

func (s *Server) handler() http.Handler {
	mux, methods := http.NewServeMux(), map[string][]string{}
	for _, route := range s.routes() {
		if !slices.Contains(openRoutes, route.String()) {
			route.handle = s.authorized(route.handle)
		}
		if route.path == "/" {
			route.path = "/{$}" // and nothing under it
		}
		mux.Handle(route.String(), s.adapt(route.handle))
		methods[route.path] = append(methods[route.path], route.method)
	}
	for path, allowed := range methods {
		mux.Handle(path, s.adapt(s.authorized(wrongMethod(strings.Join(allowed, ", ")))))
	}
	mux.Handle("/", s.adapt(s.authorized(s.noRoute)))
	return mux
}

// adapt sets the headers that every answer has, and writes refusals.
func (s *Server) adapt(handle handlerFunc) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		s.handlers.RLock()
		defer s.handlers.RUnlock()
		var err error
		if s.closed {
			err = errShuttingDown
		} else {
			err = handle(w, r)
		}
		if err != nil {
			p := problemOf(err)
			s.log.Debug("request refused", "route", r.Pattern, "status", p.status, "code", p.Code, "client", r.RemoteAddr)
			writeProblem(w, p)
		}
	})
}

func showOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, openAPI) // only a client that has left can fail it
	return nil
}

func wrongMethod(allowed string) handlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Allow", allowed)
		return refusal(http.StatusMethodNotAllowed, codeBadRequest, "this route does not take %s", r.Method).hint("use " + allowed)
	}
}

func (s *Server) noRoute(http.ResponseWriter, *http.Request) error {
	p := refusal(http.StatusNotFound, sqlerr.UndefinedObject, "there is no such route")
	if s.api == nil {
		return p.hint("this node is a worker; send queries to the coordinator")
	}
	return p.hint("GET /openapi.json lists the routes")
}
