package httpapi

import (
	"time"

	"github.com/weirdb/weir/internal/progress"
	"github.com/weirdb/weir/internal/sql"
)

const (
	maxHeaderBytes   = 16 << 10
	maxBodyBytes     = sql.MaxStatementBytes
	maxParams        = 65535
	maxSettingsBytes = 16 << 10
)

// limits are the bounds that tests lower. docs/limits.md states them all.
type limits struct {
	connections int
	// headerTime and requestTime are for a request to arrive; stallTime is for a client to take any of a response.
	headerTime, requestTime, stallTime, idleConnectionTime time.Duration

	// activeQueries are those queued or running.
	activeQueries, downloads int
	// reports are those of nodes, which pages ask for again and again. A client has reportTime to take one.
	reports    int
	reportTime time.Duration
	// memoryWait is how long a buffer waits for room in the pool.
	memoryWait time.Duration

	history progress.Retention

	sessions        int
	sessionIdleTime time.Duration
	// sweepTime is how often expired queries and sessions are looked for.
	sweepTime time.Duration
}

func defaultLimits() limits {
	return limits{
		connections: 512,
		headerTime:  10 * time.Second, requestTime: time.Minute, stallTime: 10 * time.Minute, idleConnectionTime: 2 * time.Minute,
		activeQueries: 256, downloads: 32,
		reports: 4, reportTime: 10 * time.Second,
		memoryWait: 10 * time.Second,
		history:    progress.DefaultRetention(),
		sessions:   1000, sessionIdleTime: 30 * time.Minute,
		sweepTime: 5 * time.Second,
	}
}

// freeBytes is the part of an account that lies in the runtime reserve.
const freeBytes = 2 << 20
