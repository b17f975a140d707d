package testtool

import (
	"os"
	"path/filepath"
	"testing"
)

// DataFolder returns the folder of files that other programs wrote: WEIR_TEST_DATA, or else shared/data beside the checkout.
// They are not weir's to distribute, so without the folder the test skips, in CI too. docs/testing.md has their sources.
func DataFolder(t testing.TB) string {
	t.Helper()
	folder := os.Getenv("WEIR_TEST_DATA")
	if folder != "" {
		return folder
	}
	folder = filepath.Join(filepath.Dir(checkout(t)), "shared", "data")
	if _, err := os.Stat(folder); err != nil {
		t.Skip("the outside test data is absent; WEIR_TEST_DATA names its folder")
	}
	return folder
}

// DataFiles returns the files in DataFolder that match a pattern, and fails the test if there are none.
func DataFiles(t testing.TB, pattern string) []string {
	t.Helper()
	folder := DataFolder(t)
	paths, _ := filepath.Glob(filepath.Join(folder, pattern))
	if len(paths) == 0 {
		t.Fatalf("no file in %s matches %s", folder, pattern)
	}
	return paths
}

func checkout(t testing.TB) string {
	folder, err := os.Getwd()
	for ; err == nil && folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if _, err := os.Stat(filepath.Join(folder, "go.mod")); err == nil {
			return folder
		}
	}
	t.Fatal("the test does not run in a checkout")
	return ""
}
