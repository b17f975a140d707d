package table

import (
	"context"
	"database/sql"
	"errors"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"

	"github.com/mattn/go-sqlite3"
	"golang.org/x/sys/unix"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
)

const (
	sqliteScheme = "sqlite:"
	// busyTimeout is how long another process may keep the catalog locked.
	busyTimeout = 30 * time.Second

	// sqliteTables are those of Iceberg's JDBC catalog, which its other SQL catalogs share.
	sqliteTables = `
		CREATE TABLE IF NOT EXISTS iceberg_tables (
			catalog_name VARCHAR(255) NOT NULL, table_namespace VARCHAR(255) NOT NULL, table_name VARCHAR(255) NOT NULL,
			metadata_location VARCHAR(1000), previous_metadata_location VARCHAR(1000), iceberg_type VARCHAR(5),
			PRIMARY KEY (catalog_name, table_namespace, table_name));
		CREATE TABLE IF NOT EXISTS iceberg_namespace_properties (
			catalog_name VARCHAR(255) NOT NULL, namespace VARCHAR(255) NOT NULL, property_key VARCHAR(255) NOT NULL, property_value VARCHAR(1000),
			PRIMARY KEY (catalog_name, namespace, property_key));
		INSERT OR IGNORE INTO iceberg_namespace_properties VALUES ('` + catalogName + `', '` + namespace + `', 'exists', 'true')`
)

// sqliteDB is the catalog's file, opened when it is first needed and made when it is first written.
type sqliteDB struct {
	path string

	mu sync.Mutex
	db *sql.DB
	// typed is set once the file is known to have the table of names, with the column that tells views from tables.
	typed, writable bool
}

// use runs do, and again while another process has the file locked. For reading, an absent catalog skips it.
func (d *sqliteDB) use(ctx context.Context, write bool, do func(db *sql.DB, kind string) error) error {
	for start := time.Now(); ; {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		db, kind, err := d.open(write)
		if db != nil {
			err = do(db, kind)
		}
		failure, _ := errors.AsType[sqlite3.Error](err)
		refusal, _ := errors.AsType[*sqlerr.Error](err)
		switch {
		case err == nil || refusal != nil && refusal.Code == sqlerr.Unsupported:
			return err
		case failure.Code == sqlite3.ErrBusy && time.Since(start) < busyTimeout:
			time.Sleep(time.Millisecond) // SQLite does not wait where it fears a deadlock
		case failure.Code == sqlite3.ErrFull:
			return sqlerr.New(sqlerr.DiskFull, "the catalog %s: %w", d.path, err)
		default:
			return sqlerr.New(sqlerr.IO, "the catalog %s: %w", d.path, err)
		}
	}
}

// open also returns the SQL for a row's kind. Older catalogs hold only tables, and lack the column until weir writes.
func (d *sqliteDB) open(write bool) (_ *sql.DB, kind string, err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.db == nil {
		if _, err := os.Stat(d.path); errors.Is(err, fs.ErrNotExist) && !write {
			return nil, "", nil
		} else if err != nil && write {
			if err := (storage.Local{}).MakeFolder(context.Background(), filepath.Dir(d.path)); err != nil {
				return nil, "", err
			}
		}
		if d.db, err = sql.Open("sqlite3", d.address()); err != nil {
			return nil, "", err
		}
		d.db.SetMaxOpenConns(2) // a reader need not wait for a commit's sync
	}
	if first := write && !d.writable; first || !d.typed {
		if err := d.prepare(first); err != nil {
			return nil, "", err
		}
	}
	if !d.typed {
		var columns, typed int
		err := d.db.QueryRow(`SELECT count(*), count(*) FILTER (WHERE name = 'iceberg_type') FROM pragma_table_info('iceberg_tables')`).Scan(&columns, &typed)
		switch {
		case err != nil || columns == 0:
			return nil, "", err
		case typed == 0 && !write:
			return d.db, "'TABLE'", nil
		case typed == 0:
			if _, err := d.db.Exec(`ALTER TABLE iceberg_tables ADD COLUMN iceberg_type VARCHAR(5)`); err != nil {
				return nil, "", err
			}
		}
	}
	d.typed, d.writable = true, d.writable || write
	return d.db, "coalesce(iceberg_type, 'TABLE')", nil
}

// prepare checks the file's version, which is 0 until weir has written to it. For writing it adds what the file lacks.
func (d *sqliteDB) prepare(write bool) error {
	var version string
	if err := d.db.QueryRow("SELECT coalesce(nullif(user_version, 0), '') FROM pragma_user_version").Scan(&version); err != nil {
		return err
	} else if err := checkFormat("the catalog", d.path, version); err != nil || !write {
		return err
	}
	script := "PRAGMA journal_mode = WAL;" + sqliteTables
	if version == "" {
		script += "; PRAGMA user_version = " + strconv.Itoa(storedFormat)
	}
	_, err := d.db.Exec(script)
	return err
}

func (d *sqliteDB) address() string {
	options := "_synchronous=FULL&_busy_timeout=100&_cache_size=-256"
	// SQLite cannot make its shared memory in a folder that is read-only. With no log there, no writer is running.
	if _, err := os.Stat(d.path + "-wal"); err != nil && unix.Access(filepath.Dir(d.path), unix.W_OK) != nil {
		options += "&immutable=1"
	}
	return (&url.URL{Scheme: "file", Path: d.path, RawQuery: options}).String()
}

// exec runs one statement durably, and reports whether it changed a row. A statement that has started is not cancelled.
func (d *sqliteDB) exec(ctx context.Context, statement string, args ...any) (changed bool, err error) {
	err = d.use(ctx, true, func(db *sql.DB, _ string) error {
		result, err := db.Exec(statement, args...)
		if err != nil {
			return err
		}
		rows, err := result.RowsAffected()
		changed = rows > 0
		return err
	})
	// A sync that fails may leave the commit in the log.
	if failure, _ := errors.AsType[sqlite3.Error](err); failure.Code == sqlite3.ErrIoErr {
		err = unanswered{err}
	}
	return changed, err
}

func (d *sqliteDB) close() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.db == nil {
		return nil
	}
	return d.db.Close()
}
