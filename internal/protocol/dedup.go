package protocol

// Repeats says what becomes of incoming rows that share a key.
type Repeats uint8

const (
	// KeepFirst keeps the row that comes first in the join's Order.
	KeepFirst Repeats = iota
	// RefuseDuplicate fails with a duplicate key.
	RefuseDuplicate
	// RefuseSecondChange fails because one row would change twice.
	RefuseSecondChange
)

// DedupOutput says what a dedup join gives.
type DedupOutput uint8

const (
	// Pairs is each incoming row, then the stored row with its key or NULLs, then a boolean, "surplus".
	// Where stored rows share a key there is a pair for each, and all but the one with the lowest position are surplus.
	Pairs DedupOutput = iota
	// NoConflict is no rows, or a duplicate-key error if an incoming key is stored.
	NoConflict
	// Captures is the stored rows that have a match, for a join on another slot to merge.
	Captures
)

// DedupJoin leaves one row for each key of Inputs[1], the incoming rows, and finds the rows
// of Inputs[0], the stored ones, that have those keys. Paired keys have the same type.
type DedupJoin struct {
	ProbeKeys, BuildKeys []int
	// Position is the probe column with each stored row's id. Only Pairs needs it.
	Position int
	Repeats  Repeats
	// Order ranks the incoming rows of one key. Rows that tie in it must be alike.
	Order      []SortKey
	Gives      DedupOutput
	KeyFilters []KeyFilter
	// Table and KeyNames are for errors. A further key has no name: it is the id of the stored row that
	// is to change, or NULL for a new row.
	Table    string
	KeyNames []string
}

// Name implements Op.
func (j *DedupJoin) Name() string {
	return [...]string{Pairs: "DedupJoin", NoConflict: "DedupJoin check", Captures: "DedupJoin capture"}[j.Gives]
}

// Thin drops some of the incoming rows that Join, which keeps the first of each key, would drop.
type Thin struct{ Join *DedupJoin }

// Name implements Op.
func (*Thin) Name() string { return "PartialDedup" }
