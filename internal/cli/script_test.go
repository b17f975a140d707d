package cli

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestAScriptFileIsDecodedByItsByteOrderMark(t *testing.T) {
	for content, want := range map[string][]string{
		"\xff\xfea\x00;\x00\xe9\x00": {"a", "é"},
		"\xfe\xff\x00a\x00;\x00\xe9": {"a", "é"},
		"\ufeffa;\xe9":               {"a", "\xe9"}, // left for the guard to refuse
		"a":                          {"a"},
	} {
		path := filepath.Join(t.TempDir(), "script.sql")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		var got []string
		err := FileScript(path).Each(t.Context(), func(statement string) error {
			got = append(got, statement)
			return nil
		})
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("%q gave %q, %v", content, got, err)
		}
	}
}
