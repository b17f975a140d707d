package simulation

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"syscall"

	"github.com/mattn/go-sqlite3"

	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage/faultfs"
)

// An ailment is what can be wrong with a process's disk.
type ailment int

const (
	slow ailment = iota
	full
	failing
	failingSyncs
	failingFolderSyncs
	ailments
)

const slowDiskFactor = 100

func (p *process) has(a ailment) bool { return p.ailments[a].Load() > 0 }

// refusal returns the error of a call on the disk as it is now, or nil.
func (p *process) refusal(grows, syncs bool) error {
	switch w := p.world; {
	case p.life.Err() != nil:
		return errors.New("the process is dead")
	case grows && p.has(full):
		w.count("full disk")
		return syscall.ENOSPC
	case p.has(failing) && w.oneIn(6):
		w.count("failing disk")
		return syscall.EIO
	case syncs && p.has(failingSyncs) && w.oneIn(4):
		w.count("failing syncs")
		return syscall.EIO
	}
	return nil
}

func (p *process) waitForDisk(ctx context.Context) {
	latency := p.world.script.nodes[p.node].diskLatency
	if p.has(slow) {
		p.world.count("slow disk")
		latency *= slowDiskFactor
	}
	sleep(ctx, latency)
}

// intercept sees each call of storage.FS. Spill files take no time: they are used under locks, and synctest's clock
// stands still while a goroutine waits for one.
func (p *process) intercept(call faultfs.Call) error {
	if p.checkPool(); !call.Temporary {
		p.waitForDisk(call.Context)
	}
	err := p.refusal(call.Grows, false)
	if err == nil {
		return nil
	} else if call.Temporary && p.life.Err() == nil {
		p.world.count(failedSpill)
	}
	if errors.Is(err, syscall.ENOSPC) {
		return sqlerr.New(sqlerr.DiskFull, "the simulated disk: %w", err)
	}
	return sqlerr.New(sqlerr.IO, "the simulated disk: %w", err)
}

// Sync implements storage.Syncer.
func (p *process) Sync(f *os.File) error {
	p.waitForDisk(p.life)
	if err := p.refusal(true, true); err != nil {
		return err
	}
	if info, err := f.Stat(); err == nil && info.IsDir() && p.has(failingFolderSyncs) {
		p.world.count("failing syncs of folders")
		return syscall.EIO
	}
	defer p.world.round.Load().take(syncStep)
	return p.world.disk.Sync(f)
}

// current is the world that SQLite's connections belong to. Its driver is global, so one seed runs at a time.
var current atomic.Pointer[world]

func init() {
	db, err := sql.Open("sqlite3", "")
	if err != nil {
		panic(err)
	}
	db.Driver().(*sqlite3.SQLiteDriver).ConnectHook = func(conn *sqlite3.SQLiteConn) error { return current.Load().process(0).adopt(conn) }
	_ = db.Close() // it has no connection
}

// adopt lets the simulation decide a connection's commits, and spares them the real disk's syncs.
func (p *process) adopt(conn *sqlite3.SQLiteConn) error {
	const syncsEachCommit, goOn, rollBack = int64(2), 0, 1
	rows, err := conn.Query("PRAGMA synchronous", nil)
	if err != nil {
		return err
	}
	mode := []driver.Value{nil}
	if err := errors.Join(rows.Next(mode), rows.Close()); err != nil {
		return err
	} else if mode[0] != syncsEachCommit {
		p.world.fail("%s is opened with synchronous=%v, so its commits would not outlast a power loss", conn.GetFilename(""), mode[0])
	}
	conn.RegisterCommitHook(func() int {
		if p.refusal(false, true) != nil {
			if p.life.Err() == nil {
				p.world.count(failedCommit)
			}
			return rollBack
		}
		p.world.round.Load().take(commitStep)
		return goOn
	})
	if _, err = conn.Exec("PRAGMA synchronous = OFF", nil); err != nil {
		return fmt.Errorf("the simulation cannot turn SQLite's syncs off: %w", err)
	}
	return nil
}
