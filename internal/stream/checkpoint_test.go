package stream

import (
	"fmt"
	"os"
	"testing"

	"github.com/weirdb/weir/internal/protocol"
)

func intoTable(t *testing.T) *rig {
	r := newRig(t, "INSERT INTO t SELECT * FROM batch")
	r.sql("CREATE TABLE t (n int)")
	r.write("in/a.csv", "n\n1\n")
	return r
}

// crash leaves the given file recorded as a batch, which has been run if ran is set.
func (r *rig) crash(path string, ran bool) {
	r.t.Helper()
	ctx := r.t.Context()
	s, err := Open(ctx, r.host, r.Definition, "state")
	must(r.t, err)
	defer s.ledger.close()
	file, err := r.host.Home.FS().Stat(ctx, path)
	must(r.t, err)
	must(r.t, s.ledger.record([]protocol.File{file}))
	for i := 0; ran && i < 2; i++ { // the table must skip the second
		_, err := s.deliver(ctx, ctx, s.ledger.Recorded.ID, s.batchOf([]protocol.File{file}))
		must(r.t, err)
	}
}

func TestABatchTakesEffectOnceWhereverItCrashes(t *testing.T) {
	r := intoTable(t)
	r.crash("in/a.csv", true)
	r.prints("")
	r.write("in/b.csv", "n\n2\n")
	r.crash("in/b.csv", false)
	r.prints("")
	r.write("in/c.csv", "n\n3\n")
	r.crash("in/c.csv", true)
	must(t, os.Remove("in/c.csv"))
	r.prints("")
	r.write("in/d.csv", "n\n0\n")
	r.crash("in/d.csv", false)
	r.write("in/d.csv", "n\n40\n")
	r.prints("")
	r.warned("in/d.csv has changed")
	r.answers("SELECT n FROM t ORDER BY n", "1 2 3 40")
}

func TestColumnsAreRememberedFromABatchThatCommittedBeforeACrash(t *testing.T) {
	r := newRig(t, "INSERT INTO t SELECT * FROM batch")
	r.sql("CREATE TABLE t (a int, b int)")
	r.write("in/1.csv", "a,b\n1,2\n")
	r.crash("in/1.csv", true)
	r.write("in/2.csv", "b,a\n4,3\n")
	r.prints("")
	r.answers("SELECT * FROM t ORDER BY a", "1,2 3,4")
}

func TestABatchThatChangesNoRowIsCommittedToo(t *testing.T) {
	r := intoTable(t)
	r.SQL = "INSERT INTO t SELECT n FROM batch WHERE n IN (SELECT n FROM t)"
	r.crash("in/a.csv", true)
	r.sql("INSERT INTO t VALUES (1)")
	r.sql("VACUUM FULL t")
	r.prints("")
	r.answers("SELECT n FROM t", "1")
}

func TestABadFileIsNamedAndCanBeMendedOrRemoved(t *testing.T) {
	r := intoTable(t)
	r.write("in/b.csv", "n\n2\n3,4\n5\n6\n")
	r.fails("in/b.csv")
	r.fails("in/b.csv")
	r.write("in/b.csv", "n\n2\n")
	r.write("in/c.csv", "n\n\"7\n")
	r.fails("in/c.csv")
	r.write("in/c.csv", "n\n99999999999\n")
	r.fails("in/c.csv")
	r.answers("SELECT count(*) FROM t", "0")
	must(t, os.Remove("in/c.csv"))
	r.prints("")
	r.answers("SELECT n FROM t ORDER BY n", "1 2")
}

