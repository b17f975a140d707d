//go:build race || invariants

package invariants

// Enabled says whether costly self-checks are compiled in.
const Enabled = true
