// Package resttest is an Iceberg REST catalog on loopback, for tests.
//
// iceberg-go parses, checks and applies every request, so the server shares no code with weir's client.
// The metadata is held in memory.
package resttest

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/apache/iceberg-go/view"
	"github.com/google/uuid"
)

// Server has one namespace, which is absent until it is created.
type Server struct {
	// URL is the value for --catalog.
	URL string

	mu        sync.Mutex
	folder    string
	token     string
	intercept func(r *http.Request, serve func()) int
	created   bool
	endpoints []string
	tables    map[string]loaded[table.Metadata]
	views     map[string]loaded[view.Metadata]
}

type loaded[T any] struct {
	Location string `json:"metadata-location,omitempty"`
	Metadata T      `json:"metadata"`
}

// Start runs a server until the test ends. A table that asks for no location gets one in a folder of the test.
func Start(t testing.TB) *Server {
	s := &Server{folder: t.TempDir(), tables: map[string]loaded[table.Metadata]{}, views: map[string]loaded[view.Metadata]{}}
	const namespace = "/v1/main/namespaces/default"
	mux := http.NewServeMux()
	for pattern, handle := range map[string]handler{
		"GET /v1/config": func(*http.Request) (int, any) {
			return http.StatusOK, map[string]any{"defaults": map[string]string{}, "overrides": map[string]string{"prefix": "main"}, "endpoints": s.endpoints}
		},
		"POST /v1/main/namespaces":               func(*http.Request) (int, any) { s.created = true; return http.StatusOK, struct{}{} },
		"GET " + namespace + "/tables":           list(s.tables),
		"POST " + namespace + "/tables":          s.stageTable,
		"GET " + namespace + "/tables/{name}":    get(s.tables),
		"POST " + namespace + "/tables/{name}":   s.commitTable,
		"DELETE " + namespace + "/tables/{name}": drop(s.tables),
		"GET " + namespace + "/views":            list(s.views),
		"POST " + namespace + "/views":           s.createView,
		"GET " + namespace + "/views/{name}":     get(s.views),
		"POST " + namespace + "/views/{name}":    s.commitView,
		"DELETE " + namespace + "/views/{name}":  drop(s.views),
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { s.serve(w, r, handle) })
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.URL = server.URL
	return s
}

// RequireToken makes the server refuse requests without that bearer token.
func (s *Server) RequireToken(token string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.token = token
}

// Advertise has the configuration list these endpoints. The others are served all the same.
func (s *Server) Advertise(endpoints ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endpoints = endpoints
}

// Intercept passes each request to f, which calls serve or does not. A status other than 0 replaces the answer.
func (s *Server) Intercept(f func(r *http.Request, serve func()) (status int)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.intercept = f
}

// Metadata returns a table's current metadata, or nil.
func (s *Server) Metadata(name string) table.Metadata {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.tables[name].Metadata
}

// handler returns a status, and a body or an error.
type handler func(*http.Request) (int, any)

func (s *Server) serve(w http.ResponseWriter, r *http.Request, handle handler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	var status int
	var body any
	switch serve := func() { status, body = handle(r) }; {
	case s.token != "" && r.Header.Get("Authorization") != "Bearer "+s.token:
		status, body = http.StatusUnauthorized, errors.New("bad token")
	case s.intercept == nil:
		serve()
	default:
		if injected := s.intercept(r, serve); injected != 0 {
			status, body = injected, errors.New("injected")
		}
	}
	if err, failed := body.(error); failed {
		body = map[string]any{"error": map[string]any{"message": err.Error(), "code": status}}
	}
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the client may have gone
}

var errAbsent, errTaken = errors.New("no such object"), errors.New("already exists")

// list gives one name a page, so that clients have to turn them.
func list[T any](all map[string]T) handler {
	return func(r *http.Request) (int, any) {
		for _, name := range slices.Sorted(maps.Keys(all)) {
			if name > r.URL.Query().Get("pageToken") {
				return http.StatusOK, map[string]any{"identifiers": []any{map[string]any{"namespace": []string{"default"}, "name": name}}, "next-page-token": name}
			}
		}
		return http.StatusOK, map[string]any{"identifiers": []any{}}
	}
}

