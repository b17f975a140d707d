package operators

import (
	"time"

	"github.com/weirdb/weir/internal/driver"
	"github.com/weirdb/weir/internal/work"
)

// measured counts a stream's rows, and its time less that of the measured streams that it pulls from.
// A lazy column is decoded in the time of whoever first reads it.
type measured struct {
	driver.Stream
	stats *driver.Stats
	// nested is shared by one thread's streams: the time that inner ones have claimed of the current step.
	nested *time.Duration
}

var clockStart = time.Now()

func (m *measured) Next(turn *work.Turn) (driver.Step, error) {
	start, claimed := time.Since(clockStart), *m.nested
	step, err := m.Stream.Next(turn)
	elapsed := time.Since(clockStart) - start
	m.stats.Nanos.Add(int64(elapsed - (*m.nested - claimed)))
	*m.nested = claimed + elapsed
	if err == nil && step.Outcome == work.Result {
		m.stats.Rows.Add(int64(step.Value.Len))
	}
	return step, err
}
