package stream

import (
	"os"
	"runtime"
	"testing"
	"time"

	"github.com/weirdb/weir/internal/storage/s3/s3test"
)

func TestEachNewFileIsTakenOnceInTheOrderOfNames(t *testing.T) {
	r := newRig(t, "")
	r.MaxFiles = 2
	r.prints("")
	for name, n := range map[string]string{"c.csv": "4", "*.csv": "1", "[a].csv": "2", "a'); --\xff.csv": "3", "d.csv": "5"} {
		r.write("in/"+name, "n\n"+n+"\n")
	}
	r.prints("1 2 -- 3 4 -- 5 --")
	r.prints("")
	r.write("in/b.csv", "n\n6\n")
	r.Source = "./in//*"
	r.prints("6 --")
}

func TestUnfinishedFilesAreLeft(t *testing.T) {
	r := newRig(t, "")
	for _, name := range []string{".a.csv", "a.csv.tmp", "a.csv.PART", "_SUCCESS", "_temporary/a.csv"} {
		r.write("in/"+name, "n\n0\n")
	}
	r.write("in/empty.csv", "")
	r.Source = "in/**"
	r.prints("")
	must(t, os.Rename("in/a.csv.tmp", "in/a.csv"))
	r.write("in/empty.csv", "n\n1\n")
	r.prints("0 1 --")
}

func TestAFileThatIsOpenForWritingIsLeft(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	r := newRig(t, "")
	r.write("in/a.csv", "n\n1\n")
	r.write("in/b.csv", "n\n3\n")
	file, err := os.OpenFile("in/a.csv", os.O_WRONLY|os.O_APPEND, 0)
	must(t, err)
	r.prints("3 --")
	r.warned("still being written")
	_, err = file.WriteString("2\n")
	must(t, err)
	must(t, file.Close())
	r.prints("1 2 --")
}

func TestAFileMustHaveSettled(t *testing.T) {
	r := newRig(t, "")
	r.write("in/new.csv", "n\n1\n")
	r.write("in/old.csv", "n\n2\n")
	must(t, os.Chtimes("in/old.csv", time.Time{}, time.Now().Add(-2*time.Hour)))
	r.Once, r.Settle = false, new(Duration(time.Hour))
	s, stop := r.start("state")
	r.eventually("a batch", func() bool { return s.Status().Batches > 0 })
	must(t, stop())
	if status := s.Status(); status.Files != 1 || status.WaitingFiles != 1 || status.LagSeconds <= 0 || status.LagSeconds > 3600 {
		t.Errorf("the status is %+v", status)
	}
	must(t, os.Chtimes("in/new.csv", time.Time{}, time.Now().Add(time.Hour))) // by a clock that is ahead
	r.Once, r.Settle = true, new(Duration(20*time.Millisecond))
	r.prints("1 --")
}

func TestAFileThatChangesAfterItsBatchIsWarnedOfOnce(t *testing.T) {
	r := newRig(t, "")
	r.write("in/a.csv", "n\n1\n")
	r.prints("1 --")
	must(t, os.Chmod("in/a.csv", 0o400))
	r.prints("")
	r.warned("")
	must(t, os.Remove("in/a.csv"))
	r.write("in/a.csv", "n\n1\n2\n")
	r.prints("")
	r.warned("in/a.csv has changed since batch 1")
	r.prints("")
	r.warned("")
}

func TestAFolderIsReadWithoutStraysOrTheStreamsOwnFiles(t *testing.T) {
	r := newRig(t, "INSERT INTO t SELECT * FROM batch")
	r.sql("CREATE TABLE t (n int)")
	r.sql("COPY (SELECT 1 AS n) TO 'a.parquet'")
	r.write("README.md", "# no data")
	r.Source = "."
	r.prints("")
	r.prints("")
	r.answers("SELECT n FROM t", "1")
}

