package simulation

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var planted = flag.Bool("planted", false, "build the engine with each planted fault, and require the simulation to catch it")

// A plant is a fault that is put into a copy of one source file.
type plant struct {
	name, file, right, wrong string
}

var plants = []plant{
	{
		"a dropped capture", "dedupjoin/merger.go",
		"if c.captured != nil {", "if c.captured != nil && len(m.captured) > 0 {\nm.stores.Release(c.captured, 0)\n} else if c.captured != nil {",
	},
	{
		"a missing sync of a file", "internal/storage/create.go",
		"err := w.names.sync(w.file)", "var err error",
	},
	{
		"a missing sync of a folder", "internal/storage/create.go",
		"syncFolder(w.names, folderOf(w.target))", "nil",
	},
	{
		"an accepted stale attempt", "coordinator/execution.go",
		"e.attempt = q.newAttempt(ctx, q.tracker.NextAttempt(), l)",
		"stale := e.attempt\ne.attempt = q.newAttempt(ctx, q.tracker.NextAttempt(), l)\nif stale != nil {\ne.attempt.written.Files = stale.written.Files\n}",
	},
}

// apply returns the path of the plant's file, and its text with the fault.
func (p plant) apply(t *testing.T) (path, text string) {
	path, err := filepath.Abs(filepath.Join("..", "..", p.file))
	must(t, err)
	source, err := os.ReadFile(path)
	must(t, err)
	if n := strings.Count(string(source), p.right); n != 1 {
		t.Fatalf("%s cannot be planted: %s has %q %d times", p.name, p.file, p.right, n)
	}
	return path, strings.Replace(string(source), p.right, p.wrong, 1)
}

func TestEachPlantStillHasItsPlace(t *testing.T) {
	for _, p := range plants {
		p.apply(t)
	}
}

// caught matches the failure of a check, and not a build that broke.
var caught = regexp.MustCompile(`(?s)(FAILED: [^\n]*).*(seed \d+) failed`)

func TestPlantedFaultsAreCaught(t *testing.T) {
	if !*planted {
		t.Skip("it builds the engine once for each fault; pass -planted")
	}
	for _, p := range plants {
		t.Run(p.name, func(t *testing.T) {
			path, text := p.apply(t)
			faulty, overlay := filepath.Join(t.TempDir(), "faulty.go"), filepath.Join(t.TempDir(), "overlay.json")
			replacements, err := json.Marshal(map[string]any{"Replace": map[string]string{path: faulty}})
			must(t, err)
			must(t, os.WriteFile(faulty, []byte(text), 0o666))
			must(t, os.WriteFile(overlay, replacements, 0o666))
			output, _ := exec.CommandContext(t.Context(), "go", "test", "-overlay", overlay, "-count=1", "-failfast", "-run", "TestSeeds", ".", "-seeds", "200").CombinedOutput()
			found := caught.FindSubmatch(output)
			if found == nil {
				t.Fatalf("it was not caught:\n%s", output)
			}
			t.Logf("caught by %s: %.200s", found[2], found[1])
		})
	}
}