func TestACheckpointThatDoesNotFitIsRefused(t *testing.T) {
	r := intoTable(t)
	r.prints("")
	must(t, os.CopyFS("old", os.DirFS("state")))
	r.write("in/b.csv", "n\n2\n")
	r.prints("")
	r.sql("CREATE TABLE u (n int)")
	own := r.Definition
	r.Source = "in/*.csv"
	r.fails("belongs to the source")
	r.Source, r.SQL = own.Source, "INSERT INTO u SELECT * FROM batch"
	r.fails(`into table "t", not into table "u"`)
	r.SQL = ""
	r.fails("not into a program")
	r.Definition = own
	if _, err := Open(t.Context(), r.host, own, "old"); err == nil {
		t.Fatal("an old copy of the checkpoint was taken")
	}
	r.answers("SELECT n FROM t ORDER BY n", "1 2")
	r.sql("DROP TABLE t")
	r.sql("CREATE TABLE t (n int)")
	r.fails("ahead of table")
}

func TestOfTwoCopiesThatRunAtOnceOnlyOneWrites(t *testing.T) {
	r := intoTable(t)
	r.prints("")
	must(t, os.CopyFS("copy", os.DirFS("state")))
	second, err := Open(t.Context(), r.host, r.Definition, "copy")
	must(t, err)
	r.write("in/b.csv", "n\n2\n")
	r.prints("")
	if second.Run(t.Context()) == nil {
		t.Error("the copy ran too")
	}
	r.answers("SELECT n FROM t ORDER BY n", "1 2")
}

func TestACheckpointMovesWithItsSource(t *testing.T) {
	r := newRig(t, "")
	r.write("in/a.csv", "n\n1\n")
	r.prints("1 --")
	elsewhere := t.TempDir()
	must(t, os.Rename("in", elsewhere+"/in"))
	must(t, os.Rename("state", elsewhere+"/state"))
	t.Chdir(elsewhere)
	r.prints("")
}

func TestACheckpointIsLockedAndVersioned(t *testing.T) {
	r := newRig(t, "")
	c, err := openCheckpoint(t.Context(), "state")
	must(t, err)
	r.fails("another stream is using it")
	_, err = c.db.Exec("PRAGMA user_version = 2")
	must(t, err)
	c.close()
	r.fails("format version 2")
	r.write("state/"+checkpointFile, "this is no database, though it is long enough for one's header")
	r.fails("the checkpoint")
}

func TestOnlySomeStatementsMakeAStream(t *testing.T) {
	r := intoTable(t)
	for statement, mention := range map[string]string{
		"INSERT INTO t SELECT * FROM batch RETURNING n": "RETURNING",
		"INSERT INTO absent SELECT * FROM batch":        "does not exist",
		"CREATE TABLE u AS SELECT * FROM batch":         "a stream's statement is",
		"COPY batch TO 'out.csv'":                       "a stream's statement is",
		"SELECT 1; SELECT 2":                            "one statement",
	} {
		r.SQL = statement
		r.fails(mention)
	}
	r.SQL, r.Program = "INSERT INTO t SELECT * FROM batch", "cat"
	r.fails("no rows for the program")
}

// BenchmarkBatchAfterManyFiles times a batch of one file, with the listing of a source from which the old ones are gone.
func BenchmarkBatchAfterManyFiles(b *testing.B) {
	for _, done := range []int{0, 1_000_000} {
		b.Run(fmt.Sprint(done), func(b *testing.B) {
			r, ctx := newRig(b, ""), b.Context()
			s, err := Open(ctx, r.host, r.Definition, "state")
			must(b, err)
			defer s.ledger.close()
			_, err = s.ledger.db.Exec(`WITH RECURSIVE t(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM t LIMIT ?)
				INSERT INTO done SELECT format('%07d-old.csv', n), '', 0 FROM t`, done)
			must(b, err)
			for n := 0; b.Loop(); n++ {
				path := fmt.Sprintf("in/%07d-new.csv", n*7919%1_000_000)
				r.write(path, "n\n1\n")
				must(b, s.pass(ctx, ctx))
				must(b, os.Remove(path))
			}
			if got := s.Status().Batches; got != int64(b.N) {
				b.Fatalf("%d batches ran, of %d", got, b.N)
			}
		})
	}
}
