//go:build cluster

package clustertest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
)

const (
	makeAccounts = `CREATE TABLE accounts (id int PRIMARY KEY, balance bigint NOT NULL)`
	// Each writer has keysPerWriter ids to itself, and changes keysPerWrite neighbours at a time.
	keysPerWriter, keysPerWrite = 200, 20
)

// balances are a model of one writer's rows, by id.
type balances map[int]int

func (b balances) csv() string {
	var text strings.Builder
	for _, id := range slices.Sorted(maps.Keys(b)) {
		fmt.Fprintf(&text, "%d,%d\n", id, b[id])
	}
	return text.String()
}

// A writer changes its part of the table of accounts, and reads it back after each statement.
type writer struct {
	*soak
	first int
	// possible is what the rows may be: one state, or two until a read settles whether a write happened.
	possible []balances
	settled  int
	// took is the time of the last write that ran to its end, over which interruptions are spread.
	took time.Duration
}

func (s *soak) newWriter(number int) *writer {
	return &writer{soak: s, first: number * keysPerWriter, possible: []balances{{}}, took: time.Second}
}

// statement returns a random write, and what it makes of the rows.
func (w *writer) statement() (sql string, after balances) {
	low, n := w.first+rand.N(keysPerWriter-keysPerWrite), 1+rand.N(1000)
	high := low + keysPerWrite - 1
	source := fmt.Sprintf("SELECT id, %d AS n FROM generate_series(%d, %d) t(id)", n, low, high)
	forms := []struct {
		sql string
		// change gives an id's new balance. Zero stands for no row.
		change func(old int) int
	}{
		{"REPLACE INTO accounts " + source, func(int) int { return n }},
		{
			"INSERT INTO accounts " + source + " ON CONFLICT (id) DO UPDATE SET balance = accounts.balance + excluded.balance",
			func(old int) int { return old + n },
		},
		{
			fmt.Sprintf("UPDATE accounts SET balance = balance + %d WHERE id BETWEEN %d AND %d", n, low, high),
			func(old int) int { return old + n*min(old, 1) },
		},
		{
			fmt.Sprintf("DELETE FROM accounts WHERE id BETWEEN %d AND %d AND balance %% 2 = 0", low, high),
			func(old int) int { return old * (old % 2) },
		},
		{
			"MERGE INTO accounts a USING (" + source + ") s ON a.id = s.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id, s.n)",
			func(old int) int { return n * (1 - min(old, 1)) },
		},
	}
	form, after := forms[rand.N(len(forms))], maps.Clone(w.possible[0])
	for id := low; id <= high; id++ {
		if after[id] = form.change(after[id]); after[id] == 0 {
			delete(after, id)
		}
	}
	return form.sql, after
}

// write cancels one statement in five, and hangs up on another.
func (w *writer) write(t *testing.T, turn int) (err error) {
	if len(w.possible) > 1 { // the last read failed
		return w.verify(t)
	}
	sql, after := w.statement()
	happened, known := false, true
	switch turn % 5 {
	case 3:
		ended := w.cancelAfter(t, w.took, sql)
		happened, err = ended.State == "succeeded", ended.failure()
	case 4:
		happened, err = w.hangUpAfter(t, w.took, sql)
		known = happened || err != nil
	default:
		started := time.Now()
		_, err = w.ask(sql)
		happened, w.took = err == nil, time.Since(started)
	}
	if happened {
		w.possible[0] = after
	} else if !known {
		w.possible = append(w.possible, after)
		w.settled++
	}
	if err == nil {
		err = w.verify(t)
	}
	if t.Failed() {
		t.Logf("after turn %d: %s", turn, sql)
	}
	return err
}

func (w *writer) verify(t *testing.T) error {
	sql := fmt.Sprintf("SELECT id, balance FROM accounts WHERE id BETWEEN %d AND %d ORDER BY id", w.first, w.first+keysPerWriter-1)
	got, err := w.ask(sql)
	if err != nil {
		return err
	}
	found := w.possible[max(0, slices.IndexFunc(w.possible, func(b balances) bool { return b.csv() == got }))]
	w.possible = []balances{found}
	compare(t, sql, got, found.csv())
	return nil
}

const (
	feedKeys   = 50
	feedStream = "/v1/streams/feed"
	// The nth file pays perFile + n, so a balance shows both how many files were taken, and which.
	perFile = 1_000_000_000
)

// A feed writes files of payments, which a stream adds to the accounts that have negative ids.
type feed struct {
	*soak
	written, seen int
}

func (s *soak) startFeed(t *testing.T) *feed {
	s.coordinator.await(t, s.coordinator.submit(t, fmt.Sprintf("INSERT INTO accounts SELECT -n, 0 FROM generate_series(1, %d) t(n)", feedKeys)))
	const merge = `MERGE INTO accounts a USING (SELECT id, sum(paid) AS paid FROM batch GROUP BY id) b ON a.id = b.id
		WHEN MATCHED THEN UPDATE SET balance = a.balance + b.paid`
	s.coordinator.exchange(t, http.MethodPost, "/v1/streams", fmt.Sprintf(`{"name": "feed", "source": "/data/feed-*.csv", "sql": %q}`, merge), nil)
	return &feed{soak: s}
}

func (f *feed) addFile(t *testing.T, turn int) error {
	number := f.written + 1
	_, err := f.ask(fmt.Sprintf("COPY (SELECT -n AS id, %d AS paid FROM generate_series(1, %d) t(n)) TO '/data/feed-%08d.csv'", perFile+number, feedKeys, number))
	if err != nil {
		return err
	}
	if f.written = number; turn%5 != 0 {
		return nil
	}
	return f.verify(t)
}

// verify expects the table to hold the first so many files, and no fewer than before. It restarts a stream that has failed.
func (f *feed) verify(t *testing.T) error {
	var stream status
	if f.coordinator.exchange(t, http.MethodGet, feedStream, "", &stream); stream.State == "failed" {
		f.coordinator.exchange(t, http.MethodPost, feedStream+"/start", "", nil)
		return stream.failure()
	}
	const sql = "SELECT balance, count(*) FROM accounts WHERE id < 0 GROUP BY 1"
	got, err := f.ask(sql)
	if err != nil {
		return err
	}
	var balance int
	_, err = fmt.Sscanf(got, "%d,", &balance)
	files := balance / perFile
	if err != nil || files < f.seen || files > f.written {
		t.Fatalf("%d files were seen and %d written, but the table has %q", f.seen, f.written, got)
	}
	f.seen = files
	compare(t, sql, got, fmt.Sprintf("%d,%d\n", files*perFile+files*(files+1)/2, feedKeys))
	return nil
}

// finish waits for every file, and deletes the stream.
func (f *feed) finish(t *testing.T) {
	f.eventually(t, func() error {
		if must(t, f.verify(t)); f.seen < f.written {
			return fmt.Errorf("the stream has taken %d of %d files", f.seen, f.written)
		}
		return nil
	})
	f.coordinator.exchange(t, http.MethodDelete, feedStream, "", nil)
}
