package stream

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sys/unix"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
)

const (
	// storedFormat is the version of a checkpoint, and of a server's record of a stream.
	storedFormat   = 1
	checkpointFile = "checkpoint.db"

	// A file's name is its path from the source's folder. The files of the recorded batch are in waiting too.
	checkpointTables = `
		CREATE TABLE state (json TEXT NOT NULL);
		CREATE TABLE done (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, batch INTEGER NOT NULL) WITHOUT ROWID;
		CREATE TABLE recorded (name TEXT PRIMARY KEY, stamp TEXT NOT NULL) WITHOUT ROWID;
		CREATE TABLE waiting (name TEXT PRIMARY KEY, size INTEGER NOT NULL, version BLOB NOT NULL, since INTEGER NOT NULL) WITHOUT ROWID;
		CREATE INDEX by_age ON waiting (since);
		INSERT INTO state VALUES ('{}');`
)

// state is all that a checkpoint holds besides files.
type state struct {
	ID string `json:"id"`
	// Source is absolute, and NearSource is the way to it from the checkpoint, which holds when both are moved.
	Source     string `json:"source"`
	NearSource string `json:"near_source"`
	// Table is empty if the rows go elsewhere.
	Table string `json:"table"`
	// Done is the last batch that is done, and Recorded the one that is under way, if its ID is not 0.
	Done     mark `json:"done"`
	Recorded mark `json:"recorded"`
	// DoneSum and RecordedSum are the sumOfNames of those tables.
	DoneSum     uint64 `json:"done_sum"`
	RecordedSum uint64 `json:"recorded_sum"`
	// Spent is the last id that a program has seen of a batch that was given up.
	Spent int64 `json:"spent"`
	// Columns are those of the batches so far, as they were read by Reading.
	Columns []column `json:"columns"`
	Reading string   `json:"reading"`
}

// A mark names a batch. Its random part tells it from one that a copy of the checkpoint gave the same id.
type mark struct {
	ID     int64  `json:"id"`
	Random string `json:"random"`
}

func (m mark) String() string {
	if m.ID == 0 {
		return ""
	}
	return fmt.Sprint(m.ID, " ", m.Random)
}

func randomName() string { return strings.ToLower(rand.Text()[:16]) }

// A column's Type is empty while no file has shown it.
type column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func storedColumns(columns []types.Column) []column {
	stored := make([]column, len(columns))
	for i, c := range columns {
		if stored[i].Name = c.Name; c.Type != types.Unknown {
			stored[i].Type = c.Type.String()
		}
	}
	return stored
}

func (s *state) columns() (columns []types.Column) {
	for _, c := range s.Columns {
		t, err := types.ParseType(c.Type)
		if err != nil {
			t = types.Unknown
		}
		columns = append(columns, types.Column{Name: c.Name, Type: t})
	}
	return columns
}

// A checkpoint is a folder with a SQLite file. One goroutine at a time uses it.
type checkpoint struct {
	dir  string
	lock *os.File
	db   *sql.DB
	// state is as it is stored. Only change alters it.
	state
}

func openCheckpoint(ctx context.Context, dir string) (c *checkpoint, err error) {
	c = &checkpoint{}
	if c.dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	if err := (storage.Local{}).MakeFolder(ctx, c.dir); err != nil {
		return nil, err
	}
	if c.lock, err = lockFolder(c.dir); err != nil {
		return nil, err
	}
	address := url.URL{Scheme: "file", Path: filepath.Join(c.dir, checkpointFile), RawQuery: "_synchronous=FULL&_cache_size=-128"}
	if c.db, err = sql.Open("sqlite3", address.String()); err == nil {
		c.db.SetMaxOpenConns(1)
		err = c.load()
	}
	if err != nil {
		c.close()
		return nil, c.failure(err)
	}
	return c, nil
}

