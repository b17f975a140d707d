package s3test

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
)

// Kind is what a request asks for.
type Kind string

// The kinds of request. Begin, Part, Complete and Abort are those of a multipart upload.
const (
	Head     Kind = "head"
	Get      Kind = "get"
	List     Kind = "list"
	Put      Kind = "put"
	Delete   Kind = "delete"
	Begin    Kind = "begin"
	Part     Kind = "part"
	Complete Kind = "complete"
	Abort    Kind = "abort"
)

// KindOf tells what a request asks for.
func KindOf(r *http.Request) Kind {
	switch query := r.URL.Query(); {
	case query.Has("list-type"):
		return List
	case query.Has("uploads"):
		return Begin
	case query.Has("uploadId"):
		return map[string]Kind{http.MethodPut: Part, http.MethodPost: Complete, http.MethodDelete: Abort}[r.Method]
	default:
		return map[string]Kind{http.MethodHead: Head, http.MethodGet: Get, http.MethodPut: Put, http.MethodDelete: Delete}[r.Method]
	}
}

// A Fault answers a request in place of the healthy server.
type Fault func(w http.ResponseWriter, r *http.Request, healthy http.Handler)

// Fail answers with an S3 error.
func Fail(status int, code string) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		w.WriteHeader(status)
		_, _ = fmt.Fprintf(w, "<Error><Code>%s</Code><Message>injected</Message></Error>", code)
	}
}

// Cut carries the request out, and drops the connection halfway through the reply.
func Cut(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
	sendHalf(w, r, healthy)
	panic(http.ErrAbortHandler)
}

// Stall carries the request out, and falls silent halfway through the reply until the client gives up.
func Stall(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
	sendHalf(w, r, healthy)
	<-r.Context().Done()
	panic(http.ErrAbortHandler)
}

// sendHalf sends nothing of a reply that has no body.
func sendHalf(w http.ResponseWriter, r *http.Request, healthy http.Handler) {
	reply := httptest.NewRecorder()
	healthy.ServeHTTP(reply, r)
	if body := reply.Body.Bytes(); len(body) > 0 {
		maps.Copy(w.Header(), reply.Header())
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		w.WriteHeader(reply.Code)
		_, _ = w.Write(body[:len(body)/2])
		_ = http.NewResponseController(w).Flush()
	}
}
