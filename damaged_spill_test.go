package weir_test

import (
	"testing"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/testcluster"
	"github.com/weirdb/weir/worker"
)

// rottenFS changes one bit of each write to a temporary file.
type rottenFS struct{ storage.Local }

type rottenFile struct{ storage.TempFile }

func (fs rottenFS) Temp(dir string) (storage.TempFile, error) {
	file, err := fs.Local.Temp(dir)
	return rottenFile{file}, err
}

func (f rottenFile) WriteAt(p []byte, offset int64) (int, error) {
	n, err := f.TempFile.WriteAt(p, offset)
	if err == nil {
		_, err = f.TempFile.WriteAt([]byte{p[n/2] ^ 1}, offset+int64(n/2))
	}
	return n, err
}

func TestADamagedSpillFileFailsItsQuery(t *testing.T) {
	const rows = "(SELECT n, repeat('x', 200) || n AS s FROM generate_series(1, 300000) g(n))"
	cluster := testcluster.New(t, 0, worker.Config{MemoryLimit: tight, Threads: 1, SpillDir: t.TempDir(), FS: rottenFS{}})
	session := cluster.Coordinator.NewSession()
	defer session.Close()
	for _, query := range []string{
		"SELECT s FROM " + rows + " a ORDER BY s OFFSET 299999",
		"SELECT max(b.s) FROM " + rows + " a JOIN " + rows + " b USING (s)",
		"SELECT count(DISTINCT s) FROM " + rows + " a",
		"SELECT max(l) FROM (SELECT lead(s, 299999) OVER () AS l FROM " + rows + " a) w",
	} {
		if _, _, err := textRows(t, session, query); err == nil || sqlerr.From(err, "").Code != sqlerr.Corrupt || cluster.Settle() != 0 {
			t.Errorf("%s: got %v", query, err)
		}
	}
}
