// Package deadlock finds where the stages of a phase could wait for one another for ever, and chooses
// the queues that must spill so that they cannot.
//
// A producer that meets a full queue stops feeding all of its outputs. A consumer that waits for one
// input leaves its others to fill. Where a stream splits and rejoins, those waits can form a cycle.
package deadlock

// Graph is the stages of one phase and the edges between them. It has no directed cycle.
type Graph struct {
	Stages []Stage
	Edges  []Edge
}

// Stage is a node of the graph.
type Stage struct {
	ID int
	// Copies is how many run in parallel.
	Copies int
}

// Edge carries rows from one stage to another. It has a lane from each copy of the producer to each
// copy of the consumer, or if Pairwise only to the copy with the same number.
type Edge struct {
	ID, From, To int
	Pairwise     bool
	// Bounded lanes block their producer when full. The others are stored, and never do.
	Bounded bool
	// Ordered says that the consumer may wait for one lane while another has rows, as a merge does.
	Ordered bool
	// Rank orders a consumer's inputs: it reads one to the end before it starts on any of a higher rank.
	// Inputs of one rank are read as they arrive, so an Ordered edge shares its rank with no other bounded one.
	Rank int
	// Reader names the operator at which the edge meets the consumer's other inputs, such as "HashJoin inner".
	Reader string
}

// Risk is one place where a stream splits and rejoins.
type Risk struct {
	// Rejoin and Ancestor are stages; Reader is the operator in Rejoin.
	Rejoin, Ancestor int
	Reader           string
	// Inbound are the edges into Rejoin that take part, and Spilling those chosen to spill.
	Inbound, Spilling []Edge
}
