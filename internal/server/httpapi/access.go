package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/weirdb/weir/internal/sqlerr"
)

// openRoutes answer anyone. Every other route, and whatever is no route, is authorized first.
var openRoutes = []string{
	"GET /healthz", "GET /readyz", // a prober has no token, and learns one of a few fixed sentences
	"GET /", "GET /assets/{name}", // a browser must load the page that asks for the token; the files are the same in every copy of weir
}

func (s *Server) authorized(handle handlerFunc) handlerFunc {
	return func(w http.ResponseWriter, r *http.Request) error {
		if err := s.authorize(r); err != nil {
			return err
		}
		return handle(w, r)
	}
}

// authorize refuses a request that another site's page made, or that lacks the token. It quotes no header.
func (s *Server) authorize(r *http.Request) error {
	switch {
	case isCrossSite(r):
		return refusal(http.StatusForbidden, sqlerr.Forbidden, "a page from another site cannot use this server")
	case s.config.Token != "" && !s.hasToken(r):
		return refusal(http.StatusUnauthorized, codeBadToken, "the token is missing or wrong").
			hint("send the header \"Authorization: Bearer TOKEN\", or give weir sql --token")
	case s.config.Token == "" && !s.isOwnHost(r.Host):
		return refusal(http.StatusForbidden, sqlerr.Forbidden, "a server without a token does not answer to this host name").
			hint("call it by its IP address or as localhost, or start it with --token")
	default:
		return nil
	}
}

// isCrossSite covers reads too, which http.CrossOriginProtection lets through.
func isCrossSite(r *http.Request) bool {
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return true
	}
	origin := r.Header.Get("Origin")
	return origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host)
}

// hasToken compares digests, so that its time does not depend on the token's length either.
func (s *Server) hasToken(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(s.config.Token))
	return subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 && strings.EqualFold(scheme, "Bearer")
}

// isOwnHost defeats DNS rebinding, in which a site points its own name at this server and so becomes its origin.
func (s *Server) isOwnHost(hostPort string) bool {
	host := strings.TrimSuffix((&url.URL{Host: hostPort}).Hostname(), ".")
	if _, err := netip.ParseAddr(host); err == nil || host == "" {
		return true
	}
	isHost := func(name string) bool { return strings.EqualFold(name, host) }
	return isHost("localhost") || slices.ContainsFunc(s.config.Hosts, isHost)
}
