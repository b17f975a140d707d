//go:build cluster

package clustertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

// wideRows gives 8 MB, which is more than a socket's buffers take and more than a result keeps in shared files.
const wideRows = `SELECT repeat('x', 200), n FROM generate_series(1, 40000) t(n)`

// ask returns a script's rows as CSV without a header.
func (s *soak) ask(script string) (string, error) { return s.askIn("", script) }

func (s *soak) askIn(session, script string) (string, error) {
	answer, err := s.coordinator.call(http.MethodPost, "/v1/sql?format=csv&session="+session, s.token, script)
	return withoutHeader(answer), err
}

func (s *soak) expect(t *testing.T, session string, q query) error {
	t.Helper()
	got, err := s.askIn(session, q.sql)
	if err == nil {
		compare(t, q.sql, got, q.want)
	}
	return err
}

func (s status) failure() error {
	if s.State == "failed" {
		return fmt.Errorf("%s: SQLSTATE %s: %s", s.SQL, s.Error.Code, s.Error.Message)
	}
	return nil
}

func (s *soak) lookUp(t *testing.T, turn int) error {
	id := rand.N(rows - 10)
	switch turn % 4 {
	case 0:
		return s.expect(t, "", query{
			fmt.Sprintf("SELECT amount, left(next_name, 8) FROM %s WHERE id = %d", table, id), fmt.Sprintf("%d,%08d\n", amount(id), next(id)),
		})
	case 1:
		return s.expect(t, "", query{
			fmt.Sprintf("SELECT amount FROM %s JOIN (VALUES (%d), (%d)) v(id) USING (id) ORDER BY id", table, id, id+9),
			fmt.Sprintf("%d\n%d\n", amount(id), amount(id+9)),
		})
	case 2:
		_, err := s.ask(fmt.Sprintf("SELECT 1 / (amount - %d) FROM %s WHERE id = %d", amount(id), table, id))
		if err == nil {
			t.Error("a division by zero succeeded")
		} else if strings.Contains(err.Error(), `"22012"`) {
			return nil
		}
		return err
	default: // as the Cluster page does
		s.coordinator.exchange(t, http.MethodGet, "/v1/nodes", "", nil)
		return s.expect(t, "", multiples(fmt.Sprintf("(SELECT %d * n AS n FROM generate_series(1::bigint, 100) t(n)) m", id), id))
	}
}

// multiples sums a relation that has the first hundred multiples of factor.
func multiples(relation string, factor int) query {
	return query{"SELECT sum(n) FROM " + relation, fmt.Sprintln(5050 * factor)}
}

func (s *soak) spill(t *testing.T, q query, retain bool) error {
	id := s.coordinator.submit(t, fmt.Sprintf("SET retain_stage_output = %t; %s", retain, q.sql))
	ended := make(chan struct{})
	defer close(ended)
	select {
	case s.spilling <- ended:
	default:
	}
	err := s.coordinator.awaitEnd(t, id).failure()
	if err == nil && s.coordinator.check(t, id, q.want).SpilledBytes == 0 {
		t.Errorf("nothing spilled in %s", q.sql)
	}
	_, dropErr := s.ask("DROP TABLE IF EXISTS links") // the upsert's
	for path := range s.home.warehouse(t) {
		if strings.HasPrefix(path, "links-") {
			t.Fatalf("%s has outlived its table: %v", path, dropErr)
		}
	}
	return errors.Join(err, dropErr)
}

// cancelAfter submits a script, cancels it after a random time up to limit, and waits for its end.
func (s *soak) cancelAfter(t *testing.T, limit time.Duration, script string) status {
	t.Helper()
	id := s.coordinator.submit(t, script)
	s.sleep(rand.N(limit))
	s.coordinator.exchange(t, http.MethodDelete, "/v1/queries/"+id, "", nil)
	return s.coordinator.awaitEnd(t, id)
}

