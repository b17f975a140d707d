package stream

import "time"

// Counts are what streams have done since they were started.
type Counts struct {
	Batches int64 `json:"batches"`
	Files   int64 `json:"files"`
	Rows    int64 `json:"rows"`
	// Aborts are batches that failed, or that a stop cut short.
	Aborts int64 `json:"aborts"`
	// ChangedFiles were seen to change after their batch.
	ChangedFiles int64 `json:"changed_files"`
}

func (c *Counts) add(other Counts) {
	c.Batches += other.Batches
	c.Files += other.Files
	c.Rows += other.Rows
	c.Aborts += other.Aborts
	c.ChangedFiles += other.ChangedFiles
}

// Status is how far a stream has come.
type Status struct {
	Counts
	// LastBatch is the id of the last batch that is done, or 0.
	LastBatch int64 `json:"last_batch"`
	// WaitingFiles have been listed and are not done. LagSeconds is the age of the oldest.
	WaitingFiles int64   `json:"waiting_files"`
	LagSeconds   float64 `json:"lag_seconds"`
}

// Status returns a copy.
func (s *Stream) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	status := s.status
	if !s.behindSince.IsZero() {
		status.LagSeconds = max(0, time.Since(s.behindSince).Seconds())
	}
	return status
}

func (s *Stream) update(change func(*Status)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.status)
}

// State is where a server's stream is in its life.
type State string

// A stream that has finished was to run once. One that has failed is tried again when the server restarts.
const (
	Running  State = "running"
	Stopping State = "stopping"
	Stopped  State = "stopped"
	Finished State = "finished"
	Failed   State = "failed"
)

// IsActive reports whether a batch may be under way.
func (s State) IsActive() bool { return s == Running || s == Stopping }

// Info is a server's stream at one moment.
type Info struct {
	Name       string     `json:"name"`
	State      State      `json:"state"`
	Definition Definition `json:"definition"`
	Status
	// Err is set if it has failed.
	Err error `json:"-"`
}