func TestABucketIsASource(t *testing.T) {
	s3test.Start(t)
	r := newRig(t, "")
	r.Source = s3test.URL + "/in/"
	r.prints("")
	r.sql("COPY (SELECT 1 AS n) TO '" + s3test.URL + "/in/a.parquet'")
	r.sql("COPY (SELECT 9 AS n) TO '" + s3test.URL + "/input.parquet'")
	r.prints("1 --")
	r.sql("COPY (SELECT 2 AS n) TO '" + s3test.URL + "/in/deep/b.parquet'")
	r.sql("COPY (SELECT 3 AS n) TO '" + s3test.URL + "/in/a.parquet'")
	r.prints("2 --")
	r.warned("in/a.parquet has changed")
}

func TestCSVColumnsKeepTheirPlacesAndTypes(t *testing.T) {
	r := newRig(t, "")
	r.Source, r.MaxFiles = "in", 1
	r.Options = map[string]Values{"delim": {";"}, "header": {"true"}}
	r.write("in/month=09/a.csv", "code;n;late\nx;1;\n")
	r.write("in/month=10/b.csv", "n;late;code\n2.5;7;1.50\n")
	r.prints("x,1,,09 -- 1.50,2.5,7,10 --")
	r.SQL = "SELECT month || code, late + 1 FROM batch"
	r.write("in/month=11/c.csv", "more;code;n;late\nnew;3;;\n")
	r.prints("113, --")
	r.write("in/month=12/d.csv", "more;code;n;late\nnew;3;1;soon\n")
	r.fails("d.csv:2")
	r.write("in/month=12/d.csv", "more;code;n\nnew;3;1\n")
	r.fails(`d.csv lacks the column "late"`)
	r.Options["union_by_name"] = Values{"true"}
	r.prints("123, --")
}

func TestJSONKeysMayComeAndGo(t *testing.T) {
	r := newRig(t, "SELECT id, (o).a + 1, o FROM batch")
	r.MaxFiles = 1
	r.write("in/1.jsonl", `{"id": 1, "o": {"a": 1}}`)
	r.write("in/2.jsonl", `{"o": null, "id": 2}`)
	r.write("in/3.jsonl", `{"id": 3}`)
	r.write("in/4.jsonl", `{"o": {"b": 5}}`)
	r.prints(`1,2,"{'a': 1}" -- 2,, -- 3,, -- ,,"{'a': NULL, 'b': 5}" --`)
	r.write("in/5.jsonl", `{"other": 1}`)
	r.fails("5.jsonl lacks the column")
}

func TestParquetColumnsKeepTheirPlaces(t *testing.T) {
	r := newRig(t, "")
	r.Source, r.MaxFiles = "*.parquet", 1
	r.sql("COPY (SELECT 1 AS a, 2 AS b) TO '1.parquet'")
	r.sql("COPY (SELECT 5 AS c, 4.5 AS b, 3 AS a) TO '2.parquet'")
	r.prints("1,2 -- 3,4.5,5 --")
}

func TestAnExportOfNoRowsDoesNotEndTheStream(t *testing.T) {
	r := newRig(t, "")
	r.MaxFiles = 1
	for name, content := range map[string]string{"1": "[]", "2": `{"n":1}`, "3": "\n", "4": "[\r\n]\r\n", "5": `[{"n":2}]`} {
		r.write("in/"+name+".json", content)
	}
	r.prints("1 -- 2 --")
	r.warned("")
	r.write("in/3.json", `{"n":3}`)
	r.prints("3 --")
}

func TestAFirstFileWithOnlyAHeaderIsPassedOverIfItsTypesMatter(t *testing.T) {
	r := newRig(t, "INSERT INTO t SELECT sum(n) FROM batch")
	r.sql("CREATE TABLE t (n int)")
	r.write("in/1.csv", "n,note\n")
	must(t, r.run())
	r.warned("in/1.csv")
	r.write("in/2.csv", "n,note\n,a row is never passed over\n")
	r.fails("in/2.csv")
	r.write("in/2.csv", "n,note\n4,x\n")
	must(t, r.run())
	r.warned("")
	r.answers("SELECT * FROM t", "4")
}

func TestJSONKeysMayDifferWithinABatch(t *testing.T) {
	r := newRig(t, "")
	r.write("in/1.jsonl", `{"id":1,"a":"x"}`)
	r.write("in/2.jsonl", `{"b":2.5,"id":2}`)
	r.prints("1,x, 2,,2.5 --")
}
