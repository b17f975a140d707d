package stream

import (
	"context"
	"database/sql"
	"iter"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/weirdb/weir/internal/protocol"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/types"
)

// A ledger is a checkpoint's account of files: each is waiting, in the recorded batch, or done.
type ledger struct {
	*checkpoint
	// folder is what comes before a file's name in its path.
	folder string
}

func (l *ledger) name(file protocol.File) string { return file.Path[len(l.folder):] }

// enter adds the new files of a listing to those that wait. It calls changed once for each change to a file that is done.
func (l *ledger) enter(ctx context.Context, listing iter.Seq2[storage.Entry, error], changed func(path string, batch int64)) error {
	return l.transact(func(tx *sql.Tx) error {
		if _, err := tx.Exec(`CREATE TEMP TABLE listed (name TEXT, stamp TEXT, size INTEGER, version BLOB, since INTEGER)`); err != nil {
			return err
		}
		if err := l.takeDown(tx, listing); err != nil {
			return err
		}
		if err := l.noteChanges(ctx, tx, changed); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO waiting SELECT name, size, version, since FROM `+listedByName+`
			WHERE NOT EXISTS (SELECT 1 FROM done WHERE name = listed.name)
			ON CONFLICT DO UPDATE SET size = excluded.size, version = excluded.version, since = excluded.since
			WHERE size != excluded.size OR version != excluded.version;
			DROP TABLE listed`)
		return err
	})
}

// listedByName is sorted before it is looked up, since a folder lists in no order, and the cache is small.
// The limit keeps SQLite from dropping the sort.
const listedByName = "(SELECT * FROM listed ORDER BY name LIMIT -1) AS listed"

func (l *ledger) takeDown(tx *sql.Tx, listing iter.Seq2[storage.Entry, error]) error {
	add, err := tx.Prepare("INSERT INTO listed VALUES (?, ?, ?, ?, ?)")
	if err != nil {
		return err
	}
	defer func() { _ = add.Close() }()
	for entry, err := range listing {
		if err == nil {
			// A time in the future comes from another clock, and must not hold the file back.
			since := min(entry.Modified.UnixMicro(), time.Now().UnixMicro())
			_, err = add.Exec(l.name(entry.File), storage.Stamp(entry.File), entry.Size, []byte(entry.Version), since)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (l *ledger) noteChanges(ctx context.Context, tx *sql.Tx, changed func(path string, batch int64)) error {
	rows, err := tx.QueryContext(ctx, "SELECT name, listed.stamp, batch FROM "+listedByName+" CROSS JOIN done USING (name) WHERE listed.stamp != done.stamp")
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		var name, stamp string
		var batch int64
		if err := rows.Scan(&name, &stamp, &batch); err != nil {
			return err
		}
		changed(l.folder+name, batch)
		if _, err := tx.Exec("UPDATE done SET stamp = ? WHERE name = ?", stamp, name); err != nil {
			return err
		}
	}
	return rows.Err()
}

// waitingAfter returns, by name, the next files that have not changed since a time.
func (l *ledger) waitingAfter(name string, since time.Time, limit int) (files []protocol.File, err error) {
	// The plus keeps SQLite from choosing the index by age, and sorting.
	err = l.eachRow(func(rows *sql.Rows) error {
		var file protocol.File
		err := rows.Scan(&name, &file.Size, &file.Version)
		file.Path = l.folder + name
		files = append(files, file)
		return err
	}, "SELECT name, size, version FROM waiting WHERE name > ? AND +since <= ? ORDER BY name LIMIT ?", name, since.UnixMicro(), limit)
	return files, err
}

func (l *ledger) countWaiting() (n int64, err error) {
	err = l.db.QueryRow("SELECT count(*) FROM waiting").Scan(&n)
	return n, l.failure(err)
}

// waitingSince returns when the oldest and the newest waiting file last changed, or zeros.
func (l *ledger) waitingSince() (oldest, newest time.Time, err error) {
	var least, most sql.NullInt64
	err = l.db.QueryRow("SELECT (SELECT min(since) FROM waiting), (SELECT max(since) FROM waiting)").Scan(&least, &most)
	if least.Valid {
		oldest, newest = time.UnixMicro(least.Int64), time.UnixMicro(most.Int64)
	}
	return oldest, newest, l.failure(err)
}

// forget drops files that went away while they waited.
func (l *ledger) forget(files []protocol.File) error {
	return l.transact(func(tx *sql.Tx) error {
		for _, file := range files {
			if _, err := tx.Exec("DELETE FROM waiting WHERE name = ?", l.name(file)); err != nil {
				return err
			}
		}
		return nil
	})
}

// record makes files the next batch.
func (l *ledger) record(files []protocol.File) error {
	next := l.state
	next.Recorded = mark{ID: max(l.Done.ID, l.Spent) + 1, Random: randomName()}
	for _, file := range files {
		next.RecordedSum += xxh3.HashString(l.name(file))
	}
	return l.change(next, func(tx *sql.Tx) error {
		for _, file := range files {
			if _, err := tx.Exec("INSERT INTO recorded VALUES (?, ?)", l.name(file), storage.Stamp(file)); err != nil {
				return err
			}
		}
		return nil
	})
}

type recordedFile struct{ path, stamp string }

func (l *ledger) recordedFiles() (files []recordedFile, err error) {
	err = l.eachRow(func(rows *sql.Rows) error {
		var name, stamp string
		err := rows.Scan(&name, &stamp)
		files = append(files, recordedFile{l.folder + name, stamp})
		return err
	}, "SELECT name, stamp FROM recorded ORDER BY name")
	return files, err
}

// finish marks the recorded batch as done. columns is nil if they are not known.
func (l *ledger) finish(columns []types.Column) error {
	next := l.state
	if next.Done, next.Recorded = l.Recorded, (mark{}); columns != nil {
		next.Columns = storedColumns(columns)
	}
	return l.retire(next)
}

// passOver marks the recorded files as done, though no batch has taken effect. seen is as for withdraw.
func (l *ledger) passOver(seen bool) error { return l.retire(l.withoutRecorded(seen)) }

func (l *ledger) retire(next state) error {
	next.DoneSum, next.RecordedSum = l.DoneSum+l.RecordedSum, 0
	return l.change(next, func(tx *sql.Tx) error {
		_, err := tx.Exec(`INSERT INTO done SELECT name, stamp, ? FROM recorded;
			DELETE FROM waiting WHERE name IN (SELECT name FROM recorded);
			DELETE FROM recorded`, l.Recorded.ID)
		return err
	})
}

// withdraw gives up the recorded batch. If its id has been seen, no other batch gets it.
func (l *ledger) withdraw(seen bool) error {
	return l.change(l.withoutRecorded(seen), func(tx *sql.Tx) error {
		_, err := tx.Exec("DELETE FROM recorded")
		return err
	})
}

func (l *ledger) withoutRecorded(seen bool) state {
	next := l.state
	if next.Recorded, next.RecordedSum = (mark{}), 0; seen {
		next.Spent = l.Recorded.ID
	}
	return next
}
