package catalog

import "time"

// Snapshot is one state of a table's rows.
type Snapshot struct {
	// Parent is 0 for the first.
	ID, Parent int64
	Time       time.Time
	// Operation is append, delete, overwrite or replace; the last changes no row.
	Operation string
	// Rows leaves out those that are deleted. For a snapshot of another engine it is that engine's count of rows less
	// its count of deletes. The counts are -1 where it gave none.
	Rows, DataFiles, DeleteFiles int64
}

// At picks a snapshot by its id or, if that is 0, the one that was current at a time.
type At struct {
	Snapshot int64
	Time     time.Time
}
