package httpapi

import (
	"net/http"
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
)

// Clients and proxies try again after a 503, and not after a 400.
func TestWhatTheServerLacksIsNotTheRequestsFault(t *testing.T) {
	for _, code := range []sqlerr.Code{sqlerr.NoWorker, sqlerr.OutOfMemory, sqlerr.DiskFull} {
		if got := problemOf(sqlerr.New(code, "lacking")).status; got != http.StatusServiceUnavailable {
			t.Errorf("%s has status %d", code, got)
		}
	}
}
