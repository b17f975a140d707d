// Package testtool finds the outside programs that tests drive, and the outside files that they read. Without a program
// a test skips and says so, unless WEIR_REQUIRE_TOOLS is set, as it is in CI: then the test fails.
package testtool

import (
	"os"
	"os/exec"
	"testing"
)

// Need returns the path of a program, which is given by its name or its path.
func Need(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		Missing(t, program)
	}
	return path
}

// Missing ends a test that cannot run without the named thing.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("WEIR_REQUIRE_TOOLS") != "" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed", what)
}
