// Package embedded joins a coordinator and one worker in this process, for the library and the command.
package embedded

import (
	"cmp"
	"errors"

	"github.com/weirdb/weir/coordinator"
	"github.com/weirdb/weir/internal/machine"
	"github.com/weirdb/weir/internal/sqlerr"
	"github.com/weirdb/weir/internal/storage"
	"github.com/weirdb/weir/internal/storage/s3"
	"github.com/weirdb/weir/internal/table"
	"github.com/weirdb/weir/memory"
	"github.com/weirdb/weir/worker"
)

// Engine is a worker with a coordinator and one session.
type Engine struct {
	// Config has the defaults filled in.
	Config  worker.Config
	Pool    *memory.Pool
	Session *coordinator.Session
	worker  *worker.Worker
	tables  *table.Catalog
}

// Open starts an engine. Where config has a zero, it takes the machine's default.
func Open(config worker.Config, warehouse Warehouse) (*Engine, error) {
	if err := warehouse.Check(); err != nil {
		return nil, err
	}
	if config.MemoryLimit < 0 || config.SpillLimit < 0 {
		return nil, sqlerr.New(sqlerr.BadParameter, "the memory limit and the spill limit cannot be negative")
	}
	config = WithDefaults(config)
	config.Buckets, config.AnyProgram = []string{s3.Everywhere}, true
	w, err := worker.New(config)
	if err != nil {
		return nil, err
	}
	tables := warehouse.Open(w, config.Log)
	session := coordinator.NewCluster(w, coordinator.Cluster{Works: true, Tables: tables}).NewSession()
	return &Engine{Config: config, Pool: w.Pool(), Session: session, worker: w, tables: tables}, nil
}

// Worker returns the engine's files, memory and threads.
func (e *Engine) Worker() *worker.Worker { return e.worker }

// WithDefaults puts the machine's defaults where config has a zero.
func WithDefaults(config worker.Config) worker.Config {
	if config.MemoryLimit == 0 {
		config.MemoryLimit = machine.Memory()
	}
	if config.Threads == 0 {
		config.Threads = machine.Threads()
	}
	if config.SpillDir == "" {
		config.SpillDir = machine.SpillDir()
	}
	config.FS = cmp.Or[storage.FS](config.FS, storage.Local{})
	return config
}

// Close ends the statements that are running, and stops the worker. It reports memory that has leaked.
func (e *Engine) Close() error {
	e.Session.Close()
	return errors.Join(e.tables.Close(), e.worker.Close())
}
