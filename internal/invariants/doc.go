// Package invariants switches self-checks on under the race detector and the invariants build tag.
package invariants