// hangUpAfter sends a script, and goes away after a random time up to limit. It returns once the script can do no more.
func (s *soak) hangUpAfter(t *testing.T, limit time.Duration, script string) (answered bool, err error) {
	t.Helper()
	session := s.openSession(t)
	ctx, cancel := context.WithTimeout(s.ctx, rand.N(limit))
	defer cancel()
	body, err := s.coordinator.open(ctx, http.MethodPost, "/v1/sql?session="+session, s.token, fmt.Sprintf("/* %s */ %s", session, script))
	if answered = err == nil; answered {
		must(t, body.Close())
	} else if errors.Is(err, context.DeadlineExceeded) {
		err = nil
	}
	s.closeSession(t, session) // which also refuses a request that is still on its way
	s.eventually(t, func() error {
		var active []status
		s.coordinator.exchange(t, http.MethodGet, "/v1/queries?state=active&stages=false", "", &active)
		if slices.ContainsFunc(active, func(q status) bool { return strings.Contains(q.SQL, session) }) {
			return fmt.Errorf("a query has outlived its client: %+v", active)
		}
		return nil
	})
	return answered, err
}

// abandon leaves a large query, or a result, in each of the ways that an HTTP client can.
func (s *soak) abandon(t *testing.T, turn int, large query) error {
	switch turn % 4 {
	case 0:
		ended := s.cancelAfter(t, time.Second, large.sql)
		if ended.State == "succeeded" {
			s.coordinator.check(t, ended.ID, large.want)
		}
		return ended.failure()
	case 1:
		_, err := s.hangUpAfter(t, time.Second, large.sql)
		return err
	case 2:
		return s.coordinator.awaitEnd(t, s.coordinator.submit(t, wideRows)).failure()
	default:
		body, err := s.coordinator.open(s.ctx, http.MethodPost, "/v1/sql", s.token, wideRows)
		if err != nil {
			return err
		}
		_, err = io.CopyN(io.Discard, body, 1000)
		return errors.Join(err, body.Close())
	}
}

func (s *soak) openSession(t *testing.T) (id string) {
	t.Helper()
	var session struct{ ID string }
	s.coordinator.exchange(t, http.MethodPost, "/v1/sessions", "", &session)
	return session.ID
}

func (s *soak) closeSession(t *testing.T, id string) {
	t.Helper()
	s.coordinator.exchange(t, http.MethodDelete, "/v1/sessions/"+id, "", nil)
}

// makeView gives every session a view of the same name, with rows of its own.
func makeView(factor int) string {
	return fmt.Sprintf("SET threads = 1; CREATE TEMP VIEW mine AS SELECT %d * n AS n FROM generate_series(1::bigint, 100) t(n)", factor)
}

// httpSession closes its session while a query is under way.
func (s *soak) httpSession(t *testing.T, turn int) error {
	session := s.openSession(t)
	_, err := s.askIn(session, makeView(turn))
	if err == nil {
		err = s.expect(t, session, multiples("mine", turn))
	}
	var last status
	s.coordinator.exchange(t, http.MethodPost, "/v1/queries?session="+session, "SELECT * FROM mine", &last)
	s.closeSession(t, session)
	return errors.Join(err, s.coordinator.awaitEnd(t, last.ID).failure())
}

// postgresSessions take leave properly and drop the connection in mid-result by turns.
func (s *soak) postgresSessions(t *testing.T) func(*testing.T, int) error {
	url := fmt.Sprintf("postgres://soak:%s@%s/weir?sslmode=disable", s.token, s.address(t, "coordinator", "5432"))
	return func(t *testing.T, turn int) error {
		ctx, cancel := context.WithTimeout(s.ctx, patience)
		defer cancel()
		conn, err := pgconn.Connect(ctx, url)
		if err != nil {
			return err
		}
		defer func() { _ = conn.Close(ctx) }() // it may have been dropped
		q := multiples("mine", -turn)
		results, err := conn.Exec(ctx, makeView(-turn)+";"+q.sql).ReadAll()
		if err != nil {
			return err
		}
		if compare(t, q.sql, fmt.Sprintf("%s\n", results[len(results)-1].Rows[0][0]), q.want); turn%2 == 0 {
			return nil
		}
		result := conn.ExecParams(ctx, wideRows, nil, nil, nil, nil)
		if result.NextRow() {
			must(t, conn.Conn().Close())
			_, _ = result.Close() // fails, for want of the connection
			return nil
		}
		if _, err = result.Close(); err == nil {
			t.Errorf("no rows from %s", wideRows)
		}
		return err
	}
}
