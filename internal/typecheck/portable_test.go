package typecheck

import (
	"go/types"
	"slices"
	"testing"
)

// A Linux-only call outside a file for Linux fails here, and so does assembly without a twin in Go.
func TestTheSourceIsPortable(t *testing.T) {
	var checker Checker
	for _, target := range []Target{{"darwin", "arm64", ""}, {"linux", "arm64", ""}, {"linux", "amd64", "purego"}} {
		own := checker.Check(t, target)
		if !slices.ContainsFunc(own, func(p *types.Package) bool { return p.Path() == Module+"/cmd/weir" }) {
			t.Errorf("%+v: the command was not checked", target)
		}
	}
}
