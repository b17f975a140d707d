package cli

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/weirdb/weir/internal/sql"
	"github.com/weirdb/weir/internal/sqlerr"
)

func reportAt(source sql.Source, offset int) []string {
	var stderr strings.Builder
	Report(&stderr, &scriptError{script: "f", source: source, err: sqlerr.New(sqlerr.Syntax, "bad").At(offset)})
	return strings.Split(stderr.String(), "\n")
}

func TestTheCaretIsUnderTheError(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.SampledFrom([]rune("aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaé \t\r\n\x1b")), 0, 400, -1)
		before := text.Draw(t, "before") + strings.Repeat("b", rapid.IntRange(0, 200).Draw(t, "padding"))
		lines := reportAt(sql.Source{Text: before + "X" + text.Draw(t, "after"), Line: 8, Column: 1}, len(before))
		shown, caret := []rune(lines[2]), strings.IndexByte(lines[3], '^')
		if shown[caret] != 'X' || len(shown) > 400 || strings.ContainsAny(lines[2], "\x1b\r\t") {
			t.Fatalf("got %q", lines)
		}
	})
}

func TestThePlaceCountsFromTheScriptsStart(t *testing.T) {
	source := sql.Source{Text: "é X\né Y", Line: 3, Column: 11}
	for offset, want := range map[int]string{3: "  at f:3:13", 8: "  at f:4:3", 99: "  at f:4:4", -1: "  in the statement at f:3"} {
		if got := reportAt(source, offset)[1]; got != want {
			t.Errorf("offset %d is %q, want %q", offset, got, want)
		}
	}
}
