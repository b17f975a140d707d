package httpapi

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
)

var loadSpec = sync.OnceValues(func() (*openapi3.T, error) { return openapi3.NewLoader().LoadFromData([]byte(openAPI)) })

// specRouter also validates the file.
var specRouter = sync.OnceValues(func() (routers.Router, error) {
	spec, err := loadSpec()
	if err != nil {
		return nil, err
	}
	return legacy.NewRouter(spec)
})

// checkDocumented fails the test if the file lacks an answer's status, its content type or a field of its JSON,
// or a parameter that the server accepted.
func checkDocumented(request *http.Request, r reply) {
	r.t.Helper()
	router, err := specRouter()
	must(r.t, err)
	route, params, err := router.FindRoute(request)
	if err != nil {
		if r.status < http.StatusBadRequest {
			r.t.Errorf("%s is served, but not documented", r.route)
		}
		return
	}
	for name := range request.URL.Query() {
		if route.Operation.Parameters.GetByInAndName("query", name) == nil {
			r.t.Errorf("%s has the undocumented parameter %s", r.route, name)
		}
	}
	err = openapi3filter.ValidateResponse(r.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: &openapi3filter.RequestValidationInput{Request: request, PathParams: params, Route: route},
		Status:                 r.status, Header: r.header, Body: io.NopCloser(strings.NewReader(r.body)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: r.body == ""},
	})
	if err != nil {
		r.t.Errorf("%s: %.1000v", r.route, err)
	}
}

func TestOpenAPIListsExactlyTheRoutes(t *testing.T) {
	n := start(t)
	n.call("GET /openapi.json", "").says(openAPI)
	spec, err := loadSpec()
	must(t, err)
	served := Routes(true)
	var documented []string
	for path, item := range spec.Paths.Map() {
		for method, operation := range item.Operations() {
			documented = append(documented, method+" "+path)
			if open := operation.Security != nil; open != slices.Contains(openRoutes, method+" "+path) {
				t.Errorf("the file is wrong about the token for %s", path)
			}
		}
	}
	slices.Sort(served)
	if slices.Sort(documented); !slices.Equal(served, documented) {
		t.Errorf("served: %q\ndocumented: %q", served, documented)
	}
}
