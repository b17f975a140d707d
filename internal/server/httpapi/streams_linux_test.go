package httpapi

import (
	"encoding/json"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/stream"
)

var stops = flag.Int("stops", 2, "how many streams to stop for each call that a child waits on")

// A streamNode is a server with one file to stream, and a folder of programs.
type streamNode struct {
	*node
	programs string
}

func startWithStreams(t *testing.T) streamNode {
	programs := t.TempDir()
	n := start(t, func(s *setup) { s.StreamsDir, s.engine.FunctionsDir = filepath.Join(t.TempDir(), "streams"), programs })
	must(t, os.WriteFile(n.folder+"/a.csv", []byte("n\n1\n2\n"), 0o600))
	childtest.WriteIn(t, programs, "sink", childtest.Sink)
	return streamNode{n, programs}
}

// create takes fields and their values in turn, which replace those of a stream that works.
func (n streamNode) create(name string, fields ...any) reply {
	n.t.Helper()
	body := map[string]any{
		"name": name, "source": n.folder + "/*.csv", "settle": "0s", "interval": "5ms",
		"foreach_batch": "sink", "args": []string{os.DevNull, "0"},
	}
	for i := 0; i < len(fields); i += 2 {
		body[fields[i].(string)] = fields[i+1]
	}
	text, err := json.Marshal(body)
	must(n.t, err)
	return n.call("POST /v1/streams", string(text))
}

func (n streamNode) awaitStream(name string, holds func(streamJSON) bool) (s streamJSON) {
	n.t.Helper()
	eventually(n.t, "stream "+name, func() bool {
		s = decode[streamJSON](n.call("GET /v1/streams/"+name, "").is(http.StatusOK))
		return holds(s)
	})
	return s
}

func TestAStreamsLife(t *testing.T) {
	n := startWithStreams(t)
	n.call("GET /v1/streams", "").says("[]\n")
	n.create("s", "options", map[string]any{"header": true}, "sql", "SELECT * FROM batch WHERE n >= $least", "params", map[string]int{"least": 1}).is(http.StatusCreated)
	n.create("s").refuses(http.StatusConflict, stream.CodeInUse, "has not ended")
	n.awaitStream("s", func(s streamJSON) bool { return s.Rows == 2 })
	if s := decode[streamJSON](n.call("POST /v1/streams/s/stop", "")); s.State != stream.Stopped || s.LastBatch != 1 {
		t.Errorf("after a stop it is %+v", s)
	}
	must(t, os.WriteFile(n.folder+"/b.csv", []byte("n\nbad\n"), 0o600))
	n.call("POST /v1/streams/s/start", "").is(http.StatusOK)
	if s := n.awaitStream("s", func(s streamJSON) bool { return s.State == stream.Failed }); !strings.Contains(s.Error.Message, "b.csv") {
		t.Errorf("its error is %v", s.Error)
	}
	must(t, os.WriteFile(n.folder+"/b.csv", []byte("n\n3\n"), 0o600))
	n.create("s", "once", true, "options", map[string]any{"header": true}).is(http.StatusCreated)
	n.awaitStream("s", func(s streamJSON) bool { return s.State == stream.Finished && s.LastBatch == 2 })
	n.call("DELETE /v1/streams/s", "").is(http.StatusOK)
	n.call("GET /v1/streams/s", "").refuses(http.StatusNotFound, sqlerr.UndefinedObject, "no stream")
	if left, _ := os.ReadDir(n.config.StreamsDir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
	metrics := n.call("GET /metrics", "").body
	for _, want := range []string{"batches_total 2", "rows_total 3", "aborts_total 1", "lag_seconds 0"} {
		if !strings.Contains(metrics, "\nweir_stream_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
}

func TestAStreamStaysWithinTheServersBounds(t *testing.T) {
	n := startWithStreams(t)
	for _, name := range []string{"../up", "a/b", ".", "Big", strings.Repeat("a", 65)} {
		n.create(name).refuses(http.StatusBadRequest, sqlerr.BadParameter, "name")
	}
	outside := childtest.Write(t, "exit")
	n.create("s", "source", t.TempDir()+"/*.csv").refuses(http.StatusForbidden, sqlerr.Forbidden, "")
	n.create("s", "source", t.TempDir()).refuses(http.StatusForbidden, sqlerr.Forbidden, "")
	n.create("s", "foreach_batch", outside.Path).refuses(http.StatusForbidden, sqlerr.Forbidden, "--functions-dir")
	n.create("s", "foreach_batch", "", "args", nil).refuses(http.StatusBadRequest, sqlerr.BadParameter, "nowhere")
	n.create("s", "checkpoint", n.folder).refuses(http.StatusBadRequest, codeBadRequest, "checkpoint")
	n.create("s", "grace", "24h").refuses(http.StatusBadRequest, sqlerr.BadParameter, "grace")
	n.create("s", "sql", strings.Repeat(" ", stream.MaxDefinitionBytes)).is(http.StatusRequestEntityTooLarge)
	n.call("GET /v1/streams", "").says("[]\n")
	if testing.Short() {
		return
	}
	for range stream.MaxStreams {
		n.create("", "source", n.folder+"/*.none", "once", true).is(http.StatusCreated)
	}
	n.create("").refuses(http.StatusBadRequest, sqlerr.LimitExceeded, "streams")
}

func TestAStopReturnsWhileTheChildWaitsOnTheServer(t *testing.T) {
	for kind, call := range map[string]struct{ route, body string }{
		"query": {"POST /v1/sql", endless}, "own stop": {"POST /v1/streams/s/stop", ""}, "own deletion": {"DELETE /v1/streams/s", ""},
	} {
		t.Run(kind, func(t *testing.T) {
			n := startWithStreams(t)
			child := childtest.WriteIn(t, n.programs, "caller", childtest.Wedged["calls back"])
			host, port, _ := net.SplitHostPort(n.address)
			request := fmt.Sprintf("%s HTTP/1.0\r\nHost: %s\r\nContent-Length: %d\r\n\r\n%s", call.route, n.address, len(call.body), call.body)
			for i := range *stops {
				n.create("s", "foreach_batch", "caller", "args", []string{host, port, request}, "grace", "50ms").is(http.StatusCreated)
				if kind == "query" { // the other calls are the stop, which may kill the child before it leaves its mark
					child.AwaitWedged(t, i+1)
					n.awaitWork()
					n.call("POST /v1/streams/s/stop", "").is(http.StatusOK)
				}
				if kind == "own deletion" {
					eventually(t, "the deletion", func() bool { return n.call("GET /v1/streams/s", "").status == http.StatusNotFound })
				} else if s := n.awaitStream("s", func(s streamJSON) bool { return s.State == stream.Stopped }); s.Aborts != 1 || s.LastBatch != 0 {
					t.Errorf("it ended as %+v", s)
				}
				child.AwaitGone(t)
				n.awaitIdle()
			}
		})
	}
}
