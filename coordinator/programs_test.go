package coordinator_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/weirdb/weir/internal/external/childtest"
	"github.com/weirdb/weir/internal/testcluster"
)

// echoResult is a function's program that returns its argument x.
const echoResult = `exec sed -un 's/^{"x"/{"result"/p; s/^\["end"/["ack"/p'`

func clusterWithPrograms(t *testing.T, workers int, pool int64) (cluster *testcluster.Cluster, dir string) {
	config := nodeConfig(t, pool, 1)
	config.FunctionsDir = t.TempDir()
	return testcluster.New(t, workers, config), config.FunctionsDir
}

// All the statements wait on their children at once, on a worker that has one thread.
func TestEveryCancelOfAWedgedProgramReturns(t *testing.T) {
	statements := map[bool]int{true: 4, false: 100}[testing.Short()]
	for name, script := range childtest.Wedged {
		if name == "calls back" {
			continue // it needs a server: see cmd/weir
		}
		cluster, dir := clusterWithPrograms(t, 0, 2<<30)
		program := childtest.WriteIn(t, dir, "f", script)
		c := connect(t, cluster, "SET program_grace = 10", "CREATE FUNCTION f(x bigint) RETURNS int LANGUAGE external AS 'f'")
		ctx, cancel := context.WithCancel(t.Context())
		var all sync.WaitGroup
		for i := range statements {
			all.Go(func() {
				statement := "SELECT f(1)"
				if i%20 == 0 { // more than a pipe holds
					statement = "SELECT * FROM transform((SELECT repeat('x', 2000000)), 'f') AS t(x int)"
				}
				if _, err := c.try(ctx, statement); err == nil || !strings.Contains(err.Error(), "cancel") {
					t.Errorf("%s: the statement ended with %v", name, err)
				}
			})
		}
		program.AwaitWedged(t, statements)
		if got, err := c.try(t.Context(), "SELECT count(*) FROM generate_series(1, 5)"); got != "5\n" {
			t.Errorf("%s: another statement gave %q, %v", name, got, err)
		}
		cancel()
		all.Wait()
		c.checkIdle()
		program.AwaitGone(t)
	}
}

func TestASlowProgramIsNotKilledAndAResponsiveOneFinishesAfterACancel(t *testing.T) {
	cluster, dir := clusterWithPrograms(t, 0, 64<<20)
	childtest.WriteIn(t, dir, "slow", "sleep 0.1; "+echoResult)
	c := connect(t, cluster, "SET program_grace = 5", "CREATE FUNCTION f(x int) RETURNS int LANGUAGE external AS 'slow'")
	if got := c.answer("SELECT f(3)"); got != "3\n" {
		t.Errorf("got %q", got)
	}
	responsive := childtest.WriteIn(t, dir, "responsive", `wedged; cat >/dev/null; sleep 0.05; echo '["ack",1]'; wedged`)
	c.answer("SET program_grace = '1min'")
	ctx, cancel := context.WithCancel(t.Context())
	var statement sync.WaitGroup
	statement.Go(func() {
		if _, err := c.try(ctx, "SELECT * FROM transform((SELECT 1), 'responsive') AS t(x int)"); err == nil {
			t.Error("a cancelled statement succeeded")
		}
	})
	responsive.AwaitWedged(t, 1)
	cancel()
	statement.Wait()
	responsive.AwaitWedged(t, 2)
}

func TestEachWorkerKeepsOneChildAndRowsKeepTheirAnswers(t *testing.T) {
	cluster, dir := clusterWithPrograms(t, 2, 64<<20)
	program := childtest.WriteIn(t, dir, "f", strings.Replace(echoResult, "sed -un", "stdbuf -oL sed -n", 1))
	c := connect(t, cluster, "CREATE FUNCTION f(x text) RETURNS text LANGUAGE external AS 'f'")
	const query = "SELECT i, CASE WHEN i %% 3 > 0 THEN %s(repeat(i::text, CASE WHEN i %% 5000 = 1 THEN 300000 ELSE i %% 9 END)) END FROM generate_series(1, 20000) i"
	if got, want := c.answer(fmt.Sprintf(query, "f")), c.answer(fmt.Sprintf(query, "")); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if started := len(program.Started()); started > 2 {
		t.Errorf("%d children were started", started)
	}
	if plan := c.answer("EXPLAIN ANALYZE SELECT f('x')"); !strings.Contains(plan, "program_memory=") {
		t.Errorf("the child's memory is not in\n%s", plan)
	}
	childtest.WriteIn(t, dir, "twice", `sed -un 's/^{"x"\(.*\)/{"result"\1\n{}/p; s/^\["end"/["ack"/p'`)
	childtest.WriteIn(t, dir, "late", strings.TrimPrefix(echoResult, "exec")+"; echo oops >&2; exit 9")
	for path, want := range map[string]string{"twice": "more rows than the 1 of batch 1", "late": "exit status 9; its standard error ends: oops", "/bin/cat": "inside --functions-dir"} {
		c.answer("CREATE OR REPLACE FUNCTION f(x text) RETURNS text LANGUAGE external AS '" + path + "'")
		if _, err := c.try(t.Context(), "SELECT f('x')"); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}
