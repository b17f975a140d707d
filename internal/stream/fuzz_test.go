package stream

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/types"
)

// contents opens a checkpoint, and returns its state and the names of its files.
func contents(t testing.TB, dir string) (string, error) {
	c, err := openCheckpoint(t.Context(), dir)
	if err != nil {
		return "", err
	}
	defer c.close()
	all := fmt.Sprintf("%#v", c.state)
	err = c.eachRow(func(rows *sql.Rows) error {
		var name string
		err := rows.Scan(&name)
		all += " " + name
		return err
	}, "SELECT 'done ' || name FROM done UNION ALL SELECT name FROM recorded")
	return all, err
}

func soundCheckpoint(f *testing.F) (file []byte, held string) {
	dir := f.TempDir()
	c, err := openCheckpoint(f.Context(), dir)
	must(f, err)
	l := ledger{checkpoint: c}
	must(f, l.record([]protocol.File{{Path: "first.csv"}, {Path: "second.csv"}}))
	must(f, l.finish([]types.Column{{Name: "n", Type: types.Int64}}))
	must(f, l.record([]protocol.File{{Path: "withdrawn.csv"}}))
	must(f, l.withdraw(true))
	must(f, l.record([]protocol.File{{Path: "third.csv"}}))
	c.close()
	held, err = contents(f, dir)
	must(f, err)
	file, err = os.ReadFile(filepath.Join(dir, checkpointFile))
	must(f, err)
	return file, held
}

// FuzzCheckpoint overwrites a part of a checkpoint, which must then be refused by name or hold what it held.
// At offset 0 the bytes are a server's record of a stream instead.
func FuzzCheckpoint(f *testing.F) {
	sound, want := soundCheckpoint(f)
	var used []int // most of the file is empty
	for at, b := range sound {
		if b != 0 || at > 0 && sound[at-1] != 0 {
			used = append(used, at)
		}
	}
	for _, part := range []string{"second.csv", "third.csv", `1,"random"`, "bigint", "checksum", "TABLE done"} {
		f.Add(uint16(slices.Index(used, strings.LastIndex(string(sound), part))), []byte("7"))
	}
	definition, err := json.Marshal(record{Format: storedFormat, Definition: Definition{Source: "in/*", SQL: "TABLE batch", Settle: new(Duration(1))}})
	must(f, err)
	f.Add(uint16(0), definition)
	f.Fuzz(func(t *testing.T, offset uint16, patch []byte) {
		dir := t.TempDir()
		if offset == 0 {
			must(t, os.WriteFile(filepath.Join(dir, recordFile), patch, 0o600))
			if r, err := (store{dir}).load(""); err == nil && r.Definition.Check() == nil {
				r.Definition.statement()
			}
			return
		}
		changed := slices.Clone(sound)
		copy(changed[used[int(offset)%len(used)]:], patch)
		must(t, os.WriteFile(filepath.Join(dir, checkpointFile), changed, 0o600))
		if got, err := contents(t, dir); err == nil && got != want || err != nil && !strings.Contains(err.Error(), dir) {
			t.Fatalf("got %s, %v\nwant %s", got, err, want)
		}
	})
}
