package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/weirdb/weir/internal/bytesize"
	"github.com/weirdb/weir/internal/embedded"
	"github.com/weirdb/weir/worker"
)

// engineFlags size an engine. An empty value is the default, so that a variable may be set to nothing.
type engineFlags struct {
	Memory     size        `env:"WEIR_MEMORY" placeholder:"SIZE" help:"Limit on the process's resident memory, such as 256MiB or 2GB. Default: 3/4 of the cgroup's limit, else of RAM."`
	Threads    threadCount `env:"WEIR_THREADS" placeholder:"N" help:"Threads that process data. Default: the CPUs, or the cgroup's CPU quota."`
	SpillDir   string      `env:"WEIR_SPILL_DIR" placeholder:"DIR" help:"Folder for spill files. Default: the temporary folder."`
	SpillLimit size        `env:"WEIR_SPILL_LIMIT" placeholder:"SIZE" help:"Limit on the spill files' total size. Default: none."`
	Warehouse  string      `env:"WEIR_WAREHOUSE" placeholder:"DIR" help:"Folder or s3:// prefix for stored tables. Default: ./weir-warehouse, made by the first write."`
	Catalog    string      `env:"WEIR_CATALOG" placeholder:"URL" help:"Iceberg REST catalog, or sqlite:PATH. Default: SQLite inside the warehouse."`

	FunctionsDir string `env:"WEIR_FUNCTIONS_DIR" placeholder:"DIR" help:"Folder of external programs. A server runs only these, and none without it."`
}

func (f *engineFlags) check() error {
	if info, err := os.Stat(f.SpillDir); err == nil && !info.IsDir() || errors.Is(err, syscall.ENOTDIR) {
		return fmt.Errorf("--spill-dir: %s is not a folder", f.SpillDir)
	}
	if info, err := os.Stat(f.FunctionsDir); f.FunctionsDir != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--functions-dir: %s is not a folder", f.FunctionsDir)
	}
	return nil
}

func (f *engineFlags) config() worker.Config {
	return worker.Config{
		MemoryLimit: int64(f.Memory), Threads: int(f.Threads), SpillDir: f.SpillDir, SpillLimit: int64(f.SpillLimit), FunctionsDir: f.FunctionsDir,
	}
}

func (f *engineFlags) warehouse() embedded.Warehouse {
	return embedded.Warehouse{Folder: f.Warehouse, Catalog: f.Catalog}
}

type size int64

func (s *size) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	n, err := bytesize.Parse(string(text))
	if err == nil && n == 0 {
		return errors.New("the size must be above zero")
	}
	*s = size(n)
	return err
}

type threadCount int

func (t *threadCount) UnmarshalText(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	n, err := strconv.Atoi(string(text))
	if err != nil || n < 1 || n > worker.MaxThreads {
		return fmt.Errorf("%q is not a number from 1 to %d", text, worker.MaxThreads)
	}
	*t = threadCount(n)
	return nil
}

// repeated collects a flag's values as they were typed. A []string would split them,
// and would refuse SQL that starts with a comment.
type repeated []string

func (r *repeated) Decode(ctx *kong.DecodeContext) error {
	token := ctx.Scan.Pop()
	if token.IsEOL() {
		return errors.New("expected a value")
	}
	*r = append(*r, fmt.Sprint(token.Value))
	return nil
}