// lockFolder keeps other streams out until unlock, or the end of the process.
func lockFolder(dir string) (*os.File, error) {
	folder, err := os.Open(dir)
	if err != nil {
		return nil, sqlerr.New(sqlerr.IO, "cannot lock the checkpoint: %w", err)
	}
	if err = unix.Flock(int(folder.Fd()), unix.LOCK_EX|unix.LOCK_NB); err == nil {
		return folder, nil
	}
	_ = folder.Close()
	if errors.Is(err, unix.EWOULDBLOCK) {
		return nil, sqlerr.New(CodeInUse, "the checkpoint %s is locked: another stream is using it", dir).
			WithHint("stop that one, or give each stream a checkpoint of its own")
	}
	return nil, sqlerr.New(sqlerr.IO, "cannot lock the checkpoint %s: %w", dir, err)
}

func unlock(folder *os.File) {
	_ = unix.Flock(int(folder.Fd()), unix.LOCK_UN) // a child that is being started shares the descriptor
	_ = folder.Close()
}

func (c *checkpoint) load() error {
	var version int
	if err := c.db.QueryRow("PRAGMA user_version").Scan(&version); err != nil {
		return err
	} else if version != 0 && version != storedFormat {
		return errNewer("the checkpoint "+c.dir, version)
	}
	prepare := "DELETE FROM waiting;"
	if version == 0 {
		prepare = fmt.Sprint("BEGIN;", checkpointTables, "PRAGMA user_version = ", storedFormat, "; COMMIT;")
	}
	if _, err := c.db.Exec("PRAGMA journal_mode = WAL; PRAGMA journal_size_limit = 4194304; PRAGMA temp.cache_size = -128;" + prepare); err != nil {
		return err
	}
	var text []byte
	if err := c.db.QueryRow("SELECT json FROM state").Scan(&text); err != nil {
		return err
	}
	if err := c.verify(text); err != nil {
		return err
	}
	return c.lock.Sync() // the file's name must last too
}

func errNewer(what string, version int) error {
	return sqlerr.New(sqlerr.Unsupported, "%s has format version %d, and this weir knows version %d", what, version, storedFormat).
		WithHint("use the newer weir that wrote it")
}

// transact makes all that do writes durable, or none of it.
func (c *checkpoint) transact(do func(*sql.Tx) error) error {
	tx, err := c.db.Begin()
	if err != nil {
		return c.failure(err)
	}
	defer func() { _ = tx.Rollback() }() // after a commit there is nothing to undo
	if err := do(tx); err != nil {
		return c.failure(err)
	}
	return c.failure(tx.Commit())
}

// change is transact with a new state. do may be nil.
func (c *checkpoint) change(next state, do func(*sql.Tx) error) error {
	err := c.transact(func(tx *sql.Tx) error {
		text, err := next.encode()
		if err == nil {
			_, err = tx.Exec("UPDATE state SET json = ?", string(text))
		}
		if err != nil || do == nil {
			return err
		}
		return do(tx)
	})
	if err == nil {
		c.state = next
	}
	return err
}

func (c *checkpoint) eachRow(scan func(*sql.Rows) error, query string, args ...any) error {
	rows, err := c.db.Query(query, args...)
	if err != nil {
		return c.failure(err)
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return c.failure(err)
		}
	}
	return c.failure(rows.Err())
}

// failure names the checkpoint in an error that names nothing else. It keeps nil.
func (c *checkpoint) failure(err error) error {
	if _, placed := errors.AsType[*sqlerr.Error](err); placed || err == nil {
		return err
	}
	code := sqlerr.IO
	if failure, _ := errors.AsType[sqlite3.Error](err); failure.Code == sqlite3.ErrFull {
		code = sqlerr.DiskFull
	}
	return sqlerr.New(code, "the checkpoint %s: %w", c.dir, err)
}

func (c *checkpoint) close() {
	if c.db != nil {
		_ = c.db.Close() // every change is durable already
	}
	unlock(c.lock)
}
