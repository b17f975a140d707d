package catalog

import "time"

// Snapshot is one committed state of a table of the warehouse.
type Snapshot struct {
	// Parent is 0 for none.
	ID, Parent int64
	Time       time.Time
	Operation  string
	// Rows counts those that are not deleted.
	Rows, DataFiles, DeleteFiles int64
}

// At names a snapshot by its id or, if that is 0, as the one that was current at a time.
type At struct {
	Snapshot int64
	Time     time.Time
}
