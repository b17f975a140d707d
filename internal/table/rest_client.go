package table

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/weirdb/weir/internal/sqlerr"
)

const (
	// TokenVariable names the environment variable that has a REST catalog's bearer token.
	TokenVariable  = "WEIR_CATALOG_TOKEN"
	requestTimeout = 30 * time.Second
	// maxRefusalBytes is how much of an error's body is read.
	maxRefusalBytes = 16 << 10
	// statusTokenExpired is the protocol's own.
	statusTokenExpired = 419
)

func isREST(catalogURL string) bool {
	return strings.HasPrefix(catalogURL, "http://") || strings.HasPrefix(catalogURL, "https://")
}

// restClient speaks the Iceberg REST protocol. The query of its URL, such as warehouse=NAME, goes to the configuration call.
type restClient struct {
	*store
	address *url.URL
	invalid error
	token   string
	client  *http.Client
	// served is set once the server has given its configuration.
	served atomic.Pointer[service]
}

// service is what a server says of itself.
type service struct {
	// root is the URL that the paths of calls follow.
	root string
	// noViews is set if it lists its endpoints, and none is for views. What it would answer there is not defined.
	noViews bool
}

func newREST(catalogURL string, s *store) *restRegistry {
	r := &restRegistry{restClient{store: s, token: os.Getenv(TokenVariable)}}
	var err error
	if r.address, err = url.Parse(catalogURL); err != nil || r.address.Host == "" {
		r.invalid = sqlerr.New(sqlerr.BadParameter, "--catalog is not a valid URL")
	}
	r.client = &http.Client{
		Timeout:   requestTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, IdleConnTimeout: requestTimeout, ForceAttemptHTTP2: true},
		// A redirected POST would become a GET, whose success says nothing of the commit.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return r
}

func (r *restClient) close() error {
	r.client.CloseIdleConnections()
	return nil
}

// refusal is an answer other than success.
type refusal struct {
	status int
	error
}

func (r refusal) Unwrap() error { return r.error }

func statusOf(err error) int {
	answer, _ := errors.AsType[refusal](err)
	return answer.status
}

// call sends a request for a path below /v1/PREFIX/, and decodes the answer unless that is nil.
func (r *restClient) call(ctx context.Context, method, path string, request any, answer func([]byte) error) error {
	served, err := r.configure(ctx)
	if err != nil {
		return err
	} else if served.noViews && strings.HasPrefix(path, viewsPath) {
		return refusal{http.StatusNotImplemented, sqlerr.New(sqlerr.IO, "the catalog at %s lists no endpoint for views", r.address.Host)}
	}
	return r.send(ctx, method, served.root+path, request, answer)
}

func into(value any) func([]byte) error {
	return func(document []byte) error { return json.Unmarshal(document, value) }
}

func (r *restClient) configure(ctx context.Context) (*service, error) {
	if served := r.served.Load(); served != nil {
		return served, nil
	}
	if r.invalid != nil {
		return nil, r.invalid
	}
	bare := *r.address
	bare.RawQuery, bare.Fragment = "", ""
	root := strings.TrimSuffix(strings.TrimRight(bare.String(), "/"), "/v1") + "/v1/"
	var config struct {
		Defaults, Overrides map[string]string
		Endpoints           []string
	}
	if err := r.send(ctx, http.MethodGet, strings.TrimSuffix(root+"config?"+r.address.RawQuery, "?"), nil, into(&config)); err != nil {
		// Its status must not be taken for that of a table.
		return nil, sqlerr.From(err, sqlerr.IO)
	}
	if prefix := cmp.Or(config.Overrides["prefix"], config.Defaults["prefix"]); prefix != "" {
		root += strings.Trim(prefix, "/") + "/"
	}
	isForViews := func(endpoint string) bool { return strings.Contains(endpoint, "/views") }
	served := &service{root: root, noViews: len(config.Endpoints) > 0 && !slices.ContainsFunc(config.Endpoints, isForViews)}
	r.served.Store(served)
	return served, nil
}

func (r *restClient) send(ctx context.Context, method, address string, request any, answer func([]byte) error) error {
	var body []byte
	if request != nil {
		var err error
		if body, err = json.Marshal(request); err != nil {
			return err
		}
	}
	message, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return r.failure(ctx, err)
	}
	message.Header.Set("Content-Type", "application/json")
	if r.token != "" {
		message.Header.Set("Authorization", "Bearer "+r.token)
	}
	response, err := r.client.Do(message)
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "dial" {
		return r.failure(ctx, err)
	} else if err != nil {
		return unanswered{r.failure(ctx, err)}
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode/100 != 2 {
		return r.refusal(response)
	}
	if answer != nil {
		if err := r.parseAll(ctx, "the catalog", response.Body, answer); err != nil {
			return unanswered{r.failure(ctx, err)}
		}
	}
	return nil
}

// failure names the host alone, since a URL may hold a password.
func (r *restClient) failure(ctx context.Context, err error) error {
	if _, known := errors.AsType[*sqlerr.Error](err); known {
		return err
	} else if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	if whole, ok := errors.AsType[*url.Error](err); ok {
		err = whole.Err
	}
	return sqlerr.New(sqlerr.IO, "the catalog at %s: %w", r.address.Host, err)
}

func (r *restClient) refusal(response *http.Response) error {
	var body struct{ Error struct{ Message string } }
	_ = json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body) // the status says enough
	err := sqlerr.New(sqlerr.IO, "the catalog at %s answered %s", r.address.Host, strings.TrimSuffix(response.Status+": "+body.Error.Message, ": "))
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized || status == http.StatusForbidden || status == statusTokenExpired:
		err.Code = sqlerr.Forbidden
		return refusal{status, err.WithHint("set %s to a token that it accepts", TokenVariable)}
	case status >= http.StatusInternalServerError || status == http.StatusRequestTimeout:
		return unanswered{refusal{status, err}}
	default:
		return refusal{status, err}
	}
}
