package protocol

import (
	"time"

	"github.com/weirdb/weir/internal/types"
)

// Program is a user's program, as the user named it. Each worker decides for itself whether it may be run.
type Program struct {
	Path          string
	Args          []string
	Protocol      string
	Input, Output []types.Column
	Grace         time.Duration
	// Volatile says that the same rows may not give the same answer twice.
	Volatile bool
}

// NoGuard is the Guard of an Invoke that sends every row.
const NoGuard = -1

// Invoke adds a column: a program's answer for the columns Args. It is NULL, and nothing is sent, where the column Guard is not true.
type Invoke struct {
	Program Program
	Args    []int
	Guard   int
}

// Name implements Op.
func (*Invoke) Name() string { return "Invoke" }

// Transform gives the rows that a program returns for those of its input.
type Transform struct{ Program Program }

// Name implements Op.
func (*Transform) Name() string { return "Transform" }