func get[T any](all map[string]T) handler {
	return func(r *http.Request) (int, any) {
		if found, ok := all[r.PathValue("name")]; ok {
			return http.StatusOK, found
		}
		return http.StatusNotFound, errAbsent
	}
}

func drop[T any](all map[string]T) handler {
	return func(r *http.Request) (int, any) {
		if _, ok := all[r.PathValue("name")]; !ok {
			return http.StatusNotFound, errAbsent
		}
		delete(all, r.PathValue("name"))
		return http.StatusNoContent, nil
	}
}

type createRequest struct {
	Name, Location string
	Schema         *iceberg.Schema
	Properties     iceberg.Properties
	Stage          bool          `json:"stage-create"`
	Version        *view.Version `json:"view-version"`
}

func (s *Server) readCreate(r *http.Request) (request createRequest, status int, err error) {
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return request, http.StatusBadRequest, err
	}
	switch {
	case !s.created:
		return request, http.StatusNotFound, errAbsent
	case s.tables[request.Name].Metadata != nil || s.views[request.Name].Metadata != nil:
		return request, http.StatusConflict, errTaken
	case request.Location == "":
		request.Location = s.folder + "/" + uuid.NewString()
	}
	return request, http.StatusOK, nil
}

func (s *Server) stageTable(r *http.Request) (int, any) {
	request, status, err := s.readCreate(r)
	if err != nil {
		return status, err
	}
	staged, err := table.NewMetadata(request.Schema, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, request.Location, request.Properties)
	if err != nil || !request.Stage {
		return http.StatusBadRequest, errors.Join(err, errors.New("cannot stage the table"))
	}
	return http.StatusOK, loaded[table.Metadata]{Metadata: staged}
}

func (s *Server) commitTable(r *http.Request) (int, any) {
	var request struct {
		Requirements table.Requirements
		Updates      table.Updates
	}
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return http.StatusBadRequest, err
	}
	name := r.PathValue("name")
	base := s.tables[name]
	for _, requirement := range request.Requirements {
		if err := requirement.Validate(base.Metadata); err != nil {
			return http.StatusConflict, err
		}
	}
	builder, err := table.NewMetadataBuilder(2)
	if base.Metadata != nil {
		builder, err = table.MetadataBuilderFromBase(base.Metadata, base.Location)
	}
	for i := 0; i < len(request.Updates) && err == nil; i++ {
		err = request.Updates[i].Apply(builder)
	}
	var next table.Metadata
	if err == nil {
		next, err = builder.Build()
	}
	if err != nil {
		return http.StatusBadRequest, err
	}
	s.tables[name] = loaded[table.Metadata]{newLocation(next.Location()), next}
	return http.StatusOK, s.tables[name]
}

func newLocation(folder string) string {
	return fmt.Sprintf("%s/metadata/00000-%s.metadata.json", folder, uuid.NewString())
}

func (s *Server) createView(r *http.Request) (int, any) {
	request, status, err := s.readCreate(r)
	if err != nil {
		return status, err
	}
	created, err := view.NewMetadata(request.Version, request.Schema, request.Location, request.Properties)
	if err != nil {
		return http.StatusBadRequest, err
	}
	s.views[request.Name] = loaded[view.Metadata]{newLocation(request.Location), created}
	return http.StatusOK, s.views[request.Name]
}

func (s *Server) commitView(r *http.Request) (int, any) {
	var request struct{ Updates view.Updates }
	if err := json.NewDecoder(r.Body).Decode(&request); err != nil {
		return http.StatusBadRequest, err
	}
	name := r.PathValue("name")
	if s.views[name].Metadata == nil {
		return http.StatusNotFound, errAbsent
	}
	builder, err := view.MetadataBuilderFromBase(s.views[name].Metadata)
	for i := 0; i < len(request.Updates) && err == nil; i++ {
		err = request.Updates[i].Apply(builder)
	}
	if err != nil {
		return http.StatusBadRequest, err
	}
	built, err := builder.Build()
	if err != nil {
		return http.StatusBadRequest, err
	}
	s.views[name] = loaded[view.Metadata]{newLocation(built.Location()), built.Metadata}
	return http.StatusOK, s.views[name]
}
